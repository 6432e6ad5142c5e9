#include "optimizer/ir/fold_budget.h"

#include <algorithm>

#include "optimizer/ir/graph.h"

namespace pith {
namespace {

/// How many results of its own size a source accounts for. No exporter changes a weight more often.
constexpr int64_t most_draws = 16;

}  // namespace

int64_t FoldBudget::of_bias(int64_t channels) {
  constexpr int64_t ordinary = int64_t{1} << 16;
  return std::max<int64_t>(channels - ordinary, 0) * int64_t{sizeof(float)};
}

bool FoldBudget::allows(int64_t growth) const {
  return growth <= result_growth && spent + growth <= total_growth;
}

bool FoldBudget::spend(int64_t growth) {
  if (!allows(growth)) return false;
  spent += std::max<int64_t>(growth, 0);
  return true;
}

Provenance::Account Provenance::account(std::span<Value* const> operands, int64_t count,
                                        bool mere_copy) const {
  std::vector<const Value*> sources;
  for (const Value* operand : operands) {
    if (const auto found = sources_.find(operand); found != sources_.end()) {
      sources.insert(sources.end(), found->second.begin(), found->second.end());
    } else if (operand != nullptr) {
      sources.push_back(operand);
    }
  }
  // With the largest first, few sources are needed.
  std::ranges::sort(sources, {}, [](const Value* source) {
    return std::pair(-source->constant()->count(), source->id());
  });
  sources.erase(std::ranges::unique(sources).begin(), sources.end());

  Account account{.missing = count};
  for (const Value* source : sources) {
    const int64_t own = source->constant()->count();
    const int64_t drawn = !mere_copy && drawn_.contains(source) ? drawn_.at(source) : 0;
    const int64_t elements = std::min({account.missing, own, most_draws * own - drawn});
    if (elements <= 0) continue;
    account.shares.push_back({source, elements});
    account.missing -= elements;
  }
  return account;
}

void Provenance::record(const Value& result, const Account& account, bool mere_copy) {
  std::vector<const Value*>& sources = sources_[&result];
  for (const auto [source, elements] : account.shares) {
    sources.push_back(source);
    if (!mere_copy) drawn_[source] += elements;
  }
}

}  // namespace pith
