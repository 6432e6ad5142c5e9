// A port as reports describe it, and what its numbers stand for where the ONNX model has strings or
// maps, or floats.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer/ir/grid.h"

namespace pith {

struct Labels {
  /// These are numbered as in pith_label_kind, which explains them.
  enum class Kind : uint8_t { strings, string_keys, integer_keys };
  using Map = std::map<std::string, float>;

  /// The index of a string that is no label.
  static constexpr int64_t unknown = -1;

  bool operator==(const Labels&) const = default;

  /// Returns a tensor of this shape with the index of each string.
  Constant indices_of(std::span<const std::string> strings, const Shape& shape) const;
  /// Returns the string for each index, and for any other number one that is no label.
  std::vector<std::string> strings_at(const Constant& indices) const;
  /// Returns a matrix with a row for each map. Throws an `Error` if one lacks a label.
  Constant matrix_of(std::span<const Map> maps) const;

  Kind kind = Kind::strings;
  /// Integers are written in decimal.
  std::vector<std::string> texts;
};

/// Returns a name such as "string_keys".
std::string_view name_of(Labels::Kind kind);

/// The labels of the ports that have any, by the ports' names.
struct PortLabels {
  /// These two return null for a port without labels.
  const Labels* of_input(const std::string& name) const;
  const Labels* of_output(const std::string& name) const;

  std::map<std::string, Labels> inputs;
  std::map<std::string, Labels> outputs;
};

struct PortDescription {
  std::string name;
  /// The type as people read it, such as "f32[batch,3]".
  std::string type;
  ElementType element = ElementType::none;
  bool has_default = false;
  std::optional<Labels> labels;
  /// What its bytes stand for, if they stand for floats.
  std::optional<Grid> scale = {};
};

}  // namespace pith
