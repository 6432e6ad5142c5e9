#include "converter/litert/model/blocks.h"

#include <algorithm>
#include <cstring>

#include "converter/weights/half_floats.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// A smaller tensor would save less than its operators take in the file.
constexpr int64_t fewest_packed = 1024;
/// The parameters of a shorter block would outweigh its integers.
constexpr int64_t shortest_block = 4;

ElementType signed_type(int bits) { return bits == 8 ? i8 : bits == 4 ? i4 : i2; }

bool is_all(const Constant& constant, double value) {
  return constant.real(0) == value && constant.is_uniform();
}

}  // namespace

bool has_nibbles(const Quantization& quantization) {
  return info(quantization.integers.element()).bits <= 4;
}

std::optional<size_t> scaled_axis(const Quantization& quantization) {
  if (quantization.minimums) return std::nullopt;
  const Shape& counts = quantization.scales.shape();
  const int64_t count = quantization.scales.count();
  if (count == 1) return 0;
  const size_t axis = std::ranges::find(counts, count) - counts.begin();
  if (axis == counts.size() || quantization.block[axis] != 1) return std::nullopt;
  return axis;
}

Scales scales_along(size_t axis, const Quantization& quantization) {
  const std::vector<double> scales = quantization.scales.reals();
  const std::optional<Constant>& zero_points = quantization.zero_points;
  return {{scales.begin(), scales.end()},
          zero_points ? zero_points->integers() : std::vector<int64_t>(scales.size()),
          static_cast<int32_t>(axis)};
}

bool is_packed(const Constant& floats) {
  const Quantization* quantization = floats.quantization();
  return quantization != nullptr && floats.count() >= fewest_packed &&
         (has_nibbles(*quantization) || !scaled_axis(*quantization));
}

Constant shifted(const Constant& integers, int shift, ElementType to) {
  if (shift == 0 && to == integers.element()) return integers;
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    integers.read(first, count, destination);
    for (uint8_t& byte : std::span(static_cast<uint8_t*>(destination), count)) byte += shift;
  };
  return Constant::derived(to, integers.shape(), recipe, integers.steps() + 1);
}

Quantization centred(Quantization quantization) {
  std::optional<Constant>& zero_points = quantization.zero_points;
  if (const ElementType element = quantization.integers.element(); !is_signed(element)) {
    const int bits = info(element).bits;
    const int shift = -(1 << (bits - 1));
    if (!zero_points) {
      zero_points = Constant::of<uint8_t>({}, {0}).broadcast(quantization.scales.shape());
    }
    quantization.integers = shifted(quantization.integers, shift, signed_type(bits));
    zero_points = shifted(*zero_points, shift, signed_type(bits));
  }
  if (zero_points && is_all(*zero_points, 0)) zero_points.reset();
  return quantization;
}

std::optional<Quantization> as_rows(const Quantization& quantization) {
  const Shape& shape = quantization.integers.shape();
  Shape counts = quantization.scales.shape();
  if (shape.size() < 2) return std::nullopt;
  size_t cut = shape.size() - 1;
  while (cut > 1 && counts[cut] == 1) --cut;
  for (size_t axis = 0; axis < cut; ++axis) {
    if (counts[axis] != 1 && quantization.block[axis] != 1) return std::nullopt;
    counts[axis] = shape[axis];
  }
  const int64_t extent = std::min(quantization.block[cut], shape[cut]);
  const int64_t length = extent * element_count(std::span(shape).subspan(cut + 1));
  const int64_t columns = quantization.integers.count() / shape[0];
  const bool has_inner_short_blocks =
      shape[cut] % extent != 0 && element_count(std::span(shape).subspan(1, cut - 1)) > 1;
  if (has_inner_short_blocks || length < std::min(shortest_block, columns)) return std::nullopt;

  const auto in_rows = [&](const Constant& all) {
    const Constant spread = all.shape() == counts ? all : all.broadcast(counts);
    return spread.reshaped({shape[0], element_count(counts) / shape[0]});
  };
  Quantization rows = quantization;
  rows.integers = rows.integers.reshaped({shape[0], columns});
  rows.block = {1, length};
  rows.scales = in_rows(rows.scales);
  if (rows.zero_points) rows.zero_points = in_rows(*rows.zero_points);
  if (rows.minimums) rows.minimums = in_rows(*rows.minimums);
  return rows;
}

Constant padded(const Constant& constant, size_t axis, int64_t size) {
  Shape shape = constant.shape();
  if (shape[axis] == size) return constant;
  const int64_t given = element_count(std::span(shape).subspan(axis));
  shape[axis] = size;
  const int64_t whole = element_count(std::span(shape).subspan(axis));
  const auto recipe = [=](int64_t first, int64_t count, void* destination) {
    const size_t bytes = size_of(constant.element());
    std::memset(destination, 0, count * bytes);
    for (int64_t run = first / whole; run * whole < first + count; ++run) {
      const int64_t start = std::max(first, run * whole);
      const int64_t end = std::min(first + count, run * whole + given);
      if (start >= end) continue;
      constant.read(start - run * (whole - given), end - start,
                    static_cast<std::byte*>(destination) + (start - first) * bytes);
    }
  };
  return Constant::derived(constant.element(), shape, recipe, constant.steps() + 1);
}

Constant as_steps(const Constant& integers) {
  const Shape ones(integers.shape().size(), 1);
  return Constant::dequantized({integers, integers.shape(), Constant::of<float>(ones, {1})});
}

bool is_lookup_table(const Constant& floats) {
  const Quantization* table = floats.quantization();
  // A row must start at a byte.
  return table != nullptr && table->integers.element() == i4 && floats.shape().size() == 2 &&
         floats.shape()[1] % 2 == 0 && table->scales.count() == 1 && table->scales.real(0) == 1 &&
         !table->zero_points && !table->minimums;
}

bool fits_nibble_kernel(const Quantization& rows) {
  constexpr int64_t fewest_outputs = 4;
  constexpr int64_t grain = 32;
  const Shape& shape = rows.integers.shape();
  return has_nibbles(rows) && shape[0] >= fewest_outputs && shape[1] >= grain &&
         (rows.scales.shape()[1] == 1 || rows.block[1] % grain == 0);
}

bool is_for_nibble_kernel(const Constant& floats) {
  const Quantization* rows = floats.quantization();
  if (!is_packed(floats) || !rows->allows_byte_inputs || rows->integers.element() != i4 ||
      floats.shape().size() != 2 || rows->scales.shape()[0] != floats.shape()[0] ||
      rows->zero_points || rows->minimums || !fits_nibble_kernel(*rows)) {
    return false;
  }
  const bool has_blocks = rows->scales.shape()[1] > 1;
  return floats.shape()[1] % (has_blocks ? rows->block[1] : 2) == 0 &&
         std::ranges::all_of(rows->scales.reals(), [&](double real) {
           const auto scale = static_cast<float>(real);
           return scale > 0 && (has_blocks ? is_f16(scale) : std::isnormal(scale));
         });
}

}  // namespace pith::litert
