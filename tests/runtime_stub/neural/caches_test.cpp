// Narrow KV caches, and attention over them and over caches that have dropped entries.
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using enum ElementType;

OwnedTensor recoded(const OwnedTensor& x, ElementType to) {
  return run(Op::recode_cache, {x}, {{"to", to}});
}

Expected expected(const OwnedTensor& floats) {
  return {floats.shape, {floats.as<float>(), floats.as<float>() + floats.count()}};
}

TEST(Caches, EntriesOfEightBitsAreTheSameOnEveryProcessor) {
  Dice dice;
  for (const int64_t width : {1, 7, 8, 20, 64, 80, 96, 256}) {
    const OwnedTensor x = dice.floats({3, width});
    std::fill_n(x.as<float>(), width, 0);
    const OwnedTensor narrow = recoded(x, i8);
    ASSERT_EQ(narrow.shape, Shape({3, width + 4}));
    for (const CpuFeatures cpu : cpu_feature_sets()) {
      EXPECT_EQ(values<int8_t>(run(Op::recode_cache, {x}, {{"to", i8}}, cpu)),
                values<int8_t>(narrow));
    }
    expect_results(Op::recode_cache, {narrow}, {{"to", f32}}, {expected(x)}, 0.02);
  }
}

TEST(Caches, AnEntryThatIsNotFiniteComesBackAsNan) {
  const OwnedTensor x = tensor<float>({3, 2}, {NAN, 1, INFINITY, 1, 0, 0});
  expect_results(Op::recode_cache, {recoded(x, i8)}, {{"to", f32}},
                 {{{3, 2}, {NAN, NAN, NAN, NAN, 0, 0}}});
}

TEST(Caches, AttentionGivesWhatItDoesOnTheWidenedEntries) {
  Dice dice;
  const Attributes attributes = {
      {"scale", 0.5F}, {"causal", true}, {"k_cached", true}, {"v_cached", true}};
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t width = dice.pick({4, 20, 64});
    const int64_t keys = dice.pick({30, 67, 301});
    const OwnedTensor q = dice.floats({1, 2 * dice.between(1, 5), dice.pick({1, 1, 2, 25}), width});
    const OwnedTensor k = recoded(dice.floats({keys, 1, 2, width}), dice.flip() ? i8 : f16);
    const OwnedTensor v = recoded(dice.floats({keys, 1, 2, 48}), dice.flip() ? i8 : f16);
    const OwnedTensor y = run(Op::attention, {q, recoded(k, f32), recoded(v, f32)}, attributes);
    expect_results(Op::attention, {q, k, v}, attributes, {expected(y)});
  }
}

TEST(Caches, TheMaskStillCoversWhatAWindowHasDropped) {
  Dice dice;
  constexpr int64_t keys = 200;
  const Attributes whole = {{"scale", 0.5F}, {"k_cached", true}, {"v_cached", true}};
  const Attributes windowed = whole.with({{"windowed", true}});
  for (const int64_t queries : {1, 40}) {
    std::vector<uint8_t> seen;
    for (int64_t last = keys - queries; last < keys; ++last) {
      for (int64_t key = 0; key < keys; ++key)
        seen.push_back(last - 9 < key && key <= last ? 1 : 0);
    }
    const OwnedTensor mask = tensor({queries, keys}, seen, boolean);
    const OwnedTensor q = dice.floats({1, 2, queries, 8});
    const OwnedTensor k = dice.floats({keys, 1, 1, 8});
    const OwnedTensor v = dice.floats({keys, 1, 1, 8});
    const OwnedTensor fewer_keys = run(Op::slide_cache, {k}, {{"window", 50}});
    const OwnedTensor fewer_values = run(Op::slide_cache, {v}, {{"window", 90}});
    ASSERT_EQ(fewer_keys.dropped, 134);
    EXPECT_EQ(run(Op::cache_length, {fewer_keys}).shape, Shape({keys, 0}));
    expect_results(Op::attention, {q, fewer_keys, fewer_values, mask}, windowed,
                   {expected(run(Op::attention, {q, k, v, mask}, whole))});
    EXPECT_THAT(attempt(Op::attention, {q, fewer_keys, v, dice.floats({66})}, windowed).error,
                testing::HasSubstr("the masks cover 66 tokens, but there are 200 keys"));
  }
}

TEST(Caches, ExtendingChecksItsCounts) {
  const OwnedTensor cache = tensor<float>({2, 1, 2, 1}, {1, 2, 3, 4});
  const OwnedTensor rows = tensor<float>({2, 1, 1, 1}, {5, 6});
  const auto extended = [&](const std::vector<int64_t>& held, int64_t added) {
    return attempt(Op::extend_cache,
                   {cache, rows, integers(held), integers({added}), integers({0, 1, 2})},
                   {{"axis", 2}});
  };
  EXPECT_THAT(values<float>(extended({2, 1}, 1).results[0]),
              testing::ElementsAre(1, 2, 5, 3, 6, 0));
  EXPECT_THAT(extended({3}, 0).error, testing::HasSubstr("out of range"));
  EXPECT_THAT(extended({0}, 2).error, testing::HasSubstr("out of range"));
  EXPECT_THAT(extended({0, 0, 0}, 1).error, testing::HasSubstr("a batch of 2"));
}

}  // namespace
}  // namespace pith::runtime::neural
