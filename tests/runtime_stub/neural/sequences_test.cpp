// Softmax, normalization, attention and the recurrent cells.
#include <cmath>

#include "tests/runtime_stub/neural/trial.h"

namespace pith::runtime::neural {
namespace {

using Row = std::vector<double>;

Row softmax(Row row) {
  double largest = -INFINITY;
  for (const double value : row) largest = std::max(largest, value);
  double sum = 0;
  for (double& value : row) sum += value = std::exp(value - largest);
  for (double& value : row) value /= sum;
  return row;
}

TEST(Softmax, AgreesAlongAnyAxis) {
  Dice dice;
  for (const int64_t length : {1, 2, 16, 37, 300}) {
    for (const int64_t inner : {1, 3, 35}) {
      const OwnedTensor x = dice.floats({2, length, inner});
      for (int64_t i = 0; i < x.count(); ++i) x.as<float>()[i] = x.as<float>()[i] * 20 + 1000;
      Expected y{x.shape, Row(x.count())};
      Expected logarithms = y;
      for (int64_t line = 0; line < 2 * inner; ++line) {
        const auto index = [&](int64_t i) {
          return (line / inner * length + i) * inner + line % inner;
        };
        Row row;
        for (int64_t i = 0; i < length; ++i) row.push_back(at(x, index(i)));
        row = softmax(row);
        for (int64_t i = 0; i < length; ++i) {
          y.values[index(i)] = row[i];
          logarithms.values[index(i)] = std::log(row[i]);
        }
      }
      expect_results(Op::softmax, {x}, {{"axis", -2}}, {y}, 3e-7);
      expect_results(Op::log_softmax, {x}, {{"axis", 1}}, {logarithms}, 3e-7);
    }
  }
}

TEST(Softmax, FollowsItsFormulaOnNonFiniteValues) {
  const OwnedTensor x =
      tensor<float>({4, 2}, {-INFINITY, 3, NAN, 1, -INFINITY, -INFINITY, 0, -200});
  expect_results(Op::softmax, {x}, {{"axis", 1}}, {{{4, 2}, {0, 1, NAN, NAN, NAN, NAN, 1, 0}}}, 0);
  expect_results(Op::log_softmax, {x}, {{"axis", 1}},
                 {{{4, 2}, {-INFINITY, 0, NAN, NAN, NAN, NAN, 0, -200}}}, 0);
}

TEST(Softmax, KeepsSubnormals) {
  expect_results(Op::softmax, {tensor<float>({2}, {0, -95})}, {},
                 {{{2}, {1, std::exp(-95.0)}, {1, std::exp(-95.0)}}}, 1e-3);
}

TEST(Normalization, GivesZerosForEqualElements) {
  Dice dice;
  for (int64_t length = 3; length < 40; ++length) {
    const auto value = static_cast<float>(1000 * at(dice.floats({1}), 0));
    expect_results(Op::layer_norm, {tensor({length}, std::vector(length, value))},
                   {{"epsilon", 1e-12F}}, {{{length}, Row(length)}}, 0);
  }
}

TEST(Normalization, AgreesFarFromZero) {
  Dice dice;
  for (const int64_t half : {1, 8, 19, 1100}) {
    for (const bool centred : {false, true}) {
      const int64_t length = 2 * half;
      const OwnedTensor x = dice.floats({3, 2, half});
      for (int64_t i = 0; i < x.count(); ++i) x.as<float>()[i] += 30;
      const OwnedTensor scale = dice.floats_or_absent({2, half});
      const OwnedTensor bias = centred ? dice.floats_or_absent({length}) : absent;
      Expected y{x.shape};
      for (int64_t first = 0; first < x.count(); first += length) {
        const auto size = static_cast<double>(length);
        double mean = 0;
        double variance = 0.25;
        for (int64_t i = 0; centred && i < length; ++i) mean += at(x, first + i) / size;
        for (int64_t i = 0; i < length; ++i)
          variance += std::pow(at(x, first + i) - mean, 2) / size;
        for (int64_t i = 0; i < length; ++i) {
          const double factor = scale.data != nullptr ? at(scale, i) : 1;
          y.values.push_back((at(x, first + i) - mean) / std::sqrt(variance) * factor +
                             at(bias, i));
        }
      }
      const Attributes attributes{{"axis", 1}, {"epsilon", 0.25F}};
      if (centred) expect_results(Op::layer_norm, {x, scale, bias}, attributes, {y});
      if (!centred) expect_results(Op::rms_norm, {x, scale}, attributes, {y});
    }
  }
}

/// Random [batch, heads, length, width], in either layout.
struct Heads {
  Heads(Dice& dice, int64_t heads, int64_t length, int64_t width)
      : by_token(dice.flip()),
        tensor(dice.floats({2, by_token ? length : heads, by_token ? heads : length, width})) {}

  int64_t row(int64_t batch, int64_t head, int64_t token) const {
    const Shape& shape = tensor.shape;
    return ((batch * shape[1] + (by_token ? token : head)) * shape[2] + (by_token ? head : token)) *
           shape[3];
  }

  bool by_token;
  OwnedTensor tensor;
};

/// What a mask adds to the score at this place.
double mask_term(const Tensor& mask, const Shape& place) {
  if (mask.element == ElementType::none) return 0;
  int64_t index = 0;
  for (size_t axis = 0; axis < mask.rank(); ++axis) {
    index = index * mask.shape[axis] + place[4 - mask.rank() + axis] % mask.shape[axis];
  }
  if (mask.element == ElementType::f32) return at(mask, index);
  return mask.as<uint8_t>()[index] != 0 ? 0 : -INFINITY;
}

OwnedTensor random_mask(Dice& dice, const Shape& scores) {
  Shape shape(scores.range(dice.between(0, 3), 4));
  for (int64_t& size : shape) size = dice.between(0, 2) == 0 ? 1 : size;
  if (dice.flip()) return dice.floats_or_absent(shape);
  std::vector<uint8_t> seen(element_count(shape));
  for (uint8_t& flag : seen) flag = dice.between(0, 2) > 0 ? 1 : 0;
  return tensor(shape, seen, ElementType::boolean);
}

void check_attention(Dice& dice, int64_t queries, int64_t keys, int64_t width) {
  const int64_t key_heads = dice.between(1, 2);
  const int64_t sharing = dice.pick({1, 3});
  const int64_t heads = key_heads * sharing;
  const int64_t value_width = dice.pick({5, 16, keys < 9 ? 100 : 1});
  const Heads q(dice, heads, queries, width);
  const Heads k(dice, key_heads, keys, width);
  const Heads v(dice, key_heads, keys, value_width);
  const Heads result(dice, heads, queries, value_width);
  const OwnedTensor mask = random_mask(dice, {2, heads, queries, keys});
  const bool causal = dice.flip();
  const bool zero_masked_rows = dice.flip();
  const float softcap = dice.flip() ? 1.5F : 0;

  Expected y{result.tensor.shape, Row(result.tensor.count())};
  for (int64_t index = 0; index < 2 * heads * queries; ++index) {
    const int64_t batch = index / queries / heads;
    const int64_t head = index / queries % heads;
    const int64_t token = index % queries;
    const float* query = q.tensor.as<float>() + q.row(batch, head, token);
    Row scores(keys, -INFINITY);
    for (int64_t key = 0; key < (causal ? token + 1 + keys - queries : keys); ++key) {
      const float* row = k.tensor.as<float>() + k.row(batch, head / sharing, key);
      double score = 0;
      for (int64_t i = 0; i < width; ++i) score += 0.75 * query[i] * row[i];
      if (softcap != 0) score = softcap * std::tanh(score / softcap);
      scores[key] = score + mask_term(mask, {batch, head, token, key});
    }
    if (zero_masked_rows && scores == Row(keys, -INFINITY)) continue;
    scores = softmax(scores);
    double* sums = &y.values[result.row(batch, head, token)];
    for (int64_t key = 0; key < keys; ++key) {
      const float* row = v.tensor.as<float>() + v.row(batch, head / sharing, key);
      for (int64_t i = 0; i < value_width; ++i) sums[i] += scores[key] * row[i];
    }
  }
  expect_results(Op::attention, {q.tensor, k.tensor, v.tensor, mask},
                 {{"scale", 0.75F},
                  {"softcap", softcap},
                  {"causal", causal},
                  {"zero_masked_rows", zero_masked_rows},
                  {"q_by_token", q.by_token},
                  {"k_by_token", k.by_token},
                  {"v_by_token", v.by_token},
                  {"result_by_token", result.by_token}},
                 {y});
}

TEST(Attention, ClearedWeightsStillBringOutANanAmongTheValues) {
  Dice dice;
  const OwnedTensor v = tensor<float>({1, 1, 2, 2}, {-1, 2, -3, NAN});
  const Attributes attributes{{"scale", 1.0F}, {"zero_nan_weights", true}};
  for (const int64_t queries : {1, 8}) {
    const OwnedTensor q = dice.floats({1, 1, queries, 3});
    Expected y{{1, 1, queries, 2}};
    for (int64_t query = 0; query < queries; ++query) y.values.insert(y.values.end(), {0, NAN});
    for (const float term : {-INFINITY, NAN}) {
      expect_results(Op::attention, {q, dice.floats({1, 1, 2, 3}), v, tensor<float>({1}, {term})},
                     attributes, {y}, 0);
    }
    expect_results(Op::attention, {q, dice.floats({1, 1, 0, 3}), dice.floats({1, 1, 0, 2})},
                   attributes, {{y.shape, Row(2 * queries)}}, 0);
  }
}

TEST(Attention, AgreesWithEveryOption) {
  Dice dice;
  for (int trial = 0; trial < 100; ++trial) {
    check_attention(dice, dice.pick({1, 2, 7, 27}), dice.pick({0, 1, 5, 33}),
                    dice.pick({0, 3, 20}));
  }
  for (const int64_t queries : {1, 1, 2, 9, 60}) check_attention(dice, queries, 280, 8);
  for (const int64_t queries : {64, 65, 140})
    check_attention(dice, queries, dice.pick({97, 150}), 4);
}

TEST(Rotary, TurnsPairs) {
  Dice dice;
  for (const int64_t width : {2, 38}) {
    for (const bool interleaved : {false, true}) {
      const OwnedTensor x = dice.floats({2, 3, 4, width});
      const OwnedTensor cos = dice.floats({3, 1, width});
      const OwnedTensor sin = dice.floats({2, 1, 4, width});
      Expected y{x.shape};
      for (int64_t i = 0; i < x.count(); ++i) {
        const Shape place = unravel(i, x.shape);
        const int64_t gap = interleaved ? 1 : width / 2;
        const double turned = place[3] / gap % 2 == 0 ? -at(x, i + gap) : at(x, i - gap);
        y.values.push_back(at(x, i) * at(cos, place[1] * width + place[3]) +
                           turned * at(sin, (place[0] * 4 + place[2]) * width + place[3]));
      }
      expect_results(Op::rotary, {x, cos, sin}, {{"interleaved", interleaved}}, {y});
    }
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// The product with all gates' weights, plus the bias from `offset` on.
Row affine(const Tensor& weights, const Row& x, const Tensor& bias, int64_t offset) {
  Row y;
  for (int64_t row = 0; row < weights.shape[0]; ++row) {
    double& sum = y.emplace_back(at(bias, offset + row));
    for (size_t k = 0; k < x.size(); ++k) sum += at(weights, row * std::ssize(x) + k) * x[k];
  }
  return y;
}

Row row_of(const Tensor& tensor, int64_t row, int64_t width) {
  Row result;
  for (int64_t i = 0; i < width; ++i) result.push_back(at(tensor, row * width + i));
  return result;
}

void step_lstm(const Row& a, const Row& b, Row& hidden, Row& cell) {
  const size_t width = hidden.size();
  for (size_t i = 0; i < width; ++i) {
    const auto gate = [&](size_t index) { return a[index * width + i] + b[index * width + i]; };
    cell[i] = sigmoid(gate(2)) * cell[i] + sigmoid(gate(0)) * std::tanh(gate(3));
    hidden[i] = sigmoid(gate(1)) * std::tanh(cell[i]);
  }
}

void step_gru(const Row& a, const std::function<Row(const Row&)>& recur, bool linear, Row& hidden) {
  const size_t width = hidden.size();
  const Row b = recur(hidden);
  const auto gate = [&](size_t index) { return sigmoid(a[index] + b[index]); };
  Row reset = hidden;
  for (size_t i = 0; i < width; ++i) reset[i] *= gate(width + i);
  const Row c = recur(reset);
  for (size_t i = 0; i < width; ++i) {
    const double carried = linear ? gate(width + i) * b[2 * width + i] : c[2 * width + i];
    hidden[i] = (1 - gate(i)) * std::tanh(a[2 * width + i] + carried) + gate(i) * hidden[i];
  }
}

void check_cell(Dice& dice, Op op, int64_t steps, int64_t batch, int64_t width) {
  const int64_t gates = (op == Op::lstm ? 4 : 3) * width;
  const int64_t depth = dice.pick({0, 7, 18});
  const OwnedTensor x = dice.floats({steps, batch, depth});
  const Weights weights = dice.weights({gates, depth});
  const Weights recurrence = dice.weights({gates, width});
  const OwnedTensor bias = dice.floats_or_absent({2 * gates});
  const OwnedTensor first_hidden = dice.floats_or_absent({batch, width});
  const OwnedTensor first_cell = dice.floats_or_absent({batch, width});
  const bool reverse = dice.flip();
  const bool linear = dice.flip();

  Expected y{{steps, batch, width}, Row(steps * batch * width)};
  Expected last_hidden{{batch, width}};
  Expected last_cell{{batch, width}};
  const auto recur = [&](const Row& state) { return affine(recurrence.plain, state, bias, gates); };
  for (int64_t item = 0; item < batch; ++item) {
    Row hidden = row_of(first_hidden, item, width);
    Row cell = row_of(first_cell, item, width);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t row = (reverse ? steps - 1 - step : step) * batch + item;
      const Row inputs = affine(weights.plain, row_of(x, row, depth), bias, 0);
      if (op == Op::lstm) step_lstm(inputs, recur(hidden), hidden, cell);
      if (op == Op::gru) step_gru(inputs, recur, linear, hidden);
      std::ranges::copy(hidden, y.values.begin() + row * width);
    }
    last_hidden.values.insert(last_hidden.values.end(), hidden.begin(), hidden.end());
    last_cell.values.insert(last_cell.values.end(), cell.begin(), cell.end());
  }
  if (op == Op::lstm) {
    expect_results(op, {x, weights.operand, recurrence.operand, bias, first_hidden, first_cell},
                   {{"reverse", reverse}}, {y, last_hidden, last_cell});
  } else {
    expect_results(op, {x, weights.operand, recurrence.operand, bias, first_hidden},
                   {{"reverse", reverse}, {"linear_before_reset", linear}}, {y, last_hidden});
  }
}

TEST(RecurrentCells, AgreeInBothDirections) {
  Dice dice;
  for (const Op op : {Op::lstm, Op::gru}) {
    for (int trial = 0; trial < 30; ++trial) {
      check_cell(dice, op, dice.between(0, 4), dice.pick({1, 2, 7}), dice.pick({1, 16, 21}));
    }
    for (int trial = 0; trial < 4; ++trial) check_cell(dice, op, 45, 5, 3);
  }
}

TEST(Sequences, RefuseOperandsThatDoNotFit) {
  expect_refusal(Op::softmax, {{2, 3}}, {{"axis", 2}}, "no axis 2");
  expect_refusal(Op::layer_norm, {{2, 3}, {3}, {2}}, {{"axis", 1}}, "differ: 3 and 2");
  const Shape head = {1, 2, 5, 4};
  expect_refusal(Op::attention, {{1, 3, 5, 4}, head, head}, {},
                 "3 heads of queries cannot share 2");
  expect_refusal(Op::attention, {head, {1, 0, 5, 4}, {1, 0, 5, 4}}, {}, "cannot share 0");
  expect_refusal(Op::attention, {{1, 2, 5, 3}, head, head}, {}, "the widths");
  expect_refusal(Op::attention, {head, head, {1, 2, 6, 4}}, {}, "the lengths");
  expect_refusal(Op::attention, {head, head, head, {5, 4}}, {}, "do not broadcast");
  expect_refusal(Op::rotary, {{2, 3}, {3}, {3}}, {}, "no pairs");
  expect_refusal(Op::rotary, {{2, 4}, {4}, {1}}, {}, "the widths");
  expect_refusal(Op::rotary, {{3, 4}, {2, 4}, {4}}, {}, "do not broadcast");
  expect_refusal(Op::lstm, {{1, 1, 5}, {6, 5}, {6, 2}}, {}, "do not make 4 gates");
  expect_refusal(Op::gru, {{1, 1, 5}, {6, 5}, {6, 2}, {6}}, {}, "the bias's length");
  expect_refusal(Op::gru, {{1, 1, 5}, {6, 5}, {6, 2}, {12}, {2, 2}}, {}, "the batches");
}

}  // namespace
}  // namespace pith::runtime::neural
