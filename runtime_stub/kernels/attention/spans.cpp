// Finds the masks that only say from where to where a query sees, as causal masks, sliding windows
// and padding do. Attention need not apply those, nor compute what lies outside.
#include <algorithm>

#include "runtime_stub/kernels/attention/attention.h"

namespace pith::runtime {
namespace {

using Span = Attention::Span;

/// Narrows a span by a row of a mask, whose `term_of` an element is what that adds to a score.
/// Returns false unless the terms are 0 for some consecutive keys, and negative for all others.
template <class T>
bool narrow(CpuFeatures cpu, const T* row, int64_t step, int64_t length, Span& span,
            FunctionRef<float(T)> term_of) {
  constexpr int most_runs = 8;
  constexpr int64_t size = sizeof(T);
  std::optional<Interval> seen;
  int64_t key = 0;
  for (int run = 0; key < length && run < most_runs; ++run) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(row + key);
    const int64_t others = length - key - 1;
    const int64_t alike =
        step == 0 ? others : simd::common_prefix[cpu](bytes, bytes + size, others * size) / size;
    const float term = term_of(row[key]);
    if (term < 0) {
      span.highest_term = std::max(span.highest_term.value_or(term), term);
    } else if (term == 0 && !seen) {
      seen = {key, key + alike + 1};
    } else {
      return false;
    }
    key += alike + 1;
  }
  if (key < length || !seen) return false;
  span.keys = {std::max(span.keys.first, seen->first), std::min(span.keys.last, seen->last)};
  return span.keys.size() > 0;
}

}  // namespace

std::optional<Span> Attention::span_of(const Query& query) const {
  Span span = {{0, k.length()}};
  const auto by_flags = [&](const Mask& flags, bool truth, float term) {
    return narrow<uint8_t>(context.cpu, flags.find<uint8_t>(query, 0), flags.steps[3], k.length(),
                           span, [&](uint8_t flag) { return (flag != 0) == truth ? term : 0; });
  };
  bool is_span = true;
  const auto add = [&] {
    is_span &= narrow<float>(context.cpu, mask.find<float>(query, 0), mask.steps[3], k.length(),
                             span, [](float term) { return term; });
  };
  // A filling that is far enough below every score does what adding it would.
  apply_masks(add, [&](const Mask& flags, bool truth, float score) {
    is_span &= score < 0 && by_flags(flags, truth, score);
  });
  return is_span ? std::optional(span) : std::nullopt;
}

}  // namespace pith::runtime
