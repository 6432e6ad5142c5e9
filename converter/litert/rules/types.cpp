// Element types and ranks. LiteRT computes in f32, i32 and for the most part i64.
#include <algorithm>

#include "converter/litert/rules/carriers.h"
#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Returns the type in which LiteRT can apply the operator to such elements.
ElementType computed_in(Op op, ElementType element, bool may_round) {
  const bool copies = op == Op::transpose || op == Op::concat || op == Op::slice ||
                      op == Op::gather || op == Op::expand;
  if (copies && (element == i8 || element == u8)) return element;
  if (element == boolean) return op == Op::pad ? i32 : boolean;
  if (is_real(element)) return element == f64 && !may_round ? f64 : f32;
  if (element == u32) return i64;
  return info(element).bits < 32 ? i32 : element;
}

// op(x) -> cast(op(cast(x))), where LiteRT lacks op for the type of x
Results widen_type(const Match& match) {
  const ElementType narrow = data_element(match.node);
  const ElementType wide = computed_in(match.node.op(), narrow, match.builder.allows(Tier::fast));
  if (wide == narrow) return {};
  return on_carriers(
      match, [&](const Formula& x) { return x.cast(wide); },
      [&](const Formula& y) { return y.cast(narrow); });
}

// shape(x), top_k(x) or non_zero(x) -> the result as LiteRT gives it, converted back
bool convert_result(Node& node, Rewriter& rewriter) {
  Value& result = *result_given_otherwise(node);
  const auto is_converted = [](const Use& use) { return takes_result_as_given(*use.user); };
  if (!is_ranked(node) || std::ranges::all_of(result.uses(), is_converted)) return false;
  Values results = rewriter.emit_all(node.op(), node.inputs(), node.attributes());
  const Formula fresh(rewriter, *results.back());
  results.back() = &(node.op() == Op::non_zero ? transposed_matrix(transposed_matrix(fresh))
                                               : words(fresh).cast(i64))
                        .value();
  rewriter.replace(node, results);
  return true;
}

// op(a, b) of too many axes -> reshape(op(flat(expand(a)), flat(expand(b))))
Results flatten_broadcast(const Match& match) {
  if (!has_too_many_axes(match.node)) return {};
  const Formula shape = match.sizes(*match.y().shape);
  Values operands;
  for (size_t index = 0; index < match.node.inputs().size(); ++index) {
    const Formula x = match[index];
    const bool is_whole = x.type().count() == 1 || x.type().shape == match.y().shape;
    operands.push_back(&(is_whole ? x : x.expand({shape})).flattened().value());
  }
  return {match.again(operands).reshape({shape})};
}

// op(x[0,n]) -> op(a constant), and a result that has no elements -> a constant
Results drop_empty(const Match& match) {
  const auto as_constant = [&](const Value* value) -> Value* {
    const bool is_variable = value != nullptr && value->constant() == nullptr;
    const std::optional<Shape> shape = is_variable ? value->type.fixed_shape() : std::nullopt;
    if (!shape || element_count(*shape) != 0) return nullptr;
    return &match.builder.constant(Constant::of_integers(value->element(), *shape, {}));
  };
  if (match.node.outputs().size() != 1 || !match.node.regions().empty() ||
      match.node.op() == Op::custom) {
    return {};
  }
  if (Value* result = as_constant(&match.node.output())) return {{match.builder, *result}};
  Values operands = match.node.inputs();
  for (Value*& operand : operands) {
    if (Value* constant = as_constant(operand)) operand = constant;
  }
  if (std::ranges::equal(operands, match.node.inputs())) return {};
  return {match.again(operands)};
}

}  // namespace

std::vector<Rule> type_rules() {
  return {
      rule("drop-empty", "a tensor that has no elements -> a constant", Roots::all(), drop_empty),
      rule("widen-type", "op(x) -> cast(op(cast(x))), where LiteRT lacks the type", typed_roots(),
           widen_type),
      rule("flatten-broadcast", "a broadcast over too many axes -> one between flattened operands",
           Roots::with(trait::elementwise), flatten_broadcast),
      rule("convert-result",
           "shape, top_k or non_zero -> the result as LiteRT gives it, converted back",
           {Op::shape, Op::top_k, Op::non_zero}, convert_result),
  };
}

}  // namespace pith::litert
