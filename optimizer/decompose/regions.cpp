// RoiAlign. A bin is a blend of four pixels for each of its samples. Gathered at once, those would
// take many times the room of the result, so the regions are pooled a few at a time.
#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/loops.h"

namespace pith {
namespace {

using enum ElementType;

/// Two entries of an axis for each sample, and their shares, as [regions, bins, taps].
struct Taps {
  Formula entries;
  Formula weights;
};

/// Regions [count, 4] along one axis of the image: 1 for the height, or 2 for the width.
struct Extents {
  Formula corner(int64_t column) const {
    const Formula scaled =
        regions.slice(1, column, column + 1).unsqueeze({2}) * attributes.real("scale");
    return attributes.flag("half_pixel") ? scaled - 0.5 : scaled;
  }

  /// Returns each region's number of samples in a bin, as floats [regions, 1, 1] or one for all.
  Formula samples() const {
    return fixed_samples > 0 ? regions.scalar(fixed_samples)
                             : where(bin_size > 0, bin_size.apply(Op::ceil), 0);
  }

  /// Regions that have fewer samples than others repeat their last, without weight in an average.
  Taps taps(const Formula& size) const {
    const Formula own = samples();
    const Formula divisor = maximum(own, 1);
    const Formula sample = divisor.apply(Op::reduce_max).cast(i64).iota().cast(f32);
    const Formula bin = regions.integers(consecutive(0, bins)).cast(f32).unsqueeze({1});
    const Formula position =
        start + bin * bin_size + (minimum(sample, divisor - 1) + 0.5) * bin_size / divisor;
    const bool averages = !attributes.flag("maximum");
    const Formula counts =
        (-1 <= position) & (position <= size) & (averages ? sample < own : 0 < own);
    const Formula within = clamped(position, 0, size - 1);
    const Formula low = within.apply(Op::floor);
    const auto share = [&](const Formula& weight) {
      return where(counts, averages ? weight / divisor : weight, 0);
    };
    return {maximum(words(concat({low, minimum(low + 1, size - 1)}, 2)), 0),
            concat({share(1 - (within - low)), share(within - low)}, 2)};
  }

  const Attributes& attributes;
  Formula regions;
  int64_t axis;
  int64_t fixed_samples = attributes.integer("samples");
  int64_t bins = attributes.integer(axis == 1 ? "height" : "width");
  Formula start = corner(2 - axis);
  Formula extent = corner(4 - axis) - start;
  Formula bin_size = (attributes.flag("half_pixel") ? extent : maximum(extent, 1)) / bins;
};

/// Pools regions all at once. `pixels` is the images as one matrix, and `images` their numbers.
Formula pool(const Match& match, const Formula& pixels, const Formula& regions,
             const Formula& images) {
  const auto size = [&](int64_t axis, ElementType element) {
    return regions.with(length(match[0], axis, element));
  };
  const Taps rows = Extents{match.attributes, regions, 1}.taps(size(1, f32));
  const Taps columns = Extents{match.attributes, regions, 2}.taps(size(2, f32));
  const Formula lines = images.unsqueeze({1, 2}) * size(1, i32) + rows.entries;
  const Formula entries =
      (lines * size(2, i32)).unsqueeze({2, 4}) + columns.entries.unsqueeze({1, 3});
  const Formula weights = rows.weights.unsqueeze({2, 4}) * columns.weights.unsqueeze({1, 3});

  const Formula bins = entries.count(0, 3);
  const Formula taps = entries.count(3);
  const Formula gathered = regions.with(pixels).gather(entries.reshape({bins, taps}));
  const Formula pooled =
      match.attributes.flag("maximum")
          ? (gathered * weights.reshape({bins, taps, 1})).reduce(Op::reduce_max, {1})
          : matmul(weights.reshape({bins, 1, taps}), gathered);
  return pooled.reshape({entries.shape(0, 3), gathered.size(2)});
}

}  // namespace

Results expand_roi_align(const Match& match) {
  if (match.x().element != f32) return {};
  const Attributes& attributes = match.attributes;
  const Formula pixels = match[0].merge_axes(0, 3);
  const Formula count = match[1].size(0);
  const Formula row_shape =
      concat({count.integers({attributes.integer("height"), attributes.integer("width")}),
              match[0].size(3)},
             0);
  // An image that does not exist becomes the one after the last, from which the gather fails.
  const Formula beyond = length(match[0], 0, match[2].element());
  Formula images = maximum(words(where(match[2] < 0, beyond, minimum(match[2], beyond))), 0);
  Formula regions = match[1];

  const auto fixed_samples = static_cast<double>(attributes.integer("samples"));
  const std::optional<int64_t> total = match.y().count().constant();
  if (fixed_samples > 0 && total && *total * 4 * fixed_samples * fixed_samples <= piece_elements) {
    return {pool(match, pixels, regions, images)};
  }

  // With the largest regions first, a piece holds regions of about one size, and starts with the
  // one that decides how many fit.
  std::optional<Formula> order;
  Formula samples = regions.scalar(fixed_samples);
  if (fixed_samples == 0) {
    const Formula rows = Extents{attributes, regions, 1}.samples();
    samples = maximum(rows, Extents{attributes, regions, 2}.samples()).flattened();
    order = ascending_order(-samples);
    samples = maximum(samples.gather(*order), 1);
    regions = regions.gather(*order);
    images = images.gather(*order);
  }
  const Formula room = piece_room(count, row_shape.reduce(Op::reduce_prod, {0}, true));
  const Formula fitting = maximum(room / (samples * samples * 4), 1).cast(i64);
  const Formula y = in_pieces(f32, count, row_shape, [&](const Formula& start) {
    const Formula end = start + (order ? start.with(fitting).gather(start) : fitting);
    const Formula some = start.with(regions).slice(0, start, end);
    return pool(match, pixels, some, maximum(start.with(images).slice(0, start, end), 0));
  });
  return {order ? y.gather(ascending_order(*order)) : y};
}

}  // namespace pith
