// A LiteRT model in memory, shaped as its file is.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "optimizer/ir/constant.h"
#include "schema/attributes.h"

namespace pith::litert {

enum class Builtin : uint8_t {
#define BUILTIN(name, ...) name,
#include "converter/litert/model/builtins.def"
#undef BUILTIN
};

struct OptionInfo {
  enum class Kind : uint8_t { byte, word, wide, real, list, text };

  std::string_view name;
  Kind kind;
};

/// A row of builtins.def.
struct BuiltinInfo {
  bool takes(ElementType element) const { return (types >> static_cast<int>(element) & 1) != 0; }

  /// The name as LiteRT spells it.
  std::string name;
  int32_t code;
  uint32_t types;
  size_t rank;
  uint8_t options_tag = 0;
  std::vector<OptionInfo> options = {};
};

const BuiltinInfo& info(Builtin builtin);
std::optional<Builtin> builtin_coded(int32_t code);

/// Returns the file's number for an element type, if LiteRT has it.
std::optional<int8_t> type_code(ElementType element);
std::optional<ElementType> element_coded(int8_t code);

// The values of the options `padding` and `activation`.
enum class WindowPadding : uint8_t { same, valid };
enum class FusedActivation : uint8_t { none, relu, relu_n1_to_1, relu6 };

/// An operator that others can apply to their own results, with its bounds.
struct Clamp {
  FusedActivation activation;
  float low;
  float high;
};

std::optional<Clamp> clamp_of(Builtin builtin);

/// A value is `scale * (integer - zero point)`, with one pair in all or one for each entry of
/// `axis`.
struct Scales {
  bool operator==(const Scales&) const = default;

  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int32_t axis = 0;
};

/// A value is `scale * integer`, with a float16 scale for each `size` entries of a matrix's row.
struct Blocks {
  int32_t size;
  Constant scales;
};

struct Tensor {
  bool is_dynamic() const { return shape != signature; }

  std::string name;
  /// It is `none` for the handle of a variable.
  ElementType element;
  /// Where a size is dynamic, the shape has an example and the signature -1.
  std::vector<int32_t> shape;
  std::vector<int32_t> signature;
  bool ranked = true;
  std::optional<Constant> data = {};
  std::optional<Scales> scales = {};
  std::optional<Blocks> blocks = {};
};

/// An index into a subgraph's tensors.
using TensorId = int32_t;

struct Operator {
  Builtin builtin;
  std::vector<TensorId> inputs;
  Attributes options = {};
  std::vector<TensorId> outputs = {};
  /// Whether it is there for its effect, and stays although nobody reads its results.
  bool has_effect = false;
};

struct Subgraph {
  TensorId add(Tensor tensor);
  TensorId add(const Constant& constant, std::string name = {});

  const Tensor& input(const Operator& op, size_t index) const {
    return tensors[op.inputs.at(index)];
  }
  const Tensor& output(const Operator& op) const { return tensors[op.outputs[0]]; }
  /// Returns the operand whose type and rank the table speaks of.
  const Tensor& data(const Operator& op) const;

  /// Removes the operators whose results are not read, and the tensors that nothing names. An
  /// operator without results is there for its effect, and stays.
  void prune();

  std::vector<Tensor> tensors;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::vector<Operator> operators;
  /// The key under which an app can run it. The main subgraph needs none.
  std::string signature_key;
};

// The names of the metadata in which a file tells how it was converted.
inline constexpr std::string_view version_key = "pith.version";
inline constexpr std::string_view options_key = "pith.options";

struct TfliteModel {
  /// The first is the main one.
  std::vector<Subgraph> subgraphs;
  std::vector<std::pair<std::string, std::string>> metadata;
};

/// Returns the lowest version of the operator that covers this use of it.
int32_t version_of(const Operator& op, const Subgraph& graph);

}  // namespace pith::litert
