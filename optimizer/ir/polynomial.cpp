#include "optimizer/ir/polynomial.h"

#include <algorithm>
#include <functional>
#include <iterator>

namespace pith {
namespace {

bool comes_first(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return a.factors > b.factors;
}

std::optional<Polynomial> normalized(std::vector<Term> terms) {
  std::ranges::stable_sort(terms, comes_first);
  Polynomial result;
  for (Term& term : terms) {
    if (result.empty() || result.back().factors != term.factors) {
      result.push_back(std::move(term));
    } else if (int64_t& total = result.back().coefficient;
               __builtin_add_overflow(total, term.coefficient, &total)) {
      return std::nullopt;
    }
  }
  std::erase_if(result, [](const Term& term) { return term.coefficient == 0; });
  return result;
}

std::optional<Term> term_quotient(const Term& a, const Term& b) {
  if (a.coefficient == INT64_MIN || a.coefficient % b.coefficient != 0 ||
      !std::ranges::includes(a.factors, b.factors, std::greater())) {
    return std::nullopt;
  }
  Term result{.coefficient = a.coefficient / b.coefficient};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(result.factors),
                              std::greater());
  return result;
}

}  // namespace

std::optional<Polynomial> sum(const Polynomial& a, const Polynomial& b) {
  std::vector<Term> terms = a;
  terms.insert(terms.end(), b.begin(), b.end());
  return normalized(std::move(terms));
}

std::optional<Polynomial> product(const Polynomial& a, const Polynomial& b) {
  std::vector<Term> terms;
  for (const Term& left : a) {
    for (const Term& right : b) {
      Term& term = terms.emplace_back();
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors),
                         std::greater());
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
    }
  }
  return normalized(std::move(terms));
}

std::optional<Polynomial> quotient(Polynomial dividend, const Polynomial& divisor) {
  constexpr size_t most_terms = 64;
  Polynomial result;
  while (!dividend.empty()) {
    if (divisor.empty() || result.size() == most_terms) return std::nullopt;
    const std::optional<Term> term = term_quotient(dividend.front(), divisor.front());
    if (!term) return std::nullopt;
    const auto taken = product({{term->factors, -term->coefficient}}, divisor);
    auto rest = taken ? sum(dividend, *taken) : std::nullopt;
    if (!rest) return std::nullopt;
    dividend = std::move(*rest);
    result.push_back(*term);
  }
  return result;
}

}  // namespace pith
