#include "converter/onnx/importers/phase.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Whether four rows, `step` apart, are waves of evenly spaced frequencies under any one window.
/// Those have previous + next = 2 cos(t) * row in each column, with one t for all of its rows.
bool has_harmonic_rows(const Constant& weights, int64_t step) {
  if (weights.shape()[0] <= 3 * step) return false;
  const int64_t length = weights.count() / weights.shape()[0];
  std::array<std::vector<double>, 4> rows;
  for (int64_t index = 0; index < std::ssize(rows); ++index) {
    rows[index] = weights.piece(index * step * length, length).reals();
  }
  double peak = 0;
  double mismatch = 0;
  double excess = 0;
  double bend = 0;
  for (int64_t column = 0; column < length; ++column) {
    const auto [a, b, c, d] =
        std::array{rows[0][column], rows[1][column], rows[2][column], rows[3][column]};
    peak = std::max(peak, std::abs(b));
    mismatch = std::max(mismatch, std::abs((a + c) * c - (b + d) * b));
    excess = std::max(excess, std::abs(a + c) - 2 * std::abs(b));
    bend = std::max(bend, std::abs(a + c - 2 * b));
  }
  // A basis may have been rounded to float16. Rows that do not bend are a ramp, and no waves.
  const double noise = peak / 128;
  return mismatch <= noise * peak && excess <= noise && bend > noise;
}

/// Whether the node is a product with a basis of sines and cosines.
bool applies_fourier_basis(const Node& node) {
  if (node.op() != Op::conv && node.op() != Op::dense && node.op() != Op::matmul) return false;
  for (size_t operand = 0; operand < 2; ++operand) {
    const Constant* weights = node.input(operand).constant();
    if (weights == nullptr || weights->shape().size() < 2 || weights->count() == 0) continue;
    // The cosines and sines may alternate.
    if (has_harmonic_rows(*weights, 1) || has_harmonic_rows(*weights, 2)) return true;
    if (node.op() == Op::matmul && weights->shape().size() == 2 &&
        has_harmonic_rows(weights->transposed(std::array<int64_t, 2>{1, 0}), 1)) {
      return true;
    }
  }
  return false;
}

/// Zeroes each frequency of [..., length, 2] that is within the rounding error of the strongest.
Formula without_noise(const Formula& spectra) {
  const double precision = spectra.element() == ElementType::f64 ? 0x1p-50 : 0x1p-24;
  const Formula sizes = spectra.apply(Op::abs).reduce(Op::reduce_max, {-1}, true);
  return where(sizes < sizes.reduce(Op::reduce_max, {-2}, true) * precision, 0, spectra);
}

/// Makes -0 into +0, in a way that no rule drops or moves a sign through.
Formula with_positive_zeros(const Formula& x) { return where(equals(x, 0), 0, x); }

/// Follows values back to a transform, through the steps that rearrange, scale, shift or clamp.
class Spectra {
 public:
  explicit Spectra(Builder& builder) : builder_(builder) {}

  /// Returns the value as it is without a dft's noise, or null if it comes from no transform.
  Value* trace(Value* value, int steps = 24) {
    if (value == nullptr || value->producer() == nullptr || !is_real(value->element())) return {};
    if (!traced_.contains(value) && steps > 0) {
      Value* found = trace_result(*value->producer(), steps - 1);
      traced_[value] = found;
    }
    return traced_[value];
  }

 private:
  Value* trace_result(const Node& node, int steps) {
    constexpr std::array arithmetic = {Op::cast, Op::neg, Op::add, Op::sub,
                                       Op::mul,  Op::div, Op::min, Op::max};
    if (node.op() == Op::dft) return &without_noise({builder_, node.output()}).value();
    if (applies_fourier_basis(node)) return &with_positive_zeros({builder_, node.output()}).value();
    const bool clamps = node.op() == Op::activation &&
                        node.attributes().choice<Activation>("activation") == Activation::clamp;
    if (!node.has(trait::moves) && !clamps && std::ranges::count(arithmetic, node.op()) == 0) {
      return nullptr;
    }
    Values operands = node.inputs();
    bool found = false;
    for (Value*& operand : operands) {
      if (Value* traced = trace(operand, steps)) {
        operand = traced;
        found = true;
      }
    }
    if (!found) return nullptr;
    Value& result = builder_.emit(node.op(), operands, node.attributes());
    // Models write -y + 0 to be rid of -0.
    const bool is_sum = node.op() == Op::add || node.op() == Op::sub;
    return is_sum ? &with_positive_zeros({builder_, result}).value() : &result;
  }

  Builder& builder_;
  std::unordered_map<const Value*, Value*> traced_;
};

Formula arc_tangent(const Formula& y, const Formula& x) {
  constexpr double pi = std::numbers::pi;
  const Formula angle = (y / x).apply(Op::atan);
  const Formula is_negative = (y < 0) | (1 / y < 0);
  const Formula turned = where(is_negative, angle - pi, angle + pi);
  return where(equals(x, 0), y.apply(Op::sign) * (pi / 2), where(x < 0, turned, angle));
}

/// Whether `test` compares x with zero, and holds on the side that `above` names.
bool tests_sign(const Value& test, const Value& x, bool above) {
  const Node* node = test.producer();
  if (node == nullptr || (node->op() != Op::less && node->op() != Op::less_equal)) return false;
  const Value& zero = node->input(above ? 0 : 1);
  return &node->input(above ? 1 : 0) == &x && is_splat(zero, 0) && is_shape_neutral(zero, x);
}

/// Whether `value` is the angle plus or minus pi, as `op` says, with pi rounded to any float type.
bool is_half_turn(const Value& value, Op op, const Value& angle) {
  const Node* node = value.producer(op);
  if (node == nullptr) return false;
  const size_t side = op == Op::add && &node->input(1) == &angle ? 1 : 0;
  const Value& turn = node->input(1 - side);
  const std::optional<Constant> pi = splat_of(turn);
  return &node->input(side) == &angle && is_shape_neutral(turn, angle) && pi &&
         std::abs(pi->real(0) - std::numbers::pi) < 1e-3;
}

}  // namespace

std::optional<Formula> phase_of_spectrum(const Formula& left, const Formula& turned,
                                         const Formula& angle) {
  const Node* atan = angle.value().producer(Op::atan);
  const Node* slope = atan != nullptr ? atan->input(0).producer(Op::div) : nullptr;
  const Node* turn = turned.value().producer(Op::select);
  if (slope == nullptr || turn == nullptr) return std::nullopt;
  Value& y = slope->input(0);
  Value& x = slope->input(1);
  if (!tests_sign(left, x, false) || !tests_sign(turn->input(0), y, true) ||
      !is_half_turn(turn->input(1), Op::add, angle) ||
      !is_half_turn(turn->input(2), Op::sub, angle)) {
    return std::nullopt;
  }
  Spectra spectra(angle.builder());
  Value* imaginary = spectra.trace(&y);
  Value* real = spectra.trace(&x);
  if (imaginary == nullptr || real == nullptr) return std::nullopt;
  return arc_tangent(angle.with(*imaginary), angle.with(*real));
}

}  // namespace pith
