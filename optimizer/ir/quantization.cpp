#include "optimizer/ir/quantization.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime_stub/simd/integer_operands.h"

namespace pith {
namespace {

/// Returns the same quantization with `change` applied to each of its parameters.
Quantization with_parameters(Quantization result, FunctionRef<Constant(const Constant&)> change) {
  result.scales = change(result.scales);
  if (result.zero_points) result.zero_points = change(*result.zero_points);
  if (result.minimums) result.minimums = change(*result.minimums);
  return result;
}

/// Returns a constant of this shape whose element i is the source's element `source_of(i)`.
Constant gathered(const Constant& source, const Shape& shape,
                  FunctionRef<int64_t(int64_t)> source_of) {
  const size_t size = size_of(source.element());
  const Constant dense = source.materialized();
  const auto* elements = static_cast<const std::byte*>(dense.data());
  std::vector<std::byte> bytes(element_count(shape) * size);
  for (int64_t i = 0; i < element_count(shape); ++i) {
    std::memcpy(&bytes[i * size], elements + source_of(i) * size, size);
  }
  return Constant::copy(source.element(), shape, bytes.data());
}

}  // namespace

std::optional<Quantization> Quantization::of_operands(const Constant& x, const Constant& scale,
                                                      const Constant* zero_point, int64_t axis,
                                                      int64_t block) {
  if (!is_integer(x.element()) || size_of(x.element()) > 1 || x.count() == 0 || x.shape().empty()) {
    return std::nullopt;
  }
  Shape blocks = x.shape();
  Shape counts(blocks.size(), 1);
  if (scale.count() != 1 || (zero_point != nullptr && zero_point->count() != 1)) {
    const size_t index = axis < 0 ? axis + blocks.size() : axis;
    if (block > 0) std::swap(blocks, counts);
    blocks[index] = std::clamp<int64_t>(block, 1, x.shape()[index]);
    counts[index] = (x.shape()[index] + blocks[index] - 1) / blocks[index];
  }
  const auto spread = [&](const Constant& given) {
    if (given.count() == element_count(counts)) return given.reshaped(counts);
    return gathered(given, counts, [](int64_t) { return int64_t{0}; });
  };
  Quantization result{x, blocks, spread(scale.as_floats())};
  if (zero_point != nullptr) result.zero_points = spread(*zero_point);
  return result;
}

int64_t Quantization::parameter_of(int64_t index) const {
  const Shape& shape = integers.shape();
  int64_t parameter = 0;
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    parameter += index % shape[axis] / block[axis] * step;
    step *= scales.shape()[axis];
  }
  return parameter;
}

void Quantization::read(int64_t first, int64_t count, float* values) const {
  std::vector<uint8_t> bytes(count);
  integers.read(first, count, bytes.data());
  // Makes a signed byte unsigned, which leaves the difference of two as it is.
  const int flip = is_signed(integers.element()) ? 0x80 : 0;
  const int64_t width = integers.shape().back();

  // Only the parameters that these elements need are read.
  int64_t lowest = parameter_of(first);
  int64_t highest = parameter_of(first + count - 1);
  for (int64_t line = (first / width + 1) * width; line < first + count; line += width) {
    lowest = std::min(lowest, parameter_of(line));
    highest = std::max(highest, parameter_of(line - 1));
  }
  const Quantization needed = with_parameters(
      *this, [&](const Constant& each) { return each.piece(lowest, highest - lowest + 1); });
  const auto* all_scales = static_cast<const float*>(needed.scales.data());
  const auto* zeros =
      needed.zero_points ? static_cast<const uint8_t*>(needed.zero_points->data()) : nullptr;
  const auto* lows = needed.minimums ? static_cast<const float*>(needed.minimums->data()) : nullptr;

  for (int64_t done = 0; done < count;) {
    int64_t column = (first + done) % width;
    const int64_t line_end = std::min(count, done + width - column);
    for (int64_t i = parameter_of(first + done) - lowest; done < line_end; ++i, column = 0) {
      const int64_t end = std::min(line_end, done + block.back() - column % block.back());
      const int zero = (zeros != nullptr ? zeros[i] : 0) ^ flip;
      const float scale = all_scales[i];
      const float low = lows != nullptr ? lows[i] : -0.0F;
      for (; done < end; ++done) {
        values[done] = scale * static_cast<float>((bytes[done] ^ flip) - zero) + low;
      }
    }
  }
}

Quantization Quantization::transposed(std::span<const int64_t> permutation) const {
  Quantization result =
      with_parameters(*this, [&](const Constant& each) { return each.transposed(permutation); });
  result.integers = integers.transposed(permutation);
  for (size_t axis = 0; axis < block.size(); ++axis) result.block[axis] = block[permutation[axis]];
  return result;
}

std::optional<Quantization> Quantization::reshaped(const Shape& shape) const {
  if (shape.empty()) return std::nullopt;
  const Shape& old = integers.shape();
  Shape blocks = shape;
  Shape counts(shape.size(), 1);
  for (size_t axis = 0, place = 0; axis < old.size(); ++axis) {
    if (scales.shape()[axis] == 1) continue;
    while (place < shape.size() &&
           (shape[place] != old[axis] ||
            element_count(shape.range(0, place)) != element_count(old.range(0, axis)))) {
      ++place;
    }
    if (place == shape.size()) return std::nullopt;
    blocks[place] = block[axis];
    counts[place] = scales.shape()[axis];
  }
  Quantization result =
      with_parameters(*this, [&](const Constant& each) { return each.reshaped(counts); });
  result.integers = integers.reshaped(shape);
  result.block = blocks;
  return result;
}

Quantization Quantization::scaled_rows(std::span<const float> factors) const {
  Shape counts = scales.shape();
  const int64_t width = scales.count() / counts[0];
  counts[0] = integers.shape()[0];
  Quantization result = with_parameters(*this, [&](const Constant& each) {
    if (each.shape() == counts) return each;
    return gathered(each, counts,
                    [&](int64_t i) { return i / width / block[0] * width + i % width; });
  });
  result.block[0] = 1;
  const std::vector<float> owned(factors.begin(), factors.end());
  result.scales = result.scales.scaled_rows(owned);
  if (minimums) result.minimums = result.minimums->scaled_rows(owned);
  return result;
}

bool has_bytes_per_channel(const Constant& weights) {
  const Quantization* quantization = weights.quantization();
  return quantization != nullptr && info(quantization->integers.element()).bits == 8 &&
         quantization->bits == 8 && quantization->scales.count() == quantization->scales.shape()[0];
}

bool has_integer_blocks(const Constant& weights) {
  const Quantization* quantization = weights.quantization();
  if (quantization == nullptr || weights.shape().size() != 2 || has_bytes_per_channel(weights)) {
    return false;
  }
  return quantization->scales.shape()[1] == 1 ||
         quantization->block[1] % runtime::blockwise_grain == 0;
}

}  // namespace pith
