#include "converter/litert/rules/carriers.h"

namespace pith::litert {

Roots typed_roots() {
  Roots roots = Roots::with(trait::elementwise | trait::reduction);
  std::erase(roots.ops, Op::cast);
  roots.ops.insert(
      roots.ops.end(),
      {Op::transpose, Op::concat, Op::slice, Op::pad, Op::expand, Op::tile, Op::gather,
       Op::scatter_elements, Op::scatter_nd, Op::accumulate, Op::arg_min, Op::arg_max, Op::top_k,
       Op::matmul, Op::conv, Op::conv_transpose, Op::max_pool, Op::average_pool});
  return roots;
}

ElementType data_element(const Node& node) {
  return node.input(node.op() == Op::select ? 1 : 0).element();
}

bool only_moves(const Node& node) { return node.has(trait::moves) && node.op() != Op::bitcast; }

bool picks_by_order(const Node& node) {
  switch (node.op()) {
    case Op::min:
    case Op::max:
    case Op::reduce_min:
    case Op::reduce_max:
    case Op::arg_min:
    case Op::arg_max:
    case Op::top_k: return true;
    case Op::scatter_elements:
    case Op::scatter_nd: {
      const auto combine = node.attributes().choice<Combine>("combine");
      return combine == Combine::min || combine == Combine::max;
    }
    default: return false;
  }
}

Formula reinterpreted(const Formula& x, ElementType element) {
  if (x.element() == element) return x;
  if (const Node* earlier = x.value().producer(Op::bitcast)) {
    return reinterpreted(x.with(earlier->input(0)), element);
  }
  return x.apply(Op::bitcast, {}, {{"to", element}});
}

Results on_carriers(const Match& match, Recoding encode, Recoding decode) {
  const ElementType element = data_element(match.node);
  Values operands = match.node.inputs();
  for (Value*& operand : operands) {
    if (operand == nullptr || operand->element() != element) continue;
    operand = &encode(match[0].with(*operand)).value();
  }
  Results results;
  for (Value* result : match.builder.emit_all(match.node.op(), operands, match.attributes)) {
    results.push_back(match[0].with(*result));
  }
  if (match.y().element == element) results[0] = decode(results[0]);
  return results;
}

Results on_bits(const Match& match, ElementType carrier) {
  const ElementType element = data_element(match.node);
  return on_carriers(
      match, [&](const Formula& x) { return reinterpreted(x, carrier); },
      [&](const Formula& y) { return reinterpreted(y, element); });
}

}  // namespace pith::litert
