#include "tests/runtime_stub/neural/trial.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "schema/number.h"

namespace pith::runtime::neural {
namespace {

using enum ElementType;

/// Hands out single grains, last first, to workers in turn. Its scratch memory starts as NaN.
class ScatteredContext final : public KernelContext {
 public:
  explicit ScatteredContext(CpuFeatures cpu) : KernelContext(cpu) {}

  size_t workers() const override { return 3; }
  void parallel_for(int64_t count, int64_t grain, Task task) override {
    for (int64_t chunk = (count + grain - 1) / grain; chunk-- > 0;) {
      task(chunk * grain, std::min((chunk + 1) * grain, count), chunk % workers());
    }
  }
  Status allocate(Tensor&, const Shape&) override { return Status::out_of_memory(); }
  Status extend(Tensor&, const Shape&, const Tensor&) override { return Status::out_of_memory(); }
  NodeState& node_state() override { return state_; }

 private:
  void* scratch_bytes(size_t bytes) override {
    const auto count = static_cast<int64_t>(bytes);
    return scratch_.emplace_back(tensor({count}, std::vector<uint8_t>(bytes, 0xff))).data;
  }

  NodeState state_;
  std::vector<OwnedTensor> scratch_;
};

void run_scattered(Op op, const std::vector<OwnedTensor>& operands, const Attributes& attributes,
                   std::vector<OwnedTensor>& results, CpuFeatures cpu, bool with_variants) {
  std::vector<const Tensor*> inputs;
  inputs.reserve(operands.size());
  for (const Tensor& operand : operands) {
    inputs.push_back(operand.element != none ? &operand : nullptr);
  }
  std::vector<Tensor*> outputs;
  size_t bytes = 0;
  for (Tensor& result : results) {
    std::memset(result.data, 0x7f, result.bytes());
    outputs.push_back(&result);
    bytes += result.bytes();
  }
  if (bytes == 0) return;
  ScatteredContext context(cpu);
  const auto* variant = with_variants ? choose_variant(op, {attributes, inputs}) : nullptr;
  EXPECT_STREQ(function_of(op, variant)({attributes, inputs, outputs, context}).message(), "");
}

void expect_close(const Tensor& result, const Expected& expected, double tolerance) {
  ASSERT_EQ(to_string(result.shape), to_string(expected.shape));
  ASSERT_EQ(result.count(), std::ssize(expected.values));
  double largest = 1;
  for (const double value : expected.values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const size_t size = result.element_size();
  for (size_t i = 0; i < expected.values.size(); ++i) {
    const double actual = load_real(result.element, result.as<std::byte>() + i * size);
    const double wanted = expected.values[i];
    if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) continue;
    ASSERT_TRUE(std::isfinite(wanted)) << actual << " is not " << wanted << ", at " << i;
    ASSERT_LE(std::abs(actual - wanted),
              tolerance * (expected.scales.empty() ? largest : expected.scales[i]))
        << actual << " is not " << wanted << ", at " << i;
  }
}

struct EncodedMatrix {
  Encoding encoding;
  /// The panels start at the fifth byte.
  std::vector<std::byte> bytes;
  std::vector<std::byte> scales;
  std::vector<std::byte> offsets;
  std::vector<std::byte> row_scales;
  std::vector<std::byte> levels;
};

std::vector<std::byte> random_bytes(Dice& dice, int64_t count, int64_t most = 255) {
  std::vector<std::byte> bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(dice.between(0, most));
  return bytes;
}

std::vector<std::byte> random_reals(Dice& dice, ElementType type, int64_t count, double scale) {
  std::vector<std::byte> bytes(count * size_of(type));
  for (int64_t i = 0; i < count; ++i) {
    store_real(type, scale * dice.between(-999, 999) / 999, &bytes[i * size_of(type)]);
  }
  return bytes;
}

void quantize_randomly(Dice& dice, int64_t panels, int64_t columns, bool per_channel,
                       EncodedMatrix& matrix) {
  Encoding& encoding = matrix.encoding;
  int64_t levels = 256;
  if (encoding.storage == u4) {
    encoding.high_bits = static_cast<int>(dice.pick({0, 0, 1, 2}));
    levels = 16 << encoding.high_bits;
  }
  const bool has_table = levels == 16 && dice.flip();
  for (int code = 0; has_table && code < level_count; ++code) {
    const int64_t level = code < 2 ? (2 * code - 1) * largest_level : dice.between(-64, 64);
    matrix.levels.push_back(static_cast<std::byte>(level));
    encoding.levels = matrix.levels.data();
  }
  encoding.block = encoding.depth() * (per_channel ? columns : dice.pick({1, 2, 3, 8, 80, 1000}));
  encoding.parameter_type = dice.flip() ? f32 : f16;
  const int64_t parameters = panels * panel_rows * encoding.blocks(columns);
  matrix.bytes = random_bytes(dice, panels * encoding.panel_bytes(columns));
  for (int64_t i = 0; levels == 256 && i < std::ssize(matrix.bytes); ++i) {
    const int64_t column = i % encoding.panel_bytes(columns) / (4 * panel_rows) * 4 + i % 4;
    if (column >= columns) matrix.bytes[i] = {};
  }
  const double scale = has_table ? 1.0 / 128 : 1.0 / static_cast<double>(levels);
  matrix.scales = random_reals(dice, encoding.parameter_type, parameters, scale);
  const int64_t kind = dice.between(0, per_channel ? 2 : 3);
  if (kind == 3) {
    encoding.parameter_type = i8;
    matrix.scales = random_bytes(dice, parameters);
    matrix.row_scales = random_reals(dice, f32, panels * panel_rows, scale / 128);
    encoding.row_scales = matrix.row_scales.data();
  }
  encoding.scales = matrix.scales.data();
  if (kind == 1) {
    matrix.offsets = random_reals(dice, encoding.parameter_type, parameters, 0.5);
    encoding.minimums = matrix.offsets.data();
  } else if (kind == 2) {
    matrix.offsets = random_bytes(dice, parameters, encoding.storage == u4 ? 15 : 255);
    encoding.zero_points = matrix.offsets.data();
  }
}

}  // namespace

std::vector<CpuFeatures> cpu_feature_sets() {
  std::vector<CpuFeatures> cpus;
  const CpuFeatures all = with_half_arithmetic(detect_cpu_features());
  for (uint32_t bits = all.bits; bits != 0; bits -= std::bit_floor(bits)) {
    cpus.push_back({bits});
  }
  cpus.emplace_back();
  return cpus;
}

int64_t Dice::between(int64_t least, int64_t most) {
  return least + static_cast<int64_t>(engine_() % static_cast<uint32_t>(most - least + 1));
}

int64_t Dice::pick(const std::vector<int64_t>& choices) {
  return choices[between(0, std::ssize(choices) - 1)];
}

OwnedTensor Dice::floats(const Shape& shape) {
  std::vector<float> numbers(element_count(shape));
  for (float& number : numbers) number = static_cast<float>(between(-9999, 9999)) / 9999;
  return tensor(shape, numbers);
}

Weights Dice::weights(const Shape& shape) {
  const OwnedTensor plain = floats(shape);
  const ElementType storage =
      std::array{none, none, f32, f32, f16, bf16, i8, u8, u4, u4}[between(0, 9)];
  return storage == none ? Weights{plain, plain} : encoded(plain, storage, false);
}

Weights Dice::bytes_per_channel(const Shape& shape) { return encoded(floats(shape), i8, true); }

Weights Dice::integers(const Shape& shape) {
  return encoded(floats(shape), between(0, 3) == 0 ? i8 : u4, false);
}

Weights Dice::encoded(const OwnedTensor& plain, ElementType storage, bool per_channel) {
  const Shape& shape = plain.shape;
  const int64_t columns = element_count(shape.range(1, shape.size()));
  const int64_t panels = panel_count(shape[0]);
  const auto matrix = std::make_shared<EncodedMatrix>(EncodedMatrix{{storage}});
  if (is_real(storage)) {
    matrix->bytes = random_reals(*this, storage, panels * panel_rows * columns, 1);
  } else {
    quantize_randomly(*this, panels, columns, per_channel, *matrix);
  }
  matrix->bytes.insert(matrix->bytes.begin(), 4, std::byte{0});
  matrix->bytes.shrink_to_fit();

  OwnedTensor operand = plain;
  operand.memory = matrix;
  operand.data = matrix->bytes.data() + 4;
  operand.encoding = &matrix->encoding;
  for (int64_t row = 0; row < shape[0]; ++row) {
    decode_row(matrix->encoding, operand.data, columns, row, plain.as<float>() + row * columns);
  }
  return {operand, plain};
}

OwnedTensor to_doubles(const OwnedTensor& floats) {
  if (floats.element == none) return absent;
  const std::vector<float> numbers = values<float>(floats);
  return tensor(floats.shape, std::vector<double>(numbers.begin(), numbers.end()));
}

Shape unravel(int64_t index, const Shape& shape) {
  Shape place = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    place[axis] = index % shape[axis];
  }
  return place;
}

void expect_results(Op op, const std::vector<OwnedTensor>& operands, const Attributes& attributes,
                    const std::vector<Expected>& expected, double tolerance) {
  std::string description(name_of(op));
  for (const Tensor& operand : operands) {
    description += " " + to_string(operand.shape);
    if (operand.encoding != nullptr) description += name_of(operand.encoding->storage);
  }
  for (const CpuFeatures cpu : cpu_feature_sets()) {
    SCOPED_TRACE(description + " with the features " + std::to_string(cpu.bits));
    Outcome outcome = attempt(op, operands, attributes, cpu);
    ASSERT_EQ(outcome.error, "");
    ASSERT_EQ(outcome.results.size(), expected.size());
    for (const std::string_view way : {"in one task", "in many tasks", "without variants"}) {
      SCOPED_TRACE(way);
      if (way != "in one task") {
        run_scattered(op, operands, attributes, outcome.results, cpu, way != "without variants");
      }
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_NO_FATAL_FAILURE(expect_close(outcome.results[i], expected[i], tolerance));
      }
    }
  }
}

void expect_refusal(Op op, const std::vector<Shape>& shapes, const Attributes& attributes,
                    const std::string& message) {
  Dice dice;
  std::vector<OwnedTensor> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) operands.push_back(dice.floats(shape));
  EXPECT_THAT(attempt(op, operands, attributes).error, testing::HasSubstr(message));
}

}  // namespace pith::runtime::neural
