#include "runtime_stub/model/size_set.h"

#include <gtest/gtest.h>

#include <random>

#include "runtime_stub/base/size.h"

namespace pith::runtime {
namespace {

using Program = std::vector<int64_t>;
using enum SizeStep;

Program number(int64_t value) { return {static_cast<int64_t>(constant), value}; }
const Program unknown = {static_cast<int64_t>(dimension), 0, 0};

Program of(SizeStep step, std::initializer_list<Program> operands) {
  Program program;
  for (const Program& each : operands) program.insert(program.end(), each.begin(), each.end());
  program.push_back(static_cast<int64_t>(step));
  return program;
}

bool restrict(SizeSet& sizes, const Program& program) {
  return sizes.restrict_to(program, [](size_t, size_t) { return std::optional<int64_t>(); });
}

bool is_met(const Program& program, int64_t size) {
  Sizes values;
  run_size_program(program, [&](size_t, size_t) { return std::optional<Size>(size); }, values);
  return values[0] != 0;
}

Program random_value(std::mt19937& dice, int depth) {
  const auto small = [&](int most) { return static_cast<int64_t>(dice() % most); };
  if (depth == 0) return small(3) == 0 ? number(small(60)) : unknown;
  const Program a = random_value(dice, depth - 1);
  const Program b = random_value(dice, small(depth));
  switch (small(7)) {
    case 6: return of(mul, {a, depth < 3 ? b : number(2)});
    case 0: return of(mul, {a, number(small(9) - 3)});
    case 1:
    case 2: return of(SizeStep::floor_div, {a, number(small(6) + 1)});
    case 3: return of(SizeStep::select, {of(SizeStep::less, {a, b}), b, unknown});
    default:
      return of(std::array{add, add, SizeStep::min, SizeStep::max, SizeStep::broadcast}[small(5)],
                {a, b});
  }
}

TEST(SizeSet, HasJustTheSizesThatMeetRandomConstraints) {
  constexpr int64_t most = 400;
  std::mt19937 dice(1);
  int mixed = 0;
  for (int trial = 0; trial < 600; ++trial) {
    SizeSet sizes(1, most);
    std::vector<Program> programs;
    for (const SizeStep test :
         {SizeStep::less, trial % 2 == 0 ? SizeStep::equal : SizeStep::less}) {
      programs.push_back(of(test, {random_value(dice, 3), random_value(dice, 2)}));
      ASSERT_TRUE(restrict(sizes, programs.back()));
    }
    int64_t members = 0;
    std::optional<int64_t> last;
    for (int64_t size = 1; size <= most; ++size) {
      const bool works = is_met(programs[0], size) && is_met(programs[1], size);
      members += works ? 1 : 0;
      if (works) last = size;
      ASSERT_EQ(sizes.at_least(size) == size, works) << trial << " at " << size;
      ASSERT_EQ(sizes.at_most(size), last);
      ASSERT_EQ(sizes.count(1, size), members);
    }
    mixed += members > 0 && members < most ? 1 : 0;
  }
  EXPECT_GT(mixed, 50);
}

TEST(SizeSet, FindsAUnitAndBoundsOfAnySize) {
  SizeSet sizes(1, limits::tensor_bytes);
  const Program rounded = of(mul, {of(SizeStep::floor_div, {unknown, number(1280)}), number(1280)});
  ASSERT_TRUE(restrict(sizes, of(SizeStep::equal, {rounded, unknown})));
  ASSERT_TRUE(restrict(sizes, of(SizeStep::less, {number(1'000'000), unknown})));
  ASSERT_TRUE(restrict(sizes, of(SizeStep::less, {unknown, number(3'000'000'000)})));
  EXPECT_EQ(sizes.unit(), 1280);
  EXPECT_EQ(sizes.at_least(1), 782 * 1280);
  EXPECT_EQ(sizes.at_most(limits::tensor_bytes), 3'000'000'000 - 1280);
}

TEST(SizeSet, SolvesForTheSideOfASquare) {
  SizeSet sizes(1, limits::tensor_bytes);
  const Program side = of(SizeStep::floor_div, {unknown, number(16)});
  ASSERT_TRUE(restrict(sizes, of(SizeStep::equal, {of(mul, {side, side}), number(14 * 14)})));
  EXPECT_EQ(sizes.at_least(1), 224);
  EXPECT_EQ(sizes.at_most(limits::tensor_bytes), 239);
}

TEST(SizeSet, DeclinesWhatIsMalformed) {
  SizeSet sizes(1, 100);
  EXPECT_FALSE(restrict(sizes, of(SizeStep::floor_div, {unknown, number(0)})));
  EXPECT_FALSE(restrict(sizes, of(mul, {unknown, number(INT64_MAX)})));
  EXPECT_FALSE(restrict(sizes, of(add, {unknown})));
  EXPECT_EQ(sizes.count(1, 1000), 100);
}

}  // namespace
}  // namespace pith::runtime
