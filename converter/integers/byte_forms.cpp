#include "converter/integers/byte_forms.h"

#include <algorithm>
#include <cmath>

#include "converter/weights/quantizer.h"
#include "converter/weights/uses.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// A constant that is rounded to bytes may not be a mask's -Inf, or a stand-in for that.
bool has_tame_constants(const Node& node) {
  return std::ranges::all_of(node.inputs(), [](const Value* operand) {
    return !is_float32(operand) || operand->constant() == nullptr ||
           largest_magnitude(*operand->constant()) < 0x1p60F;
  });
}

}  // namespace

Grid grid_covering(ValueRange range) {
  const double low = std::min(range.low, 0.0F);
  const double high = std::max(range.high, 0.0F);
  // Whichever side the rounded zero point shortens would clip by up to half a step.
  const double below = std::clamp(std::round(-low / (high - low) * 255), low < 0 ? 1.0 : 0.0,
                                  high > 0 ? 254.0 : 255.0);
  const double scale = std::max(low < 0 ? -low / below : 0, high > 0 ? high / (255 - below) : 0);
  return {static_cast<float>(scale), static_cast<int>(below) - 128};
}

bool is_layer_product(const Node& node) {
  if (!node.has(trait::epilogue) || !wants_panels(node, 1)) return false;
  const Value* bias = node.optional_input(2);
  return node.input(0).constant() == nullptr && (bias == nullptr || bias->constant() != nullptr);
}

bool has_byte_form(const Node& node, bool is_whole) {
  if (node.outputs().size() != 1 || !is_float32(&node.output())) return false;
  if (node.has(trait::epilogue)) return is_layer_product(node);
  switch (node.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::concat: return has_tame_constants(node);
    case Op::pad: {
      const Value* filler = node.optional_input(2);
      return (filler == nullptr || filler->constant() != nullptr) && has_tame_constants(node);
    }
    case Op::resize:
      return node.attributes().choice<Interpolation>("interpolation") != Interpolation::cubic &&
             node.attributes().choice<Coordinates>("coordinates") !=
                 Coordinates::tf_crop_and_resize;
    case Op::activation:
    case Op::max_pool:
    case Op::average_pool:
    case Op::reduce_mean:
    case Op::identity:
    case Op::reshape:
    case Op::squeeze:
    case Op::unsqueeze:
    case Op::transpose:
    case Op::slice: return true;
    case Op::div:
    case Op::prelu:
      return is_whole && node.input(1).constant() != nullptr && has_tame_constants(node);
    case Op::gather:
    case Op::expand:
    case Op::tile: return is_whole && node.input(0).constant() == nullptr;
    case Op::reduce_max:
    case Op::softmax: return is_whole;
    case Op::cast: return is_whole && is_byte(node.input(0).element());
    default: return false;
  }
}

std::vector<size_t> byte_operands(const Node& node) {
  std::vector<size_t> operands;
  for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
    const Value* value = node.inputs()[operand];
    const bool is_data = operand == 0 || node.op() != Op::resize;
    if (is_data && is_float32(value) && value->constant() == nullptr) operands.push_back(operand);
  }
  return operands;
}

bool keeps_parameters(const Node& node) {
  const Op op = node.op();
  return node.has(trait::moves) || op == Op::max_pool || op == Op::average_pool ||
         op == Op::resize || op == Op::reduce_max;
}

std::optional<Grid> prescribed_parameters(const Node& node) {
  constexpr Grid probability = {0x1p-8F, -128};
  if (node.op() == Op::softmax) return probability;
  if (node.op() == Op::cast) {
    return Grid::of(node.input(0).element(), 1, 0);
  }
  switch (activation_of(node)) {
    case Activation::sigmoid:
    case Activation::hard_sigmoid: return probability;
    case Activation::tanh: return Grid{0x1p-7F, 0};
    default: return std::nullopt;
  }
}

Activation activation_of(const Node& node) {
  return node.attributes().choice<Activation>("activation");
}

bool only_bounds(Activation function) {
  return function == Activation::none || function == Activation::relu ||
         function == Activation::clamp;
}

bool has_later_stages(const Node& product) {
  return product.optional_input(3) != nullptr || !only_bounds(activation_of(product));
}

std::vector<Node*> split_epilogue(Node& product, TensorNames& names) {
  const Attributes& all = product.attributes();
  Builder builder(product);
  builder.folding = false;
  std::vector<Node*> stages;
  const auto add_stage = [&](Op op, const Values& operands, Attributes attributes,
                             std::string name) {
    Value& value = builder.emit(op, operands, std::move(attributes));
    value.type = product.output().type;
    names.give(value, std::move(name));
    stages.push_back(value.producer());
  };
  add_stage(product.op(), {product.input(0), product.input(1), product.optional_input(2)},
            all.with({{"activation", Activation::none}, {"alpha", 0.0F}, {"beta", 0.0F}}),
            names.of_sums(product));
  if (Value* residual = product.optional_input(3)) {
    add_stage(Op::add, {stages.back()->output(), residual}, {}, names.of_added(product));
  }
  if (activation_of(product) != Activation::none) {
    add_stage(Op::activation, {stages.back()->output()},
              {{"activation", activation_of(product)},
               {"alpha", all.real("alpha")},
               {"beta", all.real("beta")}},
              "");
  }
  Value& result = stages.back()->output();
  result.name = product.output().name;
  names.give(result, names.of(product.output()));
  product.output().replace_uses_with(result);
  product.erase();
  return stages;
}

}  // namespace pith
