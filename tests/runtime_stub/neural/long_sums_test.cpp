// Sums of very many like terms, on which a single float32 total would drift by 0.1% or more.
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using List = std::vector<int64_t>;

constexpr float term = 0.7F;
constexpr int64_t many = 300'000;
constexpr double tolerance = 3e-5;

OwnedTensor filled(const Shape& shape, float value = term) {
  return tensor(shape, std::vector<float>(element_count(shape), value));
}

Expected all(const Shape& shape, double value) {
  return {shape, std::vector<double>(element_count(shape), value)};
}

TEST(LongSums, OfAPool) {
  expect_results(Op::average_pool, {filled({1, 500, 605, 1})}, {{"window", List{500, 600}}},
                 {all({1, 1, 6, 1}, term)}, tolerance);
}

TEST(LongSums, OfProducts) {
  for (const int64_t rows : {1, 5}) {
    const OwnedTensor x = filled({rows, many});
    const Expected y = all({rows, 2}, double{term} * many);
    expect_results(Op::matmul, {x, filled({many, 2}, 1)}, {}, {y}, tolerance);
    expect_results(Op::dense, {x, filled({2, many}, 1)}, {}, {y}, tolerance);
  }
}

TEST(LongSums, OfConvolutions) {
  struct Channels {
    int64_t groups;
    int64_t inputs;
    int64_t outputs;
  };
  for (const auto [groups, inputs, outputs] : {Channels{2, 1, 2}, {2, 2, 4}, {1, 8, 1}}) {
    const int64_t taps = many / inputs;
    expect_results(Op::conv,
                   {filled({1, taps + 1, groups * inputs}), filled({outputs, taps, inputs}, 1)},
                   {{"groups", groups}}, {all({1, 2, outputs}, double{term} * many)}, tolerance);
  }
}

TEST(LongSums, OfAttention) {
  for (const int64_t queries : {1, 6}) {
    expect_results(Op::attention,
                   {filled({1, 1, queries, 1}), filled({1, 1, many, 1}), filled({1, 1, many, 1})},
                   {{"scale", 1.0F}}, {all({1, 1, queries, 1}, term)}, tolerance);
  }
}

TEST(LongSums, ThatRun) {
  Expected y{{many}};
  for (int64_t count = 1; count <= many; ++count) y.values.push_back(double{term} * count);
  expect_results(Op::accumulate, {filled({many}), integers({0})}, {{"combine", Combine::add}}, {y},
                 1e-7);
}

TEST(LongSums, OfScatteredUpdates) {
  expect_results(Op::scatter_elements, {filled({2}, 1), integers(List(many, 1)), filled({many})},
                 {{"combine", Combine::add}}, {{{2}, {1, 1 + double{term} * many}}}, 1e-7);
}

TEST(LongSums, OfSamples) {
  expect_results(Op::resize, {filled({many}), integers({1})},
                 {{"interpolation", Interpolation::linear}, {"antialias", true}}, {all({1}, term)},
                 1e-6);
  expect_results(Op::roi_align,
                 {filled({1, 500, 600, 1}), tensor<float>({1, 4}, {0, 0, 600, 500}), integers({0})},
                 {{"height", 1}, {"width", 1}, {"scale", 1.0F}}, {all({1, 1, 1, 1}, term)}, 1e-6);
}

}  // namespace
}  // namespace pith::runtime::neural
