// Each layer is narrowed by itself, between casts. A narrow reader then looks through the cast that
// widens its operand, so only the casts at the borders keep any readers.
#include "converter/halves/narrow.h"

#include <algorithm>
#include <ranges>

#include "converter/halves/copies.h"
#include "converter/halves/fragility.h"
#include "converter/weights/half_floats.h"

namespace pith {
namespace {

using enum ElementType;

Op half_form(Op op) {
  switch (op) {
    case Op::dense: return Op::half_dense;
    case Op::conv: return Op::half_conv;
    case Op::conv_transpose: return Op::half_conv_transpose;
    default: return op;
  }
}

Attributes half_attributes(const Node& node) {
  Attributes attributes = node.attributes();
  if (info(node.op()).find_attribute("checked") != nullptr) attributes.set({"checked", true});
  return attributes;
}

Constant as_halves(const Constant& floats) {
  return Constant::derived(f16, floats.shape(), [floats](int64_t first, int64_t count, void* out) {
    std::vector<float> values(count);
    floats.read(first, count, values.data());
    std::ranges::transform(values, static_cast<uint16_t*>(out),
                           [](float value) { return f16_bits(rounded_to_f16(value)); });
  });
}

/// Returns the half floats that the value is a cast of, or null.
Value* halves_behind(const Value& value) {
  const Node* cast = value.producer(Op::cast);
  const bool widens = cast != nullptr && value.element() == f32 && cast->input(0).element() == f16;
  return widens ? &cast->input(0) : nullptr;
}

/// Half floats have few steps near 1, where a probability's complement lies.
bool saturates(const Node& product) {
  const auto function = product.attributes().choice<Activation>("activation");
  return function == Activation::sigmoid || function == Activation::tanh;
}

/// product(x) {activation} -> activation(product(x)). Returns the activation.
Node& split_off_activation(Node*& product) {
  const Attributes& all = product->attributes();
  const Attributes function = {{"activation", all.integer("activation")}};
  product = &replace_node(*product, product->op(), all.with({{"activation", Activation::none}}));
  Value& sums = product->output();
  const auto activate = [&](Builder& builder) -> Value& {
    return builder.emit(Op::activation, {sums}, function);
  };
  return *interpose(*product, activate).producer();
}

class Narrower {
 public:
  Node& narrow(Node& wide) {
    const std::vector<size_t> operands = half_operands(wide);
    Node& node = replace_node(wide, half_form(wide.op()), half_attributes(wide));
    for (const size_t operand : operands)
      node.set_input(operand, &narrowed(node.input(operand), node));

    Value& result = node.output();
    result.type.element = f16;
    interpose(node, [&](Builder& builder) -> Value& { return builder.cast(result, f32); });
    return node;
  }

 private:
  Value& narrowed(Value& value, Node& reader) {
    if (Value* halves = halves_behind(value)) return *halves;
    return copies_.of(value, reader, [&](Builder& builder) -> Value& {
      if (value.constant() == nullptr) {
        return builder.emit(Op::cast, {value}, {{"to", f16}, {"checked", true}});
      }
      Value& constant = builder.constant(as_halves(*value.constant()));
      constant.name = value.name;
      return constant;
    });
  }

  Copies copies_;
};

/// Whether half floats are widened again on their way into a product.
bool feeds_product(const Value& halves, const std::unordered_set<const Node*>& feeders) {
  return std::ranges::any_of(halves.uses(), [&](Use use) {
    const Node& user = *use.user;
    if (user.op() == Op::transpose) return feeds_product(user.output(), feeders);
    return user.op() == Op::cast && feeders.contains(&user);
  });
}

/// The model's own cast is where an input that is too large overflows.
void check_own_casts(Module& module, const std::unordered_set<const Node*>& feeders) {
  walk(module.body(), [&](Node& node) {
    const bool narrows =
        node.op() == Op::cast && node.input(0).element() == f32 && node.output().element() == f16;
    if (narrows && feeds_product(node.output(), feeders)) {
      replace_node(node, Op::cast, half_attributes(node));
    }
  });
}

/// Shapes and the model's own narrowing casts do without a float32 copy.
void drop_needless_casts(Module& module) {
  walk(module.body(), [](Node& node) {
    for (size_t operand = 0; node.has(trait::shape_only) && operand < node.inputs().size();
         ++operand) {
      if (Value* halves = halves_behind(node.input(operand))) node.set_input(operand, halves);
    }
    if (node.op() != Op::cast || node.output().element() != f16) return;
    if (Value* halves = halves_behind(node.input(0))) {
      node.output().replace_uses_with(*halves);
      node.erase();
    }
  });
  walk(module.body(), [](Node& node) {
    if (node.op() == Op::cast && is_dead(node)) node.erase();
  });
}

}  // namespace

void narrow_layers(Module& module, std::span<Layer> layers) {
  const std::unordered_set<const Node*> feeders = feeders_of_products(module);
  check_own_casts(module, feeders);
  Narrower narrower;
  for (Layer& layer : layers | std::views::filter(&Layer::is_narrow)) {
    Node* node = layer.node;
    const bool ends_wide =
        node->has(trait::epilogue) && saturates(*node) && !feeders.contains(node);
    Node* activation = ends_wide ? &split_off_activation(node) : nullptr;
    Node& narrow = narrower.narrow(*node);
    layer.node = ends_wide ? activation : &narrow;
  }
  drop_needless_casts(module);
}

}  // namespace pith
