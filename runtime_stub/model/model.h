// A loaded model: the file's graph, checked, with views of the weights where they lie.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime_stub/base/status.h"
#include "runtime_stub/base/tensor.h"
#include "runtime_stub/catalog/catalog.h"
#include "runtime_stub/model/watched_file.h"
#include "schema/cache_entry.h"
#include "schema/math.h"
#include "schema/operators.h"

namespace pith::format {
struct Labels;
}

namespace pith::runtime {

/// Values and nodes are numbered over all subgraphs. Constants are the first values.
using ValueId = uint32_t;
using NodeId = uint32_t;
using IdRange = std::ranges::iota_view<uint32_t, uint32_t>;

/// An operand that is left out.
inline constexpr ValueId no_value = UINT32_MAX;

/// Never changes once it is loaded. Its texts end in a zero byte and lie in the file's graph.
struct LoadedModel {
  struct ValueType {
    bool operator==(const ValueType&) const = default;

    ElementType element = ElementType::none;
    Container container = Container::tensor;
  };

  struct Constant {
    Tensor tensor;
    /// What the tensor points to, if it is in panels.
    Encoding encoding;
    /// What it takes in the file, with any scales.
    uint64_t stored_bytes = 0;
  };

  struct Node {
    Op op = {};
    const char* name = "";
    const char* origin = "";
    Attributes attributes;
    std::vector<ValueId> operands;
    IdRange results;
    /// Only `if` and `while` have these.
    std::array<uint32_t, 2> subgraphs = {};
    /// Is null for the general kernel.
    const Catalog::Entry* variant = nullptr;
    /// Whether a run computes its weights, so that the choice of a variant must wait for their
    /// shape.
    bool has_variable_weights = false;
  };

  struct Subgraph {
    IdRange arguments;
    IdRange nodes;
    /// Is empty where the last node is `fail`.
    std::vector<ValueId> results;
  };

  struct Port {
    static constexpr int64_t unknown = -1;
    static constexpr uint32_t stateless = UINT32_MAX;

    const char* name = "";
    ValueType type;
    bool has_rank = false;
    std::vector<int64_t> sizes;
    std::vector<const char*> size_names;
    /// Each axis's range. The most may be unknown.
    std::vector<int64_t> least_sizes;
    std::vector<int64_t> most_sizes;
    ValueId default_constant = no_value;
    /// An index into `states`.
    uint32_t state = stateless;
    const format::Labels* labels = nullptr;
  };

  // These two are as in pith.fbs.

  struct ShapeConstraint {
    std::vector<int64_t> program;
    const char* origin = "";
  };

  struct State {
    /// These two go from its ports' sizes to those of the main graph's tensor, and back.
    template <class List>
    List stored(List list) const {
      for (int32_t axis = growing_axis; axis > 0; --axis) std::swap(list[axis], list[axis - 1]);
      if (narrow_element == ElementType::i8) list.back() = list.back() + cache_entry::scale_bytes;
      return list;
    }
    template <class List>
    List shown(List list) const {
      for (int32_t axis = 0; axis < growing_axis; ++axis) std::swap(list[axis], list[axis + 1]);
      if (narrow_element == ElementType::i8) list.back() = list.back() - cache_entry::scale_bytes;
      return list;
    }
    bool grows() const { return growing_axis >= 0; }
    bool is_narrow() const { return narrow_element != ElementType::none; }
    /// Returns the element type of the main graph's tensor.
    ElementType element(const Port& port) const {
      return is_narrow() ? narrow_element : port.type.element;
    }

    uint32_t input = 0;
    uint32_t output = 0;
    int32_t growing_axis = -1;
    std::vector<int64_t> initial_shape;
    bool ignores_empty = false;
    ElementType narrow_element = ElementType::none;
    int64_t window = 0;
  };

  struct InputAxis {
    bool operator==(const InputAxis&) const = default;

    uint32_t input = 0;
    uint32_t axis = 0;
  };

  struct Property {
    const char* key = "";
    std::string_view value;
  };

  /// Is due before each use of the constants' elements.
  Status check_file() const { return file.check(file_bytes, checksum); }

  uint32_t format_version = 0;
  uint64_t graph_bytes = 0;
  uint64_t file_bytes = 0;
  /// The one at the file's end, which tells this model from any other.
  uint64_t checksum = 0;
  const char* converter_version = "";
  const char* converter_options = "";
  Math math = Math::safe;
  bool allows_infinity = false;
  std::vector<Property> metadata;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::array<InputAxis, 2>> equal_axes;
  std::vector<ShapeConstraint> constraints;
  std::vector<State> states;

  std::vector<ValueType> values;
  std::vector<Constant> constants;
  std::vector<Node> nodes;
  /// The main graph is the first.
  std::vector<Subgraph> subgraphs;

  // What the views above point into.

  WatchedFile file;
  /// Holds a mapped file's graph, and the parts that need an address that is a multiple of 8,
  /// where the file's is not.
  std::vector<std::vector<uint64_t>> copies;
};

/// Fills an empty model from bytes that outlive it, at a multiple of 4. Checks all that does not
/// depend on shapes, and reads no weights unless it is to verify the checksum.
Status load_model(std::span<const std::byte> bytes, LoadedModel& model,
                  bool verify_checksum = false);
Status load_model(const char* path, LoadedModel& model, bool verify_checksum = false);

/// Returns text such as "f32[batch=1..8,3,?]" or "sequence of i64".
std::string describe(const LoadedModel::Port& port);

}  // namespace pith::runtime
