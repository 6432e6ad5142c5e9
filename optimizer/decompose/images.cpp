// Resizing and sampling as blends of gathered entries, and the suppression of boxes as a loop.
// Where sizes are fixed, the indices and weights fold to constants.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "optimizer/decompose/decompositions.h"

namespace pith {
namespace {

using enum ElementType;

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

/// A `sharpness` below 1 widens the filter, against aliasing.
std::vector<Tap> taps_around(const Formula& position, Interpolation interpolation, double a,
                             double sharpness = 1) {
  const auto radius =
      static_cast<int>(std::ceil((interpolation == Interpolation::cubic ? 2 : 1) / sharpness));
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
  return maximum(words(clamped(entry, 0, size - 1)), 0);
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

  /// The number of taps follows from it, so it must be known by now.
  double sharpness() const {
    if (!match.attributes.flag("antialias")) return 1;
    const Constant* scale =
        (match.has(2) ? match[2].at(0, axis) : after / before).value().constant();
    if (scale == nullptr || !(scale->real(0) > 0x1p-8)) throw TypeError("there are too many taps");
    return std::min(scale->real(0), 1.0);
  }

  Formula sample(const Formula& x, const Formula& source) const {
    const auto interpolation = match.attributes.choice<Interpolation>("interpolation");
    if (interpolation == Interpolation::nearest)
      return x.gather(index_of(nearest(source), before), axis);
    std::vector<Tap> taps =
        taps_around(source, interpolation, match.attributes.real("cubic_coefficient"), sharpness());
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
std::vector<Tap> grid_taps(const Match& match, int64_t axis) {
  const bool corners = match.attributes.flag("align_corners");
  const Formula size = length(match[0], axis, f32);
  const Formula unit = match[1].at(-1, match.rank() - 2 - axis) + 1;
  const Formula position = corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
  const auto interpolation = match.attributes.choice<Interpolation>("interpolation");
  std::vector<Tap> taps = {{position.apply(Op::round), position.scalar(1)}};
  if (interpolation != Interpolation::nearest) taps = taps_around(position, interpolation, -0.75);
  for (Tap& tap : taps) {
    const auto border = match.attributes.choice<Border>("border");
    if (border == Border::zeros) tap.weight = tap.weight * is_inside(tap.entry, size).cast(f32);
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

/// Returns which of some boxes [count, 4] overlap the one at `chosen` by more than `threshold`.
Formula overlapped(const Formula& boxes, const Formula& chosen, const Formula& threshold,
                   bool centred) {
  const Formula a = boxes.slice(1, 0, 2);
  const Formula b = boxes.slice(1, 2);
  const Formula low = centred ? a - b / 2 : minimum(a, b);
  const Formula high = centred ? a + b / 2 : maximum(a, b);
  const auto area = [](const Formula& sides) { return sides.reduce(Op::reduce_prod, {1}); };
  const Formula areas = area(high - low);
  const Formula shared =
      area(maximum(minimum(high, high.gather(chosen)) - maximum(low, low.gather(chosen)), 0));
  return (shared > 0) & (shared / (areas + areas.gather(chosen) - shared) > threshold);
}

/// Adds to `found` a row for each box that a list of scores keeps. `place` is its batch and class.
Value& suppress(const Match& match, const Formula& found, const Formula& place) {
  const auto setting = [&](size_t operand, ElementType element, double absent) {
    const bool given = match.has(operand) && match[operand].type().count() != 0;
    return given ? found.with(match[operand]).reshape({})
                 : found.with(match.builder.scalar(element, absent));
  };
  // Whatever the body reads is built before the loop.
  const Formula boxes = found.with(found.with(match[0]).gather(place.at(0, 0)));
  const Formula scores = found.with(match[1]).gather(place.at(0, 0)).gather(place.at(0, 1));
  const Formula candidates = scores > setting(4, f32, -INFINITY);
  const auto any = [](const Formula& flags) { return flags.reduce(Op::reduce_max, {0}); };
  const Formula threshold = found.with(setting(3, f32, 0));
  Value& limit = setting(2, i64, 0);
  Value& has_any = any(candidates);
  const auto step = [&](Builder& body, Value& /*count*/, const Values& state) {
    const Formula left(body, *state[1]);
    const Formula best =
        where(left, maximum(scores.within(body), -FLT_MAX), -INFINITY).apply(Op::arg_max);
    const Formula hidden = overlapped(boxes.within(body), best, threshold.within(body),
                                      match.attributes.flag("centred")) |
                           equals(left.positions(0), best);
    const Formula row = concat({place.within(body), best.unsqueeze({0})}, 0).unsqueeze({0});
    const Formula still = left & hidden.apply(Op::not_);
    return Builder::Iteration{&any(still).value(), {concat({left.with(*state[0]), row}, 0), still}};
  };
  return *found.builder().emit_loop(&limit, has_any, {found, candidates}, step)[0];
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
  if (match.x().element != f32 || match[1].element() != f32) return {};
  const int64_t grid_rank = std::ssize(*match[1].type().shape) - 1;
  std::vector<Tap> pixels = {
      {along(words(match[0].positions(0)), 0, grid_rank), match[0].scalar(1)}};
  for (int64_t axis = 1; axis + 1 < match.rank(); ++axis) {
    const std::vector<Tap> taps = grid_taps(match, axis);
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

Results expand_suppression(const Match& match) {
  Value& always = match.builder.scalar(boolean, 1);
  const Formula classes = match[1].with(match[1].size(1));
  Value& lists = match[1].count(0, 2).reshape({});
  Value& none = match.builder.constant(Constant::of<int64_t>({0, 3}, {}));
  const auto step = [&](Builder& body, Value& number, const Values& state) {
    const Formula list(body, number);
    const Formula place = concat({list / classes, list.apply(Op::mod, {classes})}, 0);
    return Builder::Iteration{&always, {suppress(match, list.with(*state[0]), place)}};
  };
  return {classes.with(*match.builder.emit_loop(&lists, always, {none}, step)[0])};
}

}  // namespace pith
