#include "converter/onnx/scope.h"

#include <onnx/onnx_pb.h>

namespace pith {

void ConverterScope::define(std::string_view name, Binding binding) {
  if (!name.empty()) bindings_.emplace(name, binding);
}

std::optional<Binding> ConverterScope::find(std::string_view name) const {
  for (const ConverterScope* scope = this; scope != nullptr; scope = scope->parent_) {
    const auto found = scope->bindings_.find(name);
    if (found != scope->bindings_.end()) return found->second;
  }
  return std::nullopt;
}

BoundAttribute ConverterScope::resolve(const onnx::AttributeProto& attribute) const {
  if (attribute.ref_attr_name().empty()) return {&attribute, this};
  const auto found = frame_.attributes.find(attribute.ref_attr_name());
  if (found == frame_.attributes.end()) return {};
  return {found->second.proto, found->second.scope != nullptr ? found->second.scope : this};
}

}  // namespace pith
