#include "optimizer/ir/size_algebra.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "optimizer/ir/size_broadcast.h"
#include "optimizer/ir/size_expression.h"

namespace pith {
namespace {

using State = SizeAlgebra::State;

constexpr Interval truth_range{0, 1};

/// Puts the operands of a commutative step in order: expressions by age, then a constant.
std::vector<Size> ordered(Size a, Size b) {
  return age_of(a) < age_of(b) ? std::vector{a, b} : std::vector{b, a};
}

/// Beyond intervals, this splits cases on a term that is a lone min or max: n - min(n, 8) >= 0.
/// The cases are many and of no further use, so they are not interned.
bool surely_not_negative(const State& state, const Polynomial& terms, int splits) {
  const Interval range = state.facts_of(terms).range;
  if (range.low >= 0) return true;
  if (splits == 0 || range.high < 0) return false;
  for (size_t index = 0; index < terms.size(); ++index) {
    const Term& term = terms[index];
    if (term.factors.size() != 1) continue;
    const std::optional<SizeOperation>& split = state.atoms[term.factors[0]].operation;
    if (!split || (split->step != SizeStep::min && split->step != SizeStep::max)) continue;
    Polynomial others = terms;
    others.erase(others.begin() + static_cast<ptrdiff_t>(index));
    const auto holds_for = [&](Size one) {
      const auto replacement = product(terms_of(one), {{{}, term.coefficient}});
      const auto whole = replacement ? sum(others, *replacement) : std::nullopt;
      return whole && surely_not_negative(state, *whole, splits - 1);
    };
    const bool one_suffices = (split->step == SizeStep::max) == (term.coefficient > 0);
    return one_suffices ? std::ranges::any_of(split->operands, holds_for)
                        : std::ranges::all_of(split->operands, holds_for);
  }
  return false;
}

bool surely_not_negative(Size size) {
  constexpr int most_splits = 3;
  const Expression* expression = Expression::of(size);
  if (expression == nullptr) return range_of(size).low >= 0;
  std::optional<bool>& known = expression->surely_not_negative;
  if (!known) known = surely_not_negative(*expression->state, *expression->terms, most_splits);
  return *known;
}

bool surely_at_most(Size a, Size b) {
  if (range_of(a).low > range_of(b).high) return false;
  return range_of(a).high <= range_of(b).low || surely_not_negative(b - a);
}

bool surely_below(Size a, Size b) {
  if (range_of(a).low >= range_of(b).high) return false;
  return range_of(a).high < range_of(b).low || surely_not_negative(b - a - 1);
}

Size divide_by_number(State& state, Size dividend, int64_t divisor) {
  // Whole multiples come out: floor((4n + 5) / 2) = 2n + 2 + floor(1 / 2).
  Polynomial whole;
  Polynomial rest;
  int64_t common = divisor;
  for (const Term& term : terms_of(dividend)) {
    const int64_t times = floor_div(term.coefficient, divisor).value();
    const int64_t left = (term.coefficient % divisor + divisor) % divisor;
    if (left == 0 || term.factors.empty()) {
      if (times != 0) whole.push_back({term.factors, times});
      if (left != 0) rest.push_back({term.factors, left});
    } else {
      rest.push_back(term);
      common = std::gcd(common, left);
    }
  }
  for (Term& term : rest) term.coefficient /= common;
  std::erase_if(rest, [](const Term& term) { return term.coefficient == 0; });
  divisor /= common;
  const Size remainder = state.intern(rest);
  if (remainder.is_constant()) return state.intern(whole) + floor_div(remainder, divisor);

  // floor((floor(x / a) + k) / b) = floor((x + k * a) / (a * b))
  const int64_t offset = rest.back().factors.empty() ? rest.back().coefficient : 0;
  if (const auto inner = operands_of(remainder - offset, SizeStep::floor_div);
      !inner.empty() && inner[1].value() > 0 && inner[1].value() < (1 << 20) &&
      divisor < (1 << 20)) {
    return state.intern(whole) + floor_div(inner[0] + inner[1] * offset, inner[1] * divisor);
  }
  const auto bound = [&](int64_t end) {
    return end == INT64_MIN || end == INT64_MAX ? end : floor_div(end, divisor).value();
  };
  const Interval range{bound(range_of(remainder).low), bound(range_of(remainder).high)};
  return state.intern(whole) + state.opaque(SizeStep::floor_div, {remainder, divisor}, range);
}

Size divide(State& state, Size dividend, Size divisor) {
  if (divisor == 0) return Size::invalid();
  if (const auto exact = exact_quotient(dividend, divisor)) return *exact;
  if (divisor.value() > 0 && divisor.value() <= limits::tensor_bytes) {
    return divide_by_number(state, dividend, divisor.value());
  }
  const bool natural = range_of(dividend).low >= 0 && range_of(divisor).low >= 0;
  return state.opaque(SizeStep::floor_div, {dividend, divisor},
                      natural ? Interval{0, range_of(dividend).high} : Interval{});
}

Size extreme(State& state, SizeStep step, Size a, Size b) {
  const bool least = step == SizeStep::min;
  if (surely_at_most(a, b)) return least ? a : b;
  if (surely_at_most(b, a)) return least ? b : a;
  const auto pick = [&](int64_t x, int64_t y) { return least ? std::min(x, y) : std::max(x, y); };
  const Interval range{pick(range_of(a).low, range_of(b).low),
                       pick(range_of(a).high, range_of(b).high)};
  return state.opaque(step, ordered(a, b), range);
}

/// Whether a common factor of the variables' coefficients rules 0 out, as in 12n - 1.
bool misses_zero(Size size) {
  if (size.is_invalid()) return false;
  int64_t factor = 0;
  int64_t offset = 0;
  for (const Term& term : terms_of(size)) {
    if (term.coefficient == INT64_MIN) return false;
    if (term.factors.empty()) {
      offset = term.coefficient;
    } else {
      factor = std::gcd(factor, term.coefficient);
    }
  }
  return factor > 1 && offset % factor != 0;
}

Size compare_equal(State& state, Size a, Size b) {
  if (a == b) return 1;
  if (surely_below(a, b) || surely_below(b, a) || misses_zero(a - b)) return 0;
  const std::vector<Size> operands = ordered(a, b);
  const Interval range = range_of(operands[0]);
  if (range.low == 0 && range.high == 1 && operands[1].is_constant()) {
    return operands[1] == 1 ? operands[0] : 1 - operands[0];
  }
  return state.opaque(SizeStep::equal, operands, truth_range);
}

Size compare_less(State& state, Size a, Size b) {
  if (surely_below(a, b)) return 1;
  if (surely_at_most(b, a)) return 0;
  return state.opaque(SizeStep::less, {a, b}, truth_range);
}

Size choose(State& state, Size condition, Size if_true, Size if_false) {
  if (if_true == if_false) return if_true;
  const auto sides = operands_of(condition, SizeStep::equal);
  // select(a == b, a, b) = b
  if (std::ranges::is_permutation(sides, std::vector{if_true, if_false})) return if_false;
  // select(b == 0, a, b) = b, if a is then 0 too
  if (std::ranges::equal(sides, std::vector<Size>{if_false, 0}) &&
      vanishes_with(if_true, if_false)) {
    return if_false;
  }
  return state.opaque(SizeStep::select, {condition, if_true, if_false},
                      hull(range_of(if_true), range_of(if_false)));
}

}  // namespace

Size Expression::apply(SizeStep step, std::span<const Size> operands) const {
  const Size a = operands[0];
  const Size b = operands[1];
  switch (step) {
    case SizeStep::add: return state->intern(sum(terms_of(a), terms_of(b)));
    case SizeStep::mul: return state->intern(product(terms_of(a), terms_of(b)));
    case SizeStep::floor_div: return divide(*state, a, b);
    case SizeStep::min:
    case SizeStep::max: return extreme(*state, step, a, b);
    case SizeStep::broadcast: return broadcast_sizes(*state, a, b);
    case SizeStep::equal: return compare_equal(*state, a, b);
    case SizeStep::less: return compare_less(*state, a, b);
    case SizeStep::select: return choose(*state, a, b, operands[2]);
    default: return Size::invalid();
  }
}

SizeAlgebra::SizeAlgebra() : state_(std::make_unique<State>()) {}
SizeAlgebra::~SizeAlgebra() = default;

Size SizeAlgebra::dimension(std::string_view name, int64_t least) {
  return state_->symbol(name, {least, limits::tensor_bytes}, false);
}

Size SizeAlgebra::datum() { return state_->symbol({}, {}, true); }

Size SizeAlgebra::as_dimension(Size size) {
  if (!involves_data(size)) return size;
  const auto [entry, is_new] = state_->dimensions_of_data.try_emplace(size.expression());
  if (is_new) entry->second = dimension();
  return entry->second;
}

SizeAlgebra::Mark SizeAlgebra::mark() const { return static_cast<Mark>(state_->atoms.size()); }

std::string_view name_of(Size size) {
  const Atom* atom = atom_of(size);
  return atom != nullptr ? std::string_view(atom->name) : std::string_view();
}

bool involves_data(Size size) {
  const Expression* expression = Expression::of(size);
  return expression != nullptr && expression->facts.involves_data;
}

bool involves_symbol_since(Size size, SizeAlgebra::Mark mark) {
  const Expression* expression = Expression::of(size);
  return expression != nullptr && expression->facts.newest_symbol >= static_cast<uint32_t>(mark);
}

std::optional<Size> exact_quotient(Size dividend, Size divisor) {
  if (dividend.is_invalid() || divisor.is_invalid() || divisor == 0) return std::nullopt;
  const auto terms = quotient(terms_of(dividend), terms_of(divisor));
  if (!terms) return std::nullopt;
  if (!dividend.is_constant()) return Expression::of(dividend)->state->intern(terms);
  return terms->empty() ? 0 : terms->front().coefficient;
}

std::optional<SizeOperation> last_operation(Size size) {
  const Expression* expression = Expression::of(size);
  if (expression == nullptr) return std::nullopt;
  if (const Atom* atom = expression->atom()) return atom->operation;
  State& state = *expression->state;
  Polynomial rest = *expression->terms;
  if (rest.size() > 1) {
    const Size last = state.intern(Polynomial{rest.back()});
    rest.pop_back();
    return SizeOperation{SizeStep::add, {state.intern(rest), last}};
  }
  Term& term = rest.front();
  Size factor = std::exchange(term.coefficient, 1);
  if (factor == 1) {
    factor = state.variable(term.factors.back());
    term.factors.pop_back();
  }
  return SizeOperation{SizeStep::mul, {state.intern(rest), factor}};
}

int64_t guess_size(Size size, SizeGuesses& guesses, int64_t fallback) {
  if (size.is_constant()) return size.value();
  if (const auto known = guesses.find(size.expression()); known != guesses.end()) {
    return known->second;
  }
  std::optional<SizeOperation> operation = last_operation(size);
  if (!operation) return fallback;
  for (Size& operand : operation->operands) operand = guess_size(operand, guesses, fallback);
  const Size result = apply_step(operation->step, operation->operands);
  return guesses[size.expression()] = result.constant().value_or(fallback);
}

}  // namespace pith
