#include <gmock/gmock.h>

#include <cmath>

#include "tests/runtime_stub/kernels/positions.h"

namespace pith::runtime {
namespace {

using enum ElementType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;

TEST(Reduction, ReducesAnySetOfAxes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const OwnedTensor x =
        draw_tensor(random, std::array{f32, i32, f64, i64}[trial % 4], draw_shape(random));
    std::vector<int64_t> axes;
    Shape shape = x.shape;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (random() % 2 == 0) continue;
      axes.push_back(axis - std::ssize(shape));
      shape[axis] = 1;
    }
    std::vector<double> sums(element_count(shape), 0);
    std::vector<double> largest(sums.size(), -INFINITY);
    int64_t next = 0;
    for (const double value : numbers(x)) {
      const int64_t index = index_of(position_of(next++, x.shape), shape);
      sums[index] += value;
      largest[index] = std::max(largest[index], value);
    }
    const OwnedTensor sum =
        run(Op::reduce_sum, {x, integers(axes)}, {{"keep_axes", true}}, detect_cpu_features());
    ASSERT_EQ(list(sum.shape), list(shape));
    ASSERT_EQ(numbers(sum), sums) << to_string(x.shape);
    ASSERT_EQ(numbers(run(Op::reduce_max, {x, integers(axes)})), largest) << to_string(x.shape);
  }
}

TEST(Reduction, OfNothingIsTheIdentity) {
  const auto reduced = [](Op op, ElementType element) {
    return numbers(run(op, {typed(element, {1, 0}, {}), integers({1})})).at(0);
  };
  EXPECT_EQ(reduced(Op::reduce_sum, f32), 0);
  EXPECT_EQ(reduced(Op::reduce_prod, i32), 1);
  EXPECT_EQ(reduced(Op::reduce_max, f16), -INFINITY);
  EXPECT_EQ(reduced(Op::reduce_max, i8), -128);
  EXPECT_EQ(reduced(Op::reduce_min, u16), 65535);
  EXPECT_EQ(reduced(Op::reduce_min, boolean), 1);
  EXPECT_EQ(reduced(Op::reduce_max, boolean), 0);
  EXPECT_THAT(reduced(Op::reduce_mean, f32), IsNan());
}

TEST(Reduction, LongSumsStayAccurate) {
  const OwnedTensor x = run(Op::expand, {typed(f32, {}, {0.1}), integers({1 << 20, 2})});
  const auto tenth = DoubleNear(0.1, 1e-6);
  EXPECT_THAT(numbers(run(Op::reduce_mean, {x})), ElementsAre(tenth));
  EXPECT_THAT(numbers(run(Op::reduce_mean, {x, integers({0})})), ElementsAre(tenth, tenth));
  EXPECT_THAT(numbers(run(Op::reduce_mean, {typed(i8, {2}, {-100, -101})})), ElementsAre(-100));
}

TEST(Reduction, AFewEqualElementsAreTheirOwnMean) {
  for (int64_t count = 1; count < 16; ++count) {
    for (const float value : {0.1F, 0.7F, 3.3F}) {
      const OwnedTensor x = tensor({count}, std::vector(count, value));
      EXPECT_THAT(values<float>(run(Op::reduce_mean, {x})), ElementsAre(value));
    }
  }
}

TEST(Reduction, Accumulates) {
  const std::vector operands = {typed(i32, {3, 2}, {1, 2, 3, 4, 5, 6}), integers({-2})};
  EXPECT_THAT(numbers(run(Op::accumulate, operands, {{"combine", Combine::add}})),
              ElementsAre(1, 2, 4, 6, 9, 12));
  EXPECT_THAT(numbers(run(Op::accumulate, operands,
                          {{"combine", Combine::mul}, {"exclusive", true}, {"reverse", true}})),
              ElementsAre(15, 24, 5, 6, 1, 1));
}

TEST(Search, FindsTheFirstOrLastExtreme) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const OwnedTensor x = draw_tensor(random, trial % 3 == 0 ? i8 : f32, draw_shape(random), 90);
    const int64_t axis = draw(random, 0, x.rank() - 1);
    const double sign = random() % 3 == 0 ? -1 : 1;
    const bool last = random() % 3 == 0;
    const OwnedTensor found =
        run(sign < 0 ? Op::arg_min : Op::arg_max, {x},
            {{"axis", axis}, {"keep_axes", true}, {"last", last}}, detect_cpu_features());
    const std::vector<double> input = numbers(x);
    ASSERT_EQ(numbers(found), tabulate(found.shape, [&](Shape at) {
                double best = -INFINITY;
                int64_t index = 0;
                for (; at[axis] < x.shape[axis]; ++at[axis]) {
                  const double value = sign * input[index_of(at, x.shape)];
                  if (value > best || (last && value == best)) index = at[axis];
                  best = std::max(best, value);
                }
                return index;
              }));
  }
}

TEST(Search, TreatsNanAsNumpyDoes) {
  std::vector<double> row(100, 1);
  row[7] = row[50] = NAN;
  row[3] = 2;
  const OwnedTensor x = typed(f32, {100}, row);
  for (const Op op : {Op::reduce_min, Op::reduce_max})
    EXPECT_THAT(numbers(run(op, {x})), ElementsAre(IsNan()));
  for (const Op op : {Op::arg_min, Op::arg_max}) EXPECT_THAT(numbers(run(op, {x})), ElementsAre(7));
  EXPECT_THAT(numbers(attempt(Op::top_k, {x, integers({4})}).results[1]), ElementsAre(7, 50, 3, 0));
}

TEST(Search, TopKAlongAnOuterAxis) {
  const OwnedTensor x = typed(i16, {3, 2}, {5, -1, 2, -1, 2, -7});
  const Outcome top = attempt(Op::top_k, {x, integers({2})}, {{"smallest", true}});
  EXPECT_THAT(numbers(top.results[0]), ElementsAre(2, -7, 2, -1));
  EXPECT_THAT(numbers(top.results[1]), ElementsAre(1, 2, 2, 0));
  EXPECT_THAT(attempt(Op::top_k, {x, integers({4})}).error, HasSubstr("k is 4"));
  EXPECT_THAT(attempt(Op::arg_max, {integers({})}).error, HasSubstr("empty axis"));
}

TEST(Search, TopKOfManyRowsAndColumns) {
  constexpr int64_t rows = 700;
  for (const int64_t columns : {1, 3, 37}) {
    // Each column repeats after 100 rows, and has its largest where row + column is 99.
    std::vector<double> values;
    for (int64_t i = 0; i < rows * columns; ++i)
      values.push_back((i / columns + i % columns) % 100);
    const Outcome top = attempt(Op::top_k, {typed(f32, {rows, columns}, values), integers({8})});
    const auto indices = numbers(top.results[1]);
    for (int64_t i = 0; i < 8 * columns; ++i) {
      const int64_t place = i / columns;
      EXPECT_EQ(indices[i], (place < 7 ? 99 + 100 * place : 98) - i % columns);
    }
  }
}

TEST(Search, NonZeroAndUnique) {
  EXPECT_THAT(numbers(run(Op::non_zero, {typed(f32, {2, 2}, {-0.0, NAN, 3, 0})})),
              ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(run(Op::non_zero, {integers({})}).shape, ElementsAre(1, 0));
  const OwnedTensor x = typed(f32, {2, 3}, {1, 1, 1, 5, -2, 5});
  const Outcome sorted = attempt(Op::unique, {x}, {{"axis", 1}, {"sorted", true}});
  EXPECT_THAT(numbers(sorted.results[0]), ElementsAre(1, 1, -2, 5));
  EXPECT_THAT(numbers(sorted.results[1]), ElementsAre(1, 0));
  EXPECT_THAT(numbers(sorted.results[2]), ElementsAre(1, 0, 1));
  EXPECT_THAT(numbers(sorted.results[3]), ElementsAre(1, 2));
  EXPECT_THAT(numbers(run(Op::unique, {x}, {{"axis", 1}})), ElementsAre(1, 1, 5, -2));
}

}  // namespace
}  // namespace pith::runtime
