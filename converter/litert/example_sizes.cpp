#include "converter/litert/example_sizes.h"

#include <algorithm>

#include "optimizer/errors/error.h"
#include "optimizer/ir/inference.h"

namespace pith::litert {
namespace {

constexpr int32_t largest_example = 1024;

/// A first axis is most often a batch, which no window or slice asks to be large.
int32_t example_for(size_t axis, int32_t number) { return axis == 0 ? 1 : number; }

bool is_empty(const Type& type) { return type.ranked() && type.count() == 0; }

/// Whether the main graph's shape rules accept such inputs, and empty no tensor.
bool suits(const Module& module, int32_t number) {
  const std::unique_ptr<Module> trial = module.clone();
  for (Value* input : trial->body().arguments()) {
    for (size_t axis = 0; input->type.ranked() && axis < input->type.rank(); ++axis) {
      Size& size = (*input->type.shape)[axis];
      if (!size.is_constant()) size = example_for(axis, number);
    }
  }
  try {
    for (const Node* node : trial->body().nodes()) {
      const std::vector<Inferred> results = infer(*node);
      for (Value* output : node->outputs()) {
        const Inferred& result = results[output->index()];
        if (is_empty(result.type) && !is_empty(output->type)) return false;
        output->type = result.type;
        output->contents = result.contents;
      }
    }
  } catch (const TypeError&) {
    return false;
  }
  return true;
}

}  // namespace

ExampleSizes::ExampleSizes(const Module& module) {
  const auto inputs = module.body().arguments();
  if (std::ranges::all_of(inputs, [](Value* x) { return x->type.fixed_shape().has_value(); }))
    return;
  int32_t number = 1;
  while (number <= largest_example && !suits(module, number)) number *= 2;
  if (number > largest_example) number = 1;
  for (const Value* input : inputs) {
    for (size_t axis = 0; input->type.ranked() && axis < input->type.rank(); ++axis) {
      known_.emplace((*input->type.shape)[axis].expression(), example_for(axis, number));
    }
  }
}

int64_t ExampleSizes::evaluate(Size size) {
  if (size.is_constant()) return size.value();
  if (const auto known = known_.find(size.expression()); known != known_.end())
    return known->second;
  std::optional<SizeOperation> operation = last_operation(size);
  if (!operation) return 1;
  for (Size& operand : operation->operands) operand = evaluate(operand);
  const Size result = apply_step(operation->step, operation->operands);
  return known_[size.expression()] = result.constant().value_or(1);
}

int32_t ExampleSizes::of(Size size) {
  return static_cast<int32_t>(
      std::clamp<int64_t>(evaluate(size), size.is_constant() ? 0 : 1, INT32_MAX));
}

}  // namespace pith::litert
