// Resizing, sampling and the places of maxima, from gathered entries. Where sizes are fixed, the
// indices and weights fold to constants.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "optimizer/decompose/decompositions.h"
#include "optimizer/decompose/precautions.h"

namespace pith {
namespace {

using enum ElementType;

/// A filter that is wider still has too many taps to give each its own nodes.
constexpr double least_unrolled_sharpness = 0x1p-4;

/// An entry of an axis, as a whole float that may lie beyond the ends, and its share in a blend.
struct Tap {
  Formula entry;
  Formula weight;
};

/// Evaluates Keys' filter with the parameter `a`, or a triangle, at a distance of 0 or more.
Formula filter(Interpolation interpolation, const Formula& d, double a) {
  if (interpolation == Interpolation::linear) return maximum(1 - d, 0);
  const Formula far = minimum(d, 2);
  return where(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1, (((far - 5) * far + 8) * far - 4) * a);
}

double radius_of(Interpolation interpolation) {
  return interpolation == Interpolation::cubic ? 2 : 1;
}

/// A `sharpness` below 1 widens the filter, against aliasing.
std::vector<Tap> taps_around(const Formula& position, Interpolation interpolation, double a,
                             double sharpness = 1) {
  const auto radius = static_cast<int>(std::ceil(radius_of(interpolation) / sharpness));
  const Formula whole = position.apply(Op::floor);
  std::vector<Tap> taps;
  for (int offset = 1 - radius; offset <= radius; ++offset) {
    const Formula entry = whole + offset;
    taps.push_back(
        {entry, filter(interpolation, (entry - position).apply(Op::abs) * sharpness, a)});
  }
  return taps;
}

/// Makes an entry an index that is surely within an axis of this size.
Formula index_of(const Formula& entry, const Formula& size) {
  // A NaN passes the first clamp, and processors differ on the integer that it becomes.
  return maximum(minimum(words(clamped(entry, 0, size - 1)), words(size - 1)), 0);
}

Formula is_inside(const Formula& entry, const Formula& size) {
  return (0 <= entry) & (entry <= size - 1);
}

/// One axis of a resize.
struct Resizing {
  bool changes() const {
    const auto is = [&](size_t operand, int64_t index, double number) {
      if (!match.has(operand)) return true;
      const Constant* constant = match.node.input(operand).constant();
      return constant != nullptr && constant->real(index) == number;
    };
    return match.x().size(axis) != match.y().size(axis) || !is(2, axis, 1) || !is(3, axis, 0) ||
           !is(3, match.rank() + axis, 1);
  }

  /// The ratio of sizes is never rounded, so that exact ties stay ties.
  Formula unscaled(const Formula& position) const {
    return match.has(2) ? position / match[2].at(0, axis) : position * before / after;
  }

  /// Returns where each entry of the result lies in the operand.
  Formula sources() const {
    const Formula positions = count.iota().cast(f32);
    Formula centred = unscaled(positions + 0.5) - 0.5;
    const Formula gaps = maximum(after - 1, 1);
    switch (match.attributes.choice<Coordinates>("coordinates")) {
      case Coordinates::half_pixel: return centred;
      case Coordinates::half_pixel_symmetric: return centred + (before - unscaled(after)) / 2;
      case Coordinates::pytorch_half_pixel: return where(after > 1, centred, 0);
      case Coordinates::align_corners: return positions * (before - 1) / gaps;
      case Coordinates::asymmetric: return unscaled(positions);
      case Coordinates::tf_half_pixel_for_nn: return unscaled(positions + 0.5);
      case Coordinates::tf_crop_and_resize: break;
    }
    const Formula start = match.has(3) ? match[3].at(0, axis) : after.scalar(0);
    const Formula end = match.has(3) ? match[3].at(0, match.rank() + axis) : after.scalar(1);
    return (start + where(after > 1, positions / gaps, 0.5) * (end - start)) * (before - 1);
  }

  Formula nearest(const Formula& source) const {
    switch (match.attributes.choice<NearestMode>("nearest")) {
      case NearestMode::round_prefer_floor: return (source - 0.5).apply(Op::ceil);
      case NearestMode::round_prefer_ceil: return (source + 0.5).apply(Op::floor);
      case NearestMode::floor: return source.apply(Op::floor);
      case NearestMode::ceil: break;
    }
    return source.apply(Op::ceil);
  }

  /// Below 1, it widens the filter against aliasing.
  Formula sharpness() const {
    if (!match.attributes.flag("antialias")) return after.scalar(1);
    const Formula scale = match.has(2) ? match[2].at(0, axis) : after / before;
    return where(scale > 0, minimum(scale, 1), 1);
  }

  /// Gathers all taps at once, along an axis of their own, so their number need not be known.
  Formula sample_widely(const Formula& x, const Formula& source,
                        Interpolation interpolation) const {
    const Formula radius = (radius_of(interpolation) / sharpness()).apply(Op::ceil);
    const Formula position = source.unsqueeze({1});
    const Formula entries =
        position.apply(Op::floor) + ((radius * 2).cast(i64).iota().cast(f32) + (1 - radius));
    Formula weights = filter(interpolation, (entries - position).apply(Op::abs) * sharpness(),
                             match.attributes.real("cubic_coefficient"));
    if (match.attributes.flag("exclude_outside")) {
      weights = where(is_inside(entries, before), weights, 0);
    }
    const Formula shares = weights / maximum(weights.sum(1, true), FLT_MIN);
    const Formula lines = x.reshape({x.count(0, axis), x.size(axis), x.count(axis + 1)});
    return (lines.gather(index_of(entries, before), 1) * shares.unsqueeze({2}))
        .sum(2)
        .reshape({x.shape(0, axis), source.size(0), x.shape(axis + 1)});
  }

  Formula sample(const Formula& x, const Formula& source) const {
    const auto interpolation = match.attributes.choice<Interpolation>("interpolation");
    if (interpolation == Interpolation::nearest)
      return x.gather(index_of(nearest(source), before), axis);
    const Constant* known = sharpness().value().constant();
    if (known == nullptr || known->real(0) < least_unrolled_sharpness) {
      return sample_widely(x, source, interpolation);
    }
    std::vector<Tap> taps = taps_around(source, interpolation,
                                        match.attributes.real("cubic_coefficient"), known->real(0));
    Formula total = source.scalar(0);
    for (Tap& tap : taps) {
      if (match.attributes.flag("exclude_outside")) {
        tap.weight = where(is_inside(tap.entry, before), tap.weight, 0);
      }
      total = total + tap.weight;
    }
    std::optional<Formula> sum;
    for (const Tap& tap : taps) {
      const Formula term = x.gather(index_of(tap.entry, before), axis) *
                           along(tap.weight / maximum(total, FLT_MIN), axis, match.rank());
      sum = sum ? *sum + term : term;
    }
    return *sum;
  }

  const Match& match;
  int64_t axis;
  Formula count = match[1].at(0, axis);
  Formula before = length(match[0], axis, f32);
  Formula after = count.cast(f32);
};

/// Returns the taps along one axis of a grid_sample, with entries that are indices.
std::vector<Tap> grid_taps(const Match& match, const Formula& grid, int64_t axis) {
  const bool corners = match.attributes.flag("align_corners");
  const Formula size = length(match[0], axis, f32);
  const Formula unit = grid.at(-1, match.rank() - 2 - axis) + 1;
  Formula position = corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
  if (match[1].element() == f64) {
    // A whole position would have come back whole from [-1, 1], had the grid not been narrowed.
    const Formula whole = position.apply(Op::round);
    position = where((position - whole).apply(Op::abs) <= size * 0x1p-22, whole, position);
  }
  const auto border = match.attributes.choice<Border>("border");
  // Further out nothing changes, until a position is too large to have neighbours.
  if (border != Border::reflection) position = clamped(position, -4, size + 3);
  const auto interpolation = match.attributes.choice<Interpolation>("interpolation");
  std::vector<Tap> taps = {{position.apply(Op::round), position.scalar(1)}};
  if (interpolation != Interpolation::nearest) taps = taps_around(position, interpolation, -0.75);
  for (Tap& tap : taps) {
    if (border == Border::zeros) tap.weight = where(is_inside(tap.entry, size), tap.weight, 0);
    if (border == Border::reflection) {
      // A mirror stands either on the last entry or just beyond it.
      const Formula period = corners ? maximum(size * 2 - 2, 1) : size * 2;
      const Formula phase = tap.entry.apply(Op::mod, {period});
      tap.entry = where(phase < size, phase, (corners ? period : period - 1) - phase);
    }
    tap.entry = index_of(tap.entry, size);
  }
  return taps;
}

/// Returns the entries [windows, taps] that a pool reads along one spatial axis. A tap on the
/// padding repeats the nearest that is not, which moves no first maximum.
Formula pooled_entries(const Match& match, int64_t axis) {
  const auto setting = [&](std::string_view name, int64_t absent) {
    const auto& list = match.attributes.integers(name);
    return list.empty() ? absent : list[axis - 1];
  };
  const int64_t taps = setting("window", 1);
  const int64_t stride = setting("strides", 1);
  const int64_t dilation = setting("dilations", 1);
  const Formula size = match[0].size(axis);
  const Formula windows = match.sizes({match.y().size(axis)});
  Formula before = size.integers({setting("pads", 0)});
  if (const auto padding = match.attributes.choice<Padding>("padding"); padding != Padding::given) {
    const Formula excess = maximum((windows - 1) * stride + ((taps - 1) * dilation + 1) - size, 0);
    before = (excess + (padding == Padding::same_upper ? 0 : 1)) / 2;
  }
  const Formula start = words(windows.iota() * stride - before).unsqueeze({1});
  const Formula first = (maximum(-start, 0) + (dilation - 1)) / dilation;
  const Formula last = (words(size) - 1 - start) / dilation;
  const Formula tap = clamped(words(size.integers(consecutive(0, taps))), first, last);
  return maximum(minimum(start + tap * dilation, words(size) - 1), 0);
}

}  // namespace

Results expand_resize(const Match& match) {
  const bool crops =
      match.attributes.choice<Coordinates>("coordinates") == Coordinates::tf_crop_and_resize;
  if (match.x().element == f64) return {};
  Formula y = match[0];
  std::optional<Formula> inside;
  for (int64_t axis = 0; axis < match.rank(); ++axis) {
    const Resizing resizing{match, axis};
    if (!resizing.changes()) continue;
    const Formula source = resizing.sources();
    y = resizing.sample(y, source);
    const Formula within = along(is_inside(source, resizing.before), axis, match.rank());
    if (crops) inside = inside ? *inside & within : within;
  }
  return {inside ? where(*inside, y, match.attributes.real("extrapolation")) : y};
}

Results expand_grid_sample(const Match& match) {
  constexpr int longest_arithmetic = 12;
  Value* grid = in_float32(match.builder, match[1], longest_arithmetic);
  if (match.x().element != f32 || grid == nullptr || grid->element() != f32) return {};
  const int64_t grid_rank = std::ssize(*match[1].type().shape) - 1;
  std::vector<Tap> pixels = {
      {along(words(match[0].positions(0)), 0, grid_rank), match[0].scalar(1)}};
  for (int64_t axis = 1; axis + 1 < match.rank(); ++axis) {
    const std::vector<Tap> taps = grid_taps(match, match[1].with(*grid), axis);
    const Formula size = length(match[0], axis, i32);
    for (const Tap& pixel : std::exchange(pixels, {})) {
      for (const Tap& tap : taps)
        pixels.push_back({pixel.entry * size + tap.entry, pixel.weight * tap.weight});
    }
  }
  const Formula rows = match[0].merge_axes(0, -1);
  std::optional<Formula> sum;
  for (const Tap& pixel : pixels) {
    const Formula term = rows.gather(pixel.entry) * pixel.weight.unsqueeze({-1});
    sum = sum ? *sum + term : term;
  }
  return {*sum};
}

Results expand_pool_indices(const Match& match) {
  Formula places = pooled_entries(match, 1);
  for (int64_t axis = 2; axis + 1 < match.rank(); ++axis) {
    const Formula both = (places * length(match[0], axis, i32)).unsqueeze({1, 3}) +
                         pooled_entries(match, axis).unsqueeze({0, 2});
    places = both.reshape({both.count(0, 2), both.count(2)});
  }
  const Formula best =
      match[0].merge_axes(1, -1).gather(places, 1).apply(Op::arg_max, {}, {{"axis", 2}});
  const Formula starts = (places.positions(0) * places.size(1)).unsqueeze({1});
  return {
      places.flattened().gather(best + starts).cast(i64).reshape({match.sizes(*match.y().shape)})};
}

}  // namespace pith
