// What the optimizer promises about the module that it is given.
#include <gtest/gtest.h>

#include "optimizer/errors/error.h"
#include "optimizer/ir/text.h"
#include "optimizer/optimize.h"
#include "optimizer/rewrite/driver.h"
#include "optimizer/rewrite/rewriter.h"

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

TEST(Driver, ARuleThatNeverRestsIsGivenUp) {
  const Rule triple = rule("triple", "", {Op::neg}, [](Node& node, Rewriter& rewriter) {
    Value* value = &node.input(0);
    for (int i = 0; i < 2; ++i) value = &rewriter.emit(Op::abs, {value});
    rewriter.replace(node, rewriter.emit(Op::neg, {value}));
    return true;
  });
  const auto module = parse("graph(%x: f32[2]) {\n  %y = neg(%x)\n  yield %y\n}");
  const OptimizeOptions options;
  Driver driver(*module, options);
  EXPECT_FALSE(driver.run(std::array{&triple}));
  EXPECT_LT(module->node_count(), 10'000U);
  EXPECT_TRUE(driver.run({}));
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
