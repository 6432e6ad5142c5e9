#include <gmock/gmock.h>

#include <numeric>

#include "tests/runtime_stub/kernels/positions.h"

namespace pith::runtime {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

/// Calls `check` with tensors of many shapes and every element size.
void for_many_tensors(const std::function<void(std::mt19937&, const OwnedTensor&)>& check) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 120 && !testing::Test::HasFailure(); ++trial) {
    const OwnedTensor x =
        draw_tensor(random, std::array{i8, f16, f32, i64}[trial % 4], draw_shape(random));
    SCOPED_TRACE(to_string(x.shape) + name_of(x.element));
    check(random, x);
  }
}

/// `source` maps a position of the result to one of x.
void expect_moved(const Tensor& result, const Shape& shape, const Tensor& x,
                  const std::function<Shape(Shape)>& source) {
  const std::vector<double> input = numbers(x);
  ASSERT_EQ(list(result.shape), list(shape));
  EXPECT_EQ(numbers(result),
            tabulate(shape, [&](const Shape& at) { return input[index_of(source(at), x.shape)]; }));
}

OwnedTensor counting(const Shape& shape) {
  std::vector<int64_t> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return tensor(shape, values);
}

TEST(Movement, Transposes) {
  for_many_tensors([](std::mt19937& random, const OwnedTensor& x) {
    std::vector<int64_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    Shape shape;
    for (const int64_t axis : order) shape.push_back(x.shape[axis]);
    const OwnedTensor y = run(Op::transpose, {x}, {{"permutation", order}}, detect_cpu_features());
    expect_moved(y, shape, x, [&](const Shape& at) {
      Shape source = at;
      for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = at[axis];
      return source;
    });
  });
  EXPECT_THAT(numbers(run(Op::transpose, {counting({2, 3})})), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(Movement, TilesAndExpands) {
  for_many_tensors([](std::mt19937& random, const OwnedTensor& x) {
    Shape repeats, tiled, expanded{2};
    for (const int64_t size : x.shape) {
      repeats.push_back(draw(random, 1, 2));
      tiled.push_back(size * repeats.back());
      expanded.push_back(size == 1 ? 3 : size);
    }
    expect_moved(run(Op::tile, {x, integers(list(repeats))}), tiled, x, std::identity());
    expect_moved(run(Op::expand, {x, integers(list(expanded))}), expanded, x, std::identity());
  });
  EXPECT_THAT(run(Op::expand, {counting({3, 1}), integers({1, 4})}).shape, ElementsAre(3, 4));
}

TEST(Movement, SlicesClampAsOnnxSays) {
  const std::vector<int64_t> bounds = {INT64_MIN, -7, -5, -4, -1, 0, 1, 3, 4, 5, INT64_MAX};
  for (const int64_t size : {0, 1, 4}) {
    for (const int64_t step : std::vector<int64_t>{INT64_MIN, -3, -1, 1, 2, INT64_MAX}) {
      for (const int64_t start : bounds) {
        for (const int64_t end : bounds) {
          const auto clamped = [&](int64_t index, int64_t lowest) {
            return std::min(std::max(index < 0 ? index + size : index, lowest), size - (step < 0));
          };
          std::vector<int64_t> expected;
          const int64_t last = clamped(end, step < 0 ? -1 : 0);
          for (int64_t i = clamped(start, 0); step < 0 ? i > last : i < last;) {
            expected.push_back(i);
            i += std::clamp<int64_t>(step, -9, 9);
          }
          const OwnedTensor y = run(Op::slice, {counting({size}), integers({start}),
                                                integers({end}), absent, integers({step})});
          ASSERT_EQ(values<int64_t>(y), expected) << start << ':' << end << ':' << step;
        }
      }
    }
  }
}

TEST(Movement, ConcatJoinsWhatSliceParts) {
  for_many_tensors([](std::mt19937& random, const OwnedTensor& x) {
    const int64_t axis = draw(random, -std::ssize(x.shape), -1);
    const OwnedTensor cut = integers({draw(random, 0, 3)});
    const OwnedTensor head = run(Op::slice, {x, integers({0}), cut, integers({axis})});
    const OwnedTensor tail = run(Op::slice, {x, cut, integers({INT64_MAX}), integers({axis})});
    expect_moved(run(Op::concat, {head, tail}, {{"axis", axis}}), x.shape, x, std::identity());
  });
}

TEST(Movement, PadsAndCrops) {
  const auto padded = [](PadMode mode, int64_t before, int64_t after) {
    return numbers(
        run(Op::pad, {counting({3}), integers({before, after}), integers({9})}, {{"mode", mode}}));
  };
  EXPECT_THAT(padded(PadMode::constant, 1, -1), ElementsAre(9, 0, 1));
  EXPECT_THAT(padded(PadMode::constant, -5, 4), ElementsAre(9, 9));
  EXPECT_THAT(padded(PadMode::reflect, 5, 2), ElementsAre(1, 0, 1, 2, 1, 0, 1, 2, 1, 0));
  EXPECT_THAT(padded(PadMode::wrap, -1, 3), ElementsAre(1, 2, 1, 2, 1));
  for_many_tensors([](std::mt19937& random, const OwnedTensor& x) {
    std::vector<int64_t> pads(2 * x.rank());
    Shape shape = x.shape;
    for (size_t i = 0; i < pads.size(); ++i) {
      pads[i] = draw(random, x.shape[i % x.rank()] > 2 ? -1 : 0, 1);
      shape[i % x.rank()] += pads[i];
    }
    const OwnedTensor y = run(Op::pad, {x, integers(pads)}, {{"mode", PadMode::edge}});
    expect_moved(y, shape, x, [&](Shape at) {
      for (size_t i = 0; i < at.size(); ++i)
        at[i] = std::clamp<int64_t>(at[i] - pads[i], 0, x.shape[i] - 1);
      return at;
    });
  });
}

TEST(Movement, Gathers) {
  for_many_tensors([](std::mt19937& random, const OwnedTensor& x) {
    const int64_t axis = draw(random, 0, x.rank() - 1);
    const int64_t size = x.shape[axis];
    Shape shape = x.shape;
    shape[axis] = 3;
    const OwnedTensor indices = draw_tensor(random, i32, shape, size - 1);
    const auto* picks = indices.as<int32_t>();
    const OwnedTensor three = integers({picks, picks + 3});
    expect_moved(run(Op::gather, {x, three}, {{"axis", axis}}), shape, x, [&](Shape at) {
      at[axis] = picks[at[axis]] + size;
      return at;
    });
    expect_moved(run(Op::gather_elements, {x, indices}, {{"axis", axis}}), shape, x, [&](Shape at) {
      at[axis] = picks[index_of(at, shape)] + size;
      return at;
    });
  });
  const OwnedTensor tuples = tensor<int64_t>({2, 1}, {1, -2});
  EXPECT_THAT(numbers(run(Op::gather_nd, {counting({2, 2, 2}), tuples}, {{"batch_axes", 1}})),
              ElementsAre(2, 3, 4, 5));
}

TEST(Movement, GathersRowsFromPanels) {
  const OwnedTensor plain = run(Op::cast, {counting({20, 2})}, {{"to", f32}});
  for (const ElementType storage : {f32, f16}) {
    const OwnedTensor panels = tensor({2, 32}, std::vector<float>(64));
    pack_panel(plain.data, 16, 2, panels.as<float>());
    pack_panel(plain.as<float>() + 32, 4, 2, panels.as<float>() + 32);
    OwnedTensor table = run(Op::cast, {panels}, {{"to", storage}});
    const Encoding encoding{.storage = storage};
    table.element = f32;
    table.shape = plain.shape;
    table.encoding = &encoding;
    EXPECT_THAT(numbers(run(Op::gather, {table, integers({-1, 3})})), ElementsAre(38, 39, 6, 7));
    EXPECT_THAT(attempt(Op::gather, {table, integers({0})}, {{"axis", 1}}).error,
                HasSubstr("rows"));
  }
}

TEST(Movement, ScattersInOrder) {
  const std::vector operands = {typed(i8, {3}, {1, 2, 3}), integers({1, -2}),
                                typed(i8, {2}, {100, 50})};
  const auto scattered = [&](Combine combine) {
    return numbers(run(Op::scatter_elements, operands, {{"combine", combine}}));
  };
  EXPECT_THAT(scattered(Combine::replace), ElementsAre(1, 50, 3));
  EXPECT_THAT(scattered(Combine::add), ElementsAre(1, 152 - 256, 3));
  EXPECT_THAT(scattered(Combine::max), ElementsAre(1, 100, 3));
  EXPECT_THAT(numbers(run(Op::scatter_nd, {counting({2, 2}), integers({1}), integers({5, 6})},
                          {{"combine", Combine::mul}})),
              ElementsAre(0, 1, 10, 18));
}

TEST(Movement, ViewsAndSizes) {
  const OwnedTensor x = counting({2, 1, 6});
  EXPECT_THAT(run(Op::reshape, {x, integers({0, -1, 2})}).shape, ElementsAre(2, 3, 2));
  EXPECT_THAT(run(Op::reshape, {counting({3, 0}), integers({0, 5})}, {{"allow_zero", true}}).shape,
              ElementsAre(0, 5));
  EXPECT_THAT(run(Op::squeeze, {x}).shape, ElementsAre(2, 6));
  EXPECT_THAT(run(Op::unsqueeze, {x, integers({-1, 0})}).shape, ElementsAre(1, 2, 1, 6, 1));
  EXPECT_THAT(numbers(run(Op::shape, {x}, {{"start", -2}, {"end", 9}})), ElementsAre(1, 6));
  EXPECT_THAT(numbers(run(Op::iota, {integers({3})})), ElementsAre(0, 1, 2));
  EXPECT_THAT(run(Op::iota, {integers({-3})}).shape, ElementsAre(0));
  const OwnedTensor one = run(Op::append, {counting({0}), counting({2})});
  EXPECT_THAT(numbers(run(Op::append, {one, integers({7, 8})})), ElementsAre(0, 1, 7, 8));
}

TEST(Movement, SizeProgramsAreValidated) {
  const auto step = [](SizeStep name) { return static_cast<int64_t>(name); };
  const int64_t constant = step(SizeStep::constant);
  const int64_t dimension = step(SizeStep::dimension);
  const int64_t divide = step(SizeStep::floor_div);
  const auto outcome = [](const std::vector<int64_t>& program) {
    return attempt(Op::sizes, {counting({7})}, {{"program", program}});
  };
  EXPECT_THAT(numbers(outcome({constant, 5, dimension, 0, 0, constant, -2, divide}).results[0]),
              ElementsAre(5, -4));
  EXPECT_THAT(outcome({constant, 5, constant, 0, divide}).error, HasSubstr("zero"));
  const std::vector<std::vector<int64_t>> malformed = {{constant},
                                                       {99},
                                                       {constant, 1, divide},
                                                       {dimension, 1, 0},
                                                       {dimension, 0, 1},
                                                       std::vector<int64_t>(80, constant)};
  for (const auto& program : malformed) EXPECT_THAT(outcome(program).error, HasSubstr("malformed"));
}

TEST(Movement, RefusesBadOperands) {
  const OwnedTensor x = counting({2, 3});
  const OwnedTensor zero = integers({0});
  const std::vector<std::pair<Outcome, const char*>> cases = {
      {attempt(Op::gather, {x, integers({2})}), "index 2 is outside the range [-2, 1]"},
      {attempt(Op::gather_nd, {x, integers({0, -4})}), "index -4 is outside the range [-3, 2]"},
      {attempt(Op::gather_nd, {x, integers({0, 0, 0})}), "more axes"},
      {attempt(Op::gather_elements, {x, counting({1, 4})}), "reach outside"},
      {attempt(Op::scatter_nd, {x, zero, counting({2})}), "the indices select [3]"},
      {attempt(Op::reshape, {x, integers({4, -1})}), "cannot be reshaped"},
      {attempt(Op::reshape, {x, integers({-2, -3})}), "cannot be reshaped"},
      {attempt(Op::reshape, {x, integers({INT64_MAX, 2, -1})}), "cannot be reshaped"},
      {attempt(Op::reshape, {x, integers({-1, -1})}), "more than one -1"},
      {attempt(Op::squeeze, {x, zero}), "not of size 1"},
      {attempt(Op::slice, {x, zero, zero, zero, zero}), "step"},
      {attempt(Op::slice, {x, integers({0, 0, 0}), integers({1, 1, 1})}), "entry for each"},
      {attempt(Op::pad, {x, integers({-3, 0, 0, 0})}), "[-1,3]"},
      {attempt(Op::pad, {counting({0}), integers({1, 0})}, {{"mode", PadMode::edge}}), "nothing"},
      {attempt(Op::transpose, {x}, {{"permutation", std::vector<int64_t>{1, 1}}}), "twice"},
      {attempt(Op::concat, {x, counting({2, 2})}), "differ"},
      {attempt(Op::append, {x, zero}), "cannot be appended"},
      {attempt(Op::tile, {x, integers({INT64_MAX, 1})}), "overflow"},
      {attempt(Op::bitcast, {x}, {{"to", f32}}), "differ in size"}};
  for (const auto& [outcome, message] : cases) EXPECT_THAT(outcome.error, HasSubstr(message));
}

}  // namespace
}  // namespace pith::runtime
