// The operator pad. Negative pads crop first, and the other modes repeat only what is left.
#include <algorithm>
#include <cstring>

#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/indices.h"

namespace pith::runtime {
namespace {

void pad_shape(ShapeRule& rule) {
  Sizes shape = rule.shape(0);
  if (rule.has(2)) {
    rule.require(rule.element(2) == rule.element(0), "a tensor of {} cannot be padded with {}",
                 {rule.element(0), rule.element(2)});
    const Sizes value = rule.shape(2);
    rule.require(equal(product(value), 1), "the padding value has the shape {}", {value});
  }
  if (is_known_late(rule, 3)) return rule.set_shape(0, unknown_sizes(rule, shape.size()));
  const Sizes pads = rule.integers(1);
  const std::optional<Shape> axes = axes_or_first(rule, 3, shape.size(), shape.size());
  if (!axes) return;
  rule.require(pads.size() == 2 * axes->size(), "the pads {} need two entries for each of {} axes",
               {pads, std::ssize(*axes)});
  for (const Size pad : pads) {
    rule.require(less_equal(-limits::tensor_bytes, pad), "the pads {} crop too much", {pads});
  }
  for (size_t i = 0; i < axes->size() && rule.running(); ++i) {
    Size& size = shape[(*axes)[i]];
    size = size + pads[i] + pads[i + axes->size()];
  }
  rule.set_shape(0, shape);
}

/// Along one axis, the result is `before` new entries, `kept` of the operand's, and more new ones.
struct PaddedAxis {
  int64_t size = 0;
  int64_t before = 0;
  int64_t kept = 0;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

/// Returns the kept entry that a new one repeats. `index` counts from the first kept entry.
int64_t repeated_entry(PadMode mode, int64_t index, int64_t kept) {
  if (mode == PadMode::edge || kept == 1) return std::clamp<int64_t>(index, 0, kept - 1);
  const int64_t period = mode == PadMode::wrap ? kept : 2 * kept - 2;
  const int64_t phase = (index % period + period) % period;
  return phase < kept ? phase : period - phase;
}

struct Padder {
  /// Writes the kept entries of an axis, then makes the new ones from them.
  void write(size_t depth, std::byte* to, const std::byte* from) const {
    const PaddedAxis& axis = axes[depth];
    std::byte* const middle = to + axis.before * axis.to_stride;
    if (depth + 1 == axes.size()) {
      std::copy_n(from, axis.kept * axis.to_stride, middle);
    } else {
      for (int64_t i = 0; i < axis.kept; ++i) {
        write(depth + 1, middle + i * axis.to_stride, from + i * axis.from_stride);
      }
    }
    write_new(axis, middle, -axis.before, 0);
    write_new(axis, middle, axis.kept, axis.size - axis.before);
  }

  void write_new(const PaddedAxis& axis, std::byte* middle, int64_t begin, int64_t end) const {
    const int64_t bytes = axis.to_stride;
    if (begin == end) return;
    if (mode != PadMode::constant) {
      for (int64_t i = begin; i < end; ++i) {
        std::memcpy(middle + i * bytes, middle + repeated_entry(mode, i, axis.kept) * bytes, bytes);
      }
    } else if (value == 0) {
      std::memset(middle + begin * bytes, 0, (end - begin) * bytes);
    } else {
      fill_items(middle + begin * bytes, &value, value_bytes, (end - begin) * bytes / value_bytes);
    }
  }

  PadMode mode;
  int64_t value_bytes;
  uint64_t value = 0;
  /// They end with the last one that changes.
  InlineVector<PaddedAxis, limits::rank> axes = {};
};

Status run_pad(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& pads = call.input(1);
  const Tensor& result = call.output();
  Padder padder{call.attributes.choice<PadMode>("mode"), static_cast<int64_t>(x.element_size())};
  if (const Tensor* value = call.optional_input(2)) {
    std::memcpy(&padder.value, value->data, padder.value_bytes);
  }
  Shape starts(x.rank(), 0);
  for (int64_t i = 0; i < pads.count() / 2; ++i) {
    starts[axis_at(call.optional_input(3), i, x.rank())] = integer_at(pads, i);
  }
  size_t rank = x.rank();
  while (rank > 0 && starts[rank - 1] == 0 && x.shape[rank - 1] == result.shape[rank - 1]) --rank;
  if (rank == 0) {
    std::memcpy(result.data, x.data, x.bytes());
    return {};
  }

  const Shape from = strides_of(x.shape, padder.value_bytes);
  const Shape to = strides_of(result.shape, padder.value_bytes);
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = result.shape[axis];
    const int64_t cropped = std::clamp<int64_t>(-starts[axis], 0, x.shape[axis]);
    const int64_t before = std::clamp<int64_t>(starts[axis], 0, size);
    const int64_t kept = std::min(x.shape[axis] - cropped, size - before);
    if (kept == 0 && padder.mode != PadMode::constant) {
      return Status::error(StatusCode::invalid_input, "axis %zu has nothing to pad with", axis);
    }
    if (kept > 0) offset += cropped * from[axis];
    padder.axes.push_back({size, before, kept, from[axis], to[axis]});
  }
  padder.write(0, result.as<std::byte>(), x.as<const std::byte>() + offset);
  return {};
}

}  // namespace

const Kernel kernels::pad{pad_shape, run_pad};

}  // namespace pith::runtime
