#include "optimizer/decompose/precautions.h"

#include <cmath>

#include "optimizer/decompose/loops.h"

namespace pith {
namespace {

using enum ElementType;

/// Returns the float32 matrix that a value widens, or null.
Value* widened_matrix(const Value& value) {
  const Node* cast = value.producer(Op::cast);
  const bool widens = cast != nullptr && cast->input(0).element() == f32 && value.type.has_rank(2);
  return widens ? &cast->input(0) : nullptr;
}

/// Whether `norms` is computed as the sum of squares of each row of `rows`.
bool sums_squares(const Value& norms, const Value& rows, bool keep_axes) {
  const Node* sum = norms.producer(Op::reduce_sum);
  const Node* square = sum != nullptr ? sum->input(0).producer(Op::mul) : nullptr;
  return square != nullptr && &square->input(0) == &rows && &square->input(1) == &rows &&
         constant_axes(sum->optional_input(1), 2) == std::vector<int64_t>{1} &&
         sum->attributes().flag("keep_axes") == keep_axes;
}

/// Whether the rows of `vectors` are exact in float32, and `norms` holds their sums of squares.
bool holds_squares(const Constant& norms, const Constant& vectors) {
  if (norms.shape() != Shape{vectors.shape()[0]}) return false;
  const std::vector<double> all = vectors.reals();
  const auto width = static_cast<size_t>(vectors.shape()[1]);
  for (int64_t row = 0; row < norms.count(); ++row) {
    double sum = 0;
    for (const double x : std::span(all).subspan(row * width, width)) {
      if (x != static_cast<float>(x)) return false;
      sum += x * x;
    }
    if (!(std::abs(sum - norms.real(row)) <= sum * 0x1p-40)) return false;
  }
  return true;
}

/// Returns the float32 vectors by which a product multiplies, if `norms` is their squared lengths.
std::optional<Formula> vectors_with_norms(Builder& builder, const Node& product,
                                          const Value& norms) {
  Formula vectors(builder, product.input(1));
  if (!vectors.type().has_rank(2)) return std::nullopt;
  if (!product.attributes().flag("transpose_b")) {
    const Node* turn = vectors.value().producer(Op::transpose);
    const bool is_turned = turn != nullptr && permutation_of(*turn) == std::vector<int64_t>{1, 0};
    vectors = is_turned ? vectors.with(turn->input(0)) : transposed_matrix(vectors);
  }
  if (const Constant* known = vectors.value().constant(); known && norms.constant()) {
    return holds_squares(*norms.constant(), *known) ? std::optional(vectors.cast(f32))
                                                    : std::nullopt;
  }
  Value* narrow = widened_matrix(vectors);
  if (narrow == nullptr || !sums_squares(norms, vectors, false)) return std::nullopt;
  return vectors.with(*narrow);
}

Formula squared_differences(const Formula& rows, const Formula& vectors) {
  const Formula differences = rows.unsqueeze({1}) - vectors;
  return (differences * differences).sum(2);
}

}  // namespace

Results subtract_for_distances(const Match& match) {
  const Node* difference = match.node.input(0).producer(Op::sub);
  if (difference == nullptr || match.x().element != f64 || match.y().element != f32) return {};
  const Node* norms = difference->input(0).producer(Op::add);
  const Node* twice = difference->input(1).producer(Op::mul);
  if (norms == nullptr || twice == nullptr || !is_splat(twice->input(1), 2)) return {};
  const Node* product = twice->input(0).producer(Op::matmul);
  if (product == nullptr || product->attributes().flag("transpose_a") ||
      !twice->input(1).type.has_rank(0) || widened_matrix(product->input(0)) == nullptr ||
      !sums_squares(norms->input(0), product->input(0), true)) {
    return {};
  }
  const std::optional<Formula> vectors =
      vectors_with_norms(match.builder, *product, norms->input(1));
  if (!vectors) return {};

  const Formula rows = vectors->with(*widened_matrix(product->input(0)));
  if (less_equal(rows.type().size(0) * vectors->type().count(),
                 static_cast<int64_t>(piece_elements))
          .holds()) {
    return {squared_differences(rows, *vectors)};
  }
  const Formula count = rows.size(0);
  const Formula room = piece_room(count, vectors->size(0));
  const Formula fitting = maximum(room / maximum(vectors->size(1), 1).cast(f32), 1).cast(i64);
  return {in_pieces(f32, count, vectors->size(0), [&](const Formula& start) {
    return squared_differences(start.with(rows).slice(0, start, start + fitting), *vectors);
  })};
}

Value* in_float32(Builder& builder, Value& value, int depth) {
  if (value.element() != f64) return &value;
  if (value.constant() != nullptr) return &builder.cast(value, f32);
  const Node* node = value.producer();
  if (node == nullptr || depth == 0) return nullptr;
  const Op op = node->op();
  if (op == Op::cast) return &builder.cast(node->input(0), f32);
  const bool is_arithmetic = op == Op::add || op == Op::sub || op == Op::mul || op == Op::div;
  if (!is_arithmetic && (!node->has(trait::moves) || op == Op::bitcast || !is_ranked(*node))) {
    return nullptr;
  }
  Values operands = node->inputs();
  for (Value*& operand : operands) {
    if (operand == nullptr) continue;
    operand = in_float32(builder, *operand, depth - 1);
    if (operand == nullptr) return nullptr;
  }
  return &builder.emit(op, operands, node->attributes());
}

}  // namespace pith
