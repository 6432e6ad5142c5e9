#include "optimizer/ir/bounds.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using enum ElementType;

constexpr Bounds unknown = {INT64_MIN, INT64_MAX};
constexpr Bounds sizes = {0, INT32_MAX};
constexpr Bounds positions = {0, INT32_MAX - 1};

Bounds hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Bounds of_constant(const Constant& constant) {
  if (constant.count() == 0) return {0, 0};
  if (!is_real(constant.element())) {
    const auto [low, high] = std::ranges::minmax(constant.integers());
    return {low, high};
  }
  // Weights are not worth reading.
  if (constant.count() > 1 << 16) return unknown;
  const std::vector<double> reals = constant.reals();
  if (!std::ranges::all_of(reals, [](double x) { return std::abs(x) < 0x1p62; })) return unknown;
  const auto [low, high] = std::ranges::minmax(reals);
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

/// A sum, a difference and a product all have their extremes where their operands have.
Bounds at_corners(Op op, Bounds a, Bounds b) {
  Bounds all = {INT64_MAX, INT64_MIN};
  for (const int64_t x : {a.low, a.high}) {
    for (const int64_t y : {b.low, b.high}) {
      int64_t corner = 0;
      const bool overflows = op == Op::add   ? __builtin_add_overflow(x, y, &corner)
                             : op == Op::sub ? __builtin_sub_overflow(x, y, &corner)
                                             : __builtin_mul_overflow(x, y, &corner);
      if (overflows) return unknown;
      all = hull(all, {corner, corner});
    }
  }
  return all;
}

class Analysis {
 public:
  /// A result that may leave its type may wrap around to anywhere in it.
  Bounds of(const Value& value) {
    if (const auto entry = known_.find(&value); entry != known_.end()) return entry->second;
    const Bounds all = Bounds::of(value.element());
    if (--visits_left_ < 0 || value.element() == u64) return all;
    const Bounds found = value.constant() != nullptr   ? of_constant(*value.constant())
                         : value.producer() != nullptr ? of_result(*value.producer(), value)
                                                       : of_argument(value);
    return known_[&value] = found.within(all) ? found : all;
  }

 private:
  Bounds of_argument(const Value& value) {
    const Node* loop = value.region()->owner();
    if (loop == nullptr || loop->op() != Op::loop || value.index() != 0) return unknown;
    const Value* limit = loop->optional_input(0);
    return {0, limit != nullptr ? std::max<int64_t>(of(*limit).high, 0) : INT64_MAX};
  }

  Bounds of_result(const Node& node, const Value& result) {
    const auto operand = [&](size_t index) { return of(node.input(index)); };
    switch (node.op()) {
      case Op::shape: return sizes;
      case Op::iota:
      case Op::arg_min:
      case Op::arg_max:
      case Op::non_zero: return positions;
      case Op::top_k: return result.index() == 1 ? positions : operand(0);
      case Op::min:
      case Op::max: {
        const auto pick = [&](int64_t a, int64_t b) {
          return node.op() == Op::min ? std::min(a, b) : std::max(a, b);
        };
        return {pick(operand(0).low, operand(1).low), pick(operand(0).high, operand(1).high)};
      }
      case Op::select: return hull(operand(1), operand(2));
      case Op::concat: {
        Bounds all = operand(0);
        for (const Value* part : node.inputs()) all = hull(all, of(*part));
        return all;
      }
      case Op::pad:
        return hull(operand(0), node.optional_input(2) != nullptr ? operand(2) : Bounds{0, 0});
      case Op::cast: {
        constexpr Bounds exact_floats = {-(1 << 24), 1 << 24};
        const bool is_exact = !is_real(result.element()) ||
                              (size_of(result.element()) >= 4 && node.input(0).element() != f64 &&
                               operand(0).within(exact_floats));
        return is_exact && result.element() != boolean ? operand(0) : unknown;
      }
      case Op::identity:
      case Op::reshape:
      case Op::squeeze:
      case Op::unsqueeze:
      case Op::transpose:
      case Op::slice:
      case Op::expand:
      case Op::tile:
      case Op::gather:
      case Op::gather_elements:
      case Op::gather_nd: return operand(0);
      default: return is_integer(result.element()) ? of_arithmetic(node) : unknown;
    }
  }

  Bounds of_arithmetic(const Node& node) {
    const auto operand = [&](size_t index) { return of(node.input(index)); };
    switch (node.op()) {
      case Op::add:
      case Op::sub:
      case Op::mul: return at_corners(node.op(), operand(0), operand(1));
      case Op::neg: return at_corners(Op::sub, {0, 0}, operand(0));
      case Op::dequantize: {
        if (!is_integer(node.input(0).element()) || !is_splat(node.input(1), 1)) return unknown;
        const Bounds zero = node.optional_input(2) != nullptr ? operand(2) : Bounds{0, 0};
        return at_corners(Op::sub, operand(0), zero);
      }
      case Op::div: {
        const Bounds a = operand(0);
        const int64_t least = operand(1).low;
        if (least < 0) return hull(a, at_corners(Op::sub, {0, 0}, a));
        const int64_t divisor = std::max<int64_t>(least, 1);
        return hull({a.low / divisor, a.high / divisor}, {0, 0});
      }
      case Op::mod: {
        const Bounds b = operand(1);
        return {b.low < 0 ? b.low + 1 : 0, b.high > 0 ? b.high - 1 : 0};
      }
      case Op::shift_right: return hull(operand(0), {0, 0});
      case Op::reduce_sum:
      case Op::accumulate: {
        const bool adds = node.op() == Op::reduce_sum ||
                          node.attributes().choice<Combine>("combine") == Combine::add;
        const Type& terms = node.input(0).type;
        if (!adds || !terms.ranked()) return unknown;
        return at_corners(Op::mul, operand(0), {0, terms.count().constant().value_or(sizes.high)});
      }
      default: return unknown;
    }
  }

  std::unordered_map<const Value*, Bounds> known_;
  int visits_left_ = 256;
};

}  // namespace

Bounds Bounds::of(ElementType element) {
  if (element == boolean) return {0, 1};
  const int bits = info(element).bits;
  if (!is_integer(element) || bits == 64) return unknown;
  const int64_t count = int64_t{1} << bits;
  return is_signed(element) ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

Bounds Bounds::of(const Value& value) { return Analysis().of(value); }

double Bounds::magnitude() const {
  return std::max(-static_cast<double>(low), static_cast<double>(high));
}

}  // namespace pith
