// What the optimizer promises about the module that it is given.
#include <gtest/gtest.h>

#include "optimizer/errors/error.h"
#include "optimizer/ir/text.h"
#include "optimizer/optimize.h"

namespace pith {
namespace {

constexpr std::string_view three_equal_constants = R"(graph(%x: f32[20]) {
  %a = add(%x, f32[20] 2)
  %b = pow(%a, f32[20] 2)
  %c = sub(%b, f32[20] 2)
  yield %c
})";

TEST(PassCounts, AHitIsAChange) {
  const auto module = parse(three_equal_constants);
  EXPECT_EQ(optimize(*module, {.math = Math::exact}), (RuleHits{{"dedupe-initializers", 2}}));
  EXPECT_EQ(optimize(*module, {.math = Math::exact}), RuleHits());
}

TEST(PassRegistry, ARuleIsDisabledByItsExactName) {
  const auto module = parse(three_equal_constants);
  EXPECT_THROW(optimize(*module, {.disabled = {"dedupe-initialisers"}}), Error);
  EXPECT_FALSE(
      optimize(*module, {.disabled = {"dedupe-initializers"}}).contains("dedupe-initializers"));
}

TEST(CanonicalizeCopy, TheSourceStaysAsItWasAndSharesItsWeights) {
  const auto source = parse(three_equal_constants);
  const std::string before = print(*source, {.brief = false});
  const auto copy = source->clone();
  EXPECT_EQ(copy->constants()[0]->constant()->data(), source->constants()[0]->constant()->data());
  EXPECT_FALSE(optimize(*copy).empty());
  EXPECT_THROW(optimize(*source, {.lowered = {"Relu"}}), Error);
  EXPECT_EQ(print(*source, {.brief = false}), before);
}

}  // namespace
}  // namespace pith
