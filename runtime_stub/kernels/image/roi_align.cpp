// The operator roi_align.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <limits>
#include <optional>

#include "runtime_stub/kernels/indices.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {
namespace {

/// Bounds the samples along one axis of a bin, so that a wild region cannot stall the run.
constexpr int64_t most_samples = 1 << 14;
/// A float32 sum of more samples would drift.
constexpr int64_t most_float_samples = 64;

void roi_align_shape(ShapeRule& rule) {
  rule.require_element(0, {ElementType::f32, ElementType::f64});
  rule.require_element(1, {rule.element(0)});
  require_indices(rule, 2);
  const int64_t height = rule.attributes().integer("height");
  const int64_t width = rule.attributes().integer("width");
  const int64_t samples = rule.attributes().integer("samples");
  rule.require(height > 0 && width > 0, "a region cannot have {} by {} bins", {height, width});
  rule.require(samples >= 0 && samples <= most_samples, "a bin cannot have {} samples", {samples});
  const Sizes x = rule.shape(0, 4);
  const Sizes regions = rule.shape(1, 2);
  rule.require(less(0, x[1] * x[2]), "the images {} are empty", {x});
  rule.same(regions[1], 4, "the numbers of a region's coordinates");
  const Size count =
      rule.same(regions[0], rule.shape(2, 1)[0], "the numbers of regions and of batch indices");
  rule.set_shape(0, {count, height, width, x[3]});
}

/// A region along one axis of the image.
template <class T>
struct Extent {
  /// A sample between two entries.
  struct Blend {
    std::array<int64_t, 2> entries;
    std::array<T, 2> weights;
  };

  /// Axis 1 is the height, and axis 2 the width.
  Extent(const KernelCall& call, int64_t region, size_t axis) : size(call.input(0).shape[axis]) {
    const T* const corner = call.input(1).as<const T>() + 4 * region + (2 - axis);
    const bool half_pixel = call.attributes.flag("half_pixel");
    const T scale = call.attributes.real("scale");
    const T shift = half_pixel ? 0.5 : 0;
    start = corner[0] * scale - shift;
    const T length = corner[2] * scale - shift - start;
    bin_size = (half_pixel ? length : std::max<T>(length, 1)) / call.output().shape[axis];
    samples = call.attributes.integer("samples");
    if (samples == 0 && bin_size > 0) samples = std::min<T>(std::ceil(bin_size), most_samples + 1);
  }

  /// Returns nothing for a sample outside the image, which counts as zero.
  std::optional<Blend> blend(int64_t bin, int64_t sample) const {
    const T position = start + bin * bin_size + (sample + T{0.5}) * bin_size / samples;
    if (!(position >= -1 && position <= size)) return std::nullopt;
    const T within = std::clamp<T>(position, 0, size - 1);
    const int64_t low = std::min(static_cast<int64_t>(within), size - 1);
    const T fraction = within - low;
    return Blend{{low, std::min(low + 1, size - 1)}, {1 - fraction, fraction}};
  }

  int64_t size;
  T start;
  T bin_size;
  int64_t samples;
};

template <class T>
struct Region {
  Region(const KernelCall& call, int64_t index)
      : rows(call, index, 1),
        columns(call, index, 2),
        channels(call.input(0).shape[3]),
        maximum(call.attributes.flag("maximum")) {}

  /// As in ONNX's own implementation, the maximum is that of the samples' four weighted corners.
  template <class Sum>
  void pool(const T* image, int64_t row, int64_t column, Sum* __restrict y) const {
    std::fill_n(y, channels, maximum ? -std::numeric_limits<Sum>::infinity() : 0);
    int64_t inside = 0;
    for (int64_t down = 0; down < rows.samples; ++down) {
      const auto vertical = rows.blend(row, down);
      for (int64_t across = 0; vertical && across < columns.samples; ++across) {
        const auto horizontal = columns.blend(column, across);
        if (!horizontal) continue;
        ++inside;
        for (int corner = 0; corner < 4; ++corner) {
          const int64_t pixel =
              vertical->entries[corner / 2] * columns.size + horizontal->entries[corner % 2];
          combine(image + pixel * channels,
                  vertical->weights[corner / 2] * horizontal->weights[corner % 2], y);
        }
      }
    }
    const int64_t samples = std::max<int64_t>(rows.samples * columns.samples, 1);
    if (!maximum) {
      for (int64_t i = 0; i < channels; ++i) y[i] /= static_cast<Sum>(samples);
    } else if (inside < samples) {
      for (int64_t i = 0; i < channels; ++i) y[i] = std::max<Sum>(y[i], 0);
    }
  }

  template <class Sum>
  void combine(const T* x, T weight, Sum* __restrict y) const {
    if (maximum) {
      for (int64_t i = 0; i < channels; ++i) y[i] = std::max<Sum>(y[i], weight * x[i]);
    } else {
      for (int64_t i = 0; i < channels; ++i) y[i] += weight * x[i];
    }
  }

  Extent<T> rows;
  Extent<T> columns;
  int64_t channels;
  bool maximum;
};

template <class T>
Status align_regions(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const Shape& shape = call.output().shape;
  PerWorker<double> sums;
  if (!sums.allocate(call.context, shape[3])) return Status::out_of_memory();
  if (call.context.only_measures) return {};
  for (int64_t index = 0; index < shape[0]; ++index) {
    const int64_t image = integer_at(call.input(2), index);
    if (image < 0 || image >= x.shape[0]) return index_out_of_range(image, x.shape[0]);
    if (const Region<T> region(call, index);
        std::max(region.rows.samples, region.columns.samples) > most_samples) {
      return Status::error(StatusCode::invalid_input,
                           "the bins of region %" PRId64 " are over %" PRId64 " pixels long", index,
                           most_samples);
    }
  }
  const int64_t bins = shape[1] * shape[2];
  const auto task = [&](int64_t begin, int64_t end, size_t worker) {
    for (int64_t index = begin; index < end; ++index) {
      const Region<T> region(call, index);
      const T* image =
          x.as<const T>() + integer_at(call.input(2), index) * (x.count() / x.shape[0]);
      for (int64_t bin = 0; bin < bins; ++bin) {
        T* y = call.output().as<T>() + (index * bins + bin) * shape[3];
        if (region.rows.samples * region.columns.samples <= most_float_samples) {
          region.pool(image, bin / shape[2], bin % shape[2], y);
        } else {
          region.pool(image, bin / shape[2], bin % shape[2], sums[worker]);
          std::copy_n(sums[worker], shape[3], y);
        }
      }
    }
  };
  call.context.parallel_for(shape[0], streaming_grain(16 * bins * shape[3]), task);
  return {};
}

Status run_roi_align(const KernelCall& call) {
  return call.input(0).element == ElementType::f32 ? align_regions<float>(call)
                                                   : align_regions<double>(call);
}

}  // namespace

const Kernel kernels::roi_align{roi_align_shape, run_roi_align, Kernel::takes_scratch};

}  // namespace pith::runtime
