#include "converter/steps/demands.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/steps/decoder.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/size_substitution.h"

namespace pith {
namespace {

std::optional<int64_t> limit_of(const Module& module, const Cache& cache) {
  const std::map<size_t, SizeRange>& ranges = module.inputs[cache.state.input].ranges;
  return ranges.contains(cache.axis) ? std::optional(ranges.at(cache.axis).most) : std::nullopt;
}

/// Caches that grow alike have one length, so the first of them speaks for all.
void bound_lengths(Module& module) {
  std::vector<Size> room_left;
  for (const Cache& cache : find_caches(module)) {
    const std::optional<int64_t> limit = limit_of(module, cache);
    if (!limit || cache.next_lengths.empty()) continue;
    Size longest = 0;
    for (const Size next : cache.next_lengths) longest = max(longest, next);
    const Size room = *limit - longest + cache.length;
    if (std::ranges::count(room_left, room) > 0) continue;
    room_left.push_back(room);
    module.demands.push_back(
        {less_equal(longest, *limit), fmt::format("the cache's limit of {} entries", *limit)});
  }
}

void cover_cache(Module& module, const Decoder& decoder) {
  const Size total = decoder.caches.front().length + decoder.added;
  for (const Implied& input : decoder.implied) {
    // A mask of a fixed length goes with a cache that the app keeps at one length.
    if (input.kind != Implied::Kind::mask || input.type.size(token_axis).is_constant()) continue;
    module.demands.push_back({less_equal(total, input.type.size(token_axis)),
                              "the mask, which must cover the cache and the new tokens"});
  }
}

/// Whether that is the number of tokens, as long as other inputs that have one for each agree.
bool may_count_tokens(Size growth, Size added) {
  return symbols_in(growth).contains(added.expression()) &&
         substitute(growth, [&](Size) { return added; }) == added;
}

void check_growth(Module& module, const Decoder& decoder) {
  std::vector<Size> demanded;
  for (const Cache& cache : decoder.caches) {
    for (const Size next : cache.next_lengths) {
      // The first branch of a merged decoder starts without a past.
      if (next == cache.length + decoder.added || next == decoder.added) continue;
      if (std::ranges::count(demanded, next) > 0 || !program_over_inputs(module, {&next, 1})) {
        continue;
      }
      if (may_count_tokens(next - cache.length, decoder.added)) {
        module.demands.push_back({equal(next - cache.length, decoder.added),
                                  "--tokens-only, which needs one entry for each token"});
        demanded.push_back(next);
        continue;
      }
      throw Error(ErrorKind::usage,
                  "--tokens-only needs a cache with one entry for each token of '{}', but '{}' "
                  "grows from {} to {}",
                  decoder.tokens_name, cache.name, to_string(cache.length), to_string(next));
    }
  }
}

}  // namespace

void add_cache_demands(Module& module, bool tokens_only) {
  bound_lengths(module);
  const std::optional<Decoder> decoder = find_decoder(module);
  if (!decoder) return;
  cover_cache(module, *decoder);
  if (!tokens_only) return;
  check_growth(module, *decoder);
  // A forecast of memory needs a range on every size.
  const std::optional<int64_t> limit = limit_of(module, decoder->caches.front());
  if (limit && !decoder->added.is_constant()) {
    module.inputs[decoder->tokens].ranges.emplace(token_axis, SizeRange{0, *limit});
  }
}

}  // namespace pith
