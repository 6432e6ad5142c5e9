// What a name means at one place in a model: a value, an attribute of a function, or an opset.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace onnx {
class AttributeProto;
}

namespace pith {

class ConverterScope;
class Value;

struct Binding {
  /// It is null for a function's input that the call omits, and for a poisoned name.
  Value* value = nullptr;
  /// Whatever defines the name has failed, and has been reported.
  bool poisoned = false;
};

struct BoundAttribute {
  const onnx::AttributeProto* proto = nullptr;
  /// The scope where it is written, and where a graph in it finds outer names. A default has none.
  const ConverterScope* scope = nullptr;
};

/// What the main graph, or one call of a function, shares with all of its subgraphs.
struct Frame {
  /// The version of each domain.
  std::map<std::string_view, int64_t> opsets;
  std::map<std::string_view, BoundAttribute> attributes;
};

/// One scope for each graph or function call. The names must outlive it.
class ConverterScope {
 public:
  /// Makes the scope of the main graph or a function, which sees no names but its own.
  explicit ConverterScope(const Frame& frame) : frame_(frame) {}
  /// Makes the scope of a subgraph.
  explicit ConverterScope(const ConverterScope* parent) : frame_(parent->frame_), parent_(parent) {}
  ConverterScope(const ConverterScope&) = delete;

  const Frame& frame() const { return frame_; }

  /// The empty name is never defined.
  void define(std::string_view name, Binding binding);
  bool defines(std::string_view name) const { return bindings_.contains(name); }
  /// Searches from the innermost scope outwards.
  std::optional<Binding> find(std::string_view name) const;

  /// Returns the attribute, or what it refers to. The `proto` is null if the call gives none.
  BoundAttribute resolve(const onnx::AttributeProto& attribute) const;

 private:
  const Frame& frame_;
  const ConverterScope* parent_ = nullptr;
  absl::flat_hash_map<std::string_view, Binding> bindings_;
};

}  // namespace pith
