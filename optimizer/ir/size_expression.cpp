#include "optimizer/ir/size_expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "optimizer/ir/spelling.h"
#include "schema/operators.h"

namespace pith {
namespace {

/// Keeps the work on any one size bounded, however long the chain of operators behind it.
constexpr size_t longest_expression = 96;

int64_t saturating_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (!__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

/// A bound that has reached its `end` stays there.
int64_t bound_sum(int64_t a, int64_t b, int64_t end) {
  int64_t result = 0;
  if (a == end || b == end) return end;
  if (!__builtin_add_overflow(a, b, &result)) return result;
  return a > 0 ? INT64_MAX : INT64_MIN;
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({saturating_product(a.low, b.low), saturating_product(a.low, b.high),
                   saturating_product(a.high, b.low), saturating_product(a.high, b.high)});
  return {low <= -INT64_MAX ? INT64_MIN : low, high};
}

void include(SizeFacts& whole, const SizeFacts& part) {
  whole.newest_symbol = std::max(whole.newest_symbol, part.newest_symbol);
  whole.length += part.length;
  whole.involves_data = whole.involves_data || part.involves_data;
}

std::string spell(const Atom& atom, uint32_t number) {
  if (!atom.operation) return atom.name.empty() ? fmt::format("?{}", number) : spelled(atom.name);
  std::vector<std::string> operands;
  for (const Size operand : atom.operation->operands) operands.push_back(to_string(operand));
  // Namesakes are spelled alike, and so is what they broadcast to.
  if (atom.operation->step == SizeStep::broadcast && operands[0] == operands[1]) return operands[0];
  const auto step = static_cast<int64_t>(atom.operation->step);
  return fmt::format("{}({})", *alternative(alternatives_of<SizeStep>, step),
                     fmt::join(operands, ","));
}

}  // namespace

const Expression* Expression::of(Size size) {
  return size.is_invalid() ? nullptr : static_cast<const Expression*>(size.expression());
}

Atom* Expression::atom() const {
  const Term& term = terms->front();
  const bool alone = terms->size() == 1 && term.coefficient == 1 && term.factors.size() == 1;
  return alone ? &state->atoms[term.factors[0]] : nullptr;
}

std::string Expression::to_string() const {
  std::string text;
  for (const Term& term : *terms) {
    std::vector<std::string> parts;
    if (term.coefficient != 1 || term.factors.empty()) {
      parts.push_back(std::to_string(term.coefficient));
    }
    for (const uint32_t factor : std::views::reverse(term.factors)) {
      parts.push_back(spell(state->atoms[factor], factor));
    }
    text +=
        fmt::format("{}{}", text.empty() || term.coefficient < 0 ? "" : "+", fmt::join(parts, "*"));
  }
  return text;
}

Size SizeAlgebra::State::symbol(std::string_view name, Interval range, bool is_data) {
  const auto number = static_cast<uint32_t>(atoms.size());
  Atom& atom = atoms.emplace_back(Atom{.facts = {range, number, 1, is_data}});
  atom.name = name;
  const Size size = variable(number);
  atom.twin = name.empty() ? size : first_of_name_.emplace(name, size).first->second;
  return size;
}

Size SizeAlgebra::State::opaque(SizeStep step, std::vector<Size> operands, Interval range) {
  if (range.low == range.high) return range.low;
  SizeFacts facts{.range = range};
  std::vector<int64_t> key{static_cast<int64_t>(step)};
  for (const Size operand : operands) {
    const Expression* expression = Expression::of(operand);
    if (expression != nullptr) include(facts, expression->facts);
    key.push_back(expression != nullptr ? static_cast<int64_t>(expression->number) : -1);
    key.push_back(operand.value());
  }
  if (facts.length >= longest_expression) return symbol({}, range, facts.involves_data);
  const auto [entry, is_new] = opaque_terms_.try_emplace(std::move(key));
  if (is_new) {
    atoms.push_back({SizeOperation{step, std::move(operands)}, facts});
    entry->second = variable(static_cast<uint32_t>(atoms.size() - 1));
  }
  return entry->second;
}

size_t SizeAlgebra::State::Hash::operator()(const Polynomial& terms) const {
  constexpr uint64_t odd = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  for (const Term& term : terms) {
    hash = (hash + term.coefficient) * odd;
    for (const uint32_t factor : term.factors) hash = (hash + factor) * odd;
  }
  return hash;
}

SizeFacts SizeAlgebra::State::facts_of(const Polynomial& terms) const {
  SizeFacts facts{.range = {0, 0}, .length = 0};
  for (const Term& term : terms) {
    Interval range{term.coefficient, term.coefficient};
    for (const uint32_t factor : term.factors) {
      range = range * atoms[factor].facts.range;
      include(facts, atoms[factor].facts);
    }
    facts.range = {bound_sum(facts.range.low, range.low, INT64_MIN),
                   bound_sum(facts.range.high, range.high, INT64_MAX)};
  }
  return facts;
}

Size SizeAlgebra::State::intern(const std::optional<Polynomial>& terms) {
  if (!terms) return Size::invalid();
  if (terms->empty()) return 0;
  if (terms->front().factors.empty()) return terms->front().coefficient;
  if (const auto known = expressions_.find(*terms); known != expressions_.end()) {
    return Size(known->second);
  }
  const SizeFacts facts = facts_of(*terms);
  if (facts.length > longest_expression) return symbol({}, facts.range, facts.involves_data);
  auto& [stored_terms, expression] = *expressions_.try_emplace(*terms).first;
  expression.state = this;
  expression.terms = &stored_terms;
  expression.facts = facts;
  expression.number = expressions_.size();
  return Size(expression);
}

Polynomial terms_of(Size size) {
  if (!size.is_constant()) return *Expression::of(size)->terms;
  Polynomial terms;
  if (size != 0) terms.emplace_back().coefficient = size.value();
  return terms;
}

Interval range_of(Size size) {
  if (size.is_constant()) return {size.value(), size.value()};
  return size.is_invalid() ? Interval{} : Expression::of(size)->facts.range;
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Atom* atom_of(Size size) {
  const Expression* expression = Expression::of(size);
  return expression != nullptr ? expression->atom() : nullptr;
}

std::span<const Size> operands_of(Size size, SizeStep step) {
  const Atom* atom = atom_of(size);
  if (atom == nullptr || !atom->operation || atom->operation->step != step) return {};
  return atom->operation->operands;
}

size_t age_of(Size size) { return size.is_constant() ? SIZE_MAX : Expression::of(size)->number; }

}  // namespace pith
