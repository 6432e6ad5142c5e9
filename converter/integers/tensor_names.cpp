#include "converter/integers/tensor_names.h"

#include <fmt/format.h>

#include <ranges>
#include <unordered_set>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

std::string numbered(std::string_view stem, size_t index) {
  return index == 0 ? std::string(stem) : fmt::format("{}{}", stem, index);
}

}  // namespace

TensorNames::TensorNames(const Module& module) : nodes(name_nodes(module)) {
  const auto name = [&](const Value& value, std::string_view owner, std::string_view part) {
    if (is_float32(&value)) give(value, fmt::format("{} {}", owner, part));
  };
  std::unordered_map<std::string, size_t> copies;
  for (const Value* input : module.body().arguments()) {
    const std::string word = as_word(module.inputs[input->index()].name);
    name(*input, word, numbered("input", copies[word]++));
  }
  for (const Layer& layer : nodes) {
    for (const Value* result : layer.node->outputs()) {
      name(*result, layer.name, numbered("result", result->index()));
    }
    size_t index = 0;
    for (const Region* region : layer.node->regions()) {
      for (const Value* argument : region->arguments()) {
        name(*argument, layer.name, numbered("argument", index++));
      }
    }
  }
}

const std::string& TensorNames::of(const Value& value) const {
  static const std::string none;
  const auto name = names_.find(&value);
  return name != names_.end() ? name->second : none;
}

std::string TensorNames::part_of(const Node& node, std::string_view part) const {
  const std::string& result = of(node.output());
  return fmt::format("{} {}", result.substr(0, result.find(' ')), part);
}

std::string TensorNames::of_sums(const Node& product) const { return part_of(product, "sums"); }

std::string TensorNames::of_added(const Node& product) const { return part_of(product, "added"); }

std::string TensorNames::of_evened(const Node& product) const { return part_of(product, "evened"); }

std::string TensorNames::of_smoothed(const Value& value) const { return of(value) + "-smoothed"; }

void TensorNames::check(const IntegerOptions& options) const {
  std::unordered_set<std::string> known;
  for (const auto& [value, name] : names_) {
    known.insert({name, of_smoothed(*value)});
    const Node* node = value->producer();
    if (node != nullptr && node->has(trait::epilogue)) {
      known.insert({of_sums(*node), of_added(*node), of_evened(*node)});
    }
  }
  for (const std::string& name : options.tensors | std::views::keys) {
    if (known.contains(name)) continue;
    throw Error(ErrorKind::invalid,
                "the plan measures '{}', which this graph lacks; a plan needs the model and the "
                "flags that it was saved with",
                name);
  }
}

const Measurement& measurement_of(const IntegerOptions& options, const std::string& tensor) {
  static const Measurement nothing;
  const auto found = options.tensors.find(tensor);
  return found != options.tensors.end() ? found->second : nothing;
}

}  // namespace pith
