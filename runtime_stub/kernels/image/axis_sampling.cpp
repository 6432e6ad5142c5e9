#include "runtime_stub/kernels/image/axis_sampling.h"

#include <algorithm>
#include <cmath>

#include "runtime_stub/kernels/elementwise/convert.h"

namespace pith::runtime {
namespace {

/// Takes a position in the result to one in the operand.
struct CoordinateMap {
  double scale() const { return given_scale != nullptr ? *given_scale : after / before; }

  /// The ratio of sizes is never rounded, so that exact ties stay ties. A given scale has been
  /// rounded already, and rounding the quotient likewise makes 3 / 0.6 come out as 5.
  double unscaled(double position) const {
    if (given_scale == nullptr) return position * before / after;
    const double quotient = position / *given_scale;
    const double half = std::round(2 * quotient) / 2;
    return static_cast<float>(quotient) == half ? half : quotient;
  }

  double operator()(int64_t index) const {
    const auto position = static_cast<double>(index);
    const double centred = unscaled(position + 0.5) - 0.5;
    switch (coordinates) {
      case Coordinates::half_pixel: return centred;
      case Coordinates::half_pixel_symmetric: return centred + (before - unscaled(after)) / 2;
      case Coordinates::pytorch_half_pixel: return after > 1 ? centred : 0;
      case Coordinates::align_corners: return after > 1 ? position * (before - 1) / (after - 1) : 0;
      case Coordinates::asymmetric: return unscaled(position);
      case Coordinates::tf_half_pixel_for_nn: return centred + 0.5;
      case Coordinates::tf_crop_and_resize: break;
    }
    const double along = after > 1 ? position / (after - 1) : 0.5;
    return static_cast<float>((start + along * (end - start)) * (before - 1));
  }

  bool is_outside(double source) const {
    return coordinates == Coordinates::tf_crop_and_resize && !(source >= 0 && source <= before - 1);
  }

  Coordinates coordinates;
  double before;
  double after;
  const float* given_scale = nullptr;
  double start = 0;
  double end = 1;
};

double nearest_entry(NearestMode mode, double source) {
  switch (mode) {
    case NearestMode::round_prefer_floor: return std::ceil(source - 0.5);
    case NearestMode::round_prefer_ceil: return std::floor(source + 0.5);
    case NearestMode::floor: return std::floor(source);
    case NearestMode::ceil: break;
  }
  return std::ceil(source);
}

struct Filter {
  Filter(const Attributes& attributes, double scale, int64_t size)
      : cubic(attributes.choice<Interpolation>("interpolation") == Interpolation::cubic),
        exclude_outside(attributes.flag("exclude_outside")),
        coefficient(attributes.real("cubic_coefficient")),
        sharpness(attributes.flag("antialias") ? std::min(scale, 1.0) : 1),
        radius(static_cast<int64_t>(std::ceil((cubic ? 2 : 1) / sharpness))),
        size(size),
        taps(std::min(2 * radius, size)) {}

  /// Writes the weights around a position, and returns the entry that the first belongs to.
  int64_t place(double source, double* weights) const {
    const int64_t begin = static_cast<int64_t>(std::floor(source)) - radius + 1;
    const int64_t first = std::clamp<int64_t>(begin, 0, size - taps);
    std::fill_n(weights, taps, 0);
    double total = 0;
    for (int64_t entry = begin; entry < begin + 2 * radius; ++entry) {
      const int64_t inside = std::clamp<int64_t>(entry, 0, size - 1);
      if (exclude_outside && inside != entry) continue;
      const double distance = std::abs(static_cast<double>(entry) - source) * sharpness;
      const double weight =
          cubic ? cubic_filter(distance, coefficient) : std::max(1 - distance, 0.0);
      weights[inside - first] += weight;
      total += weight;
    }
    for (int64_t tap = 0; tap < taps && total != 0; ++tap) weights[tap] /= total;
    return first;
  }

  bool cubic;
  bool exclude_outside;
  double coefficient;
  double sharpness;
  int64_t radius;
  int64_t size;
  int64_t taps;
};

Status place_filters(const KernelCall& call, size_t axis, const CoordinateMap& map, int64_t* first,
                     AxisSampling& sampling) {
  const Tensor& x = call.input(0);
  const int64_t count = call.output().shape[axis];
  const Filter filter(call.attributes, map.scale(), x.shape[axis]);
  const ElementType type = x.element == ElementType::f64 ? ElementType::f64 : ElementType::f32;
  const auto row_bytes = static_cast<int64_t>(filter.taps * size_of(type));
  auto* const exact = call.context.scratch<double>(filter.taps);
  auto* const weights = call.context.scratch<std::byte>(count * row_bytes);
  if (exact == nullptr || weights == nullptr) return Status::out_of_memory();
  sampling = {filter.taps, first, weights};
  if (call.context.only_measures) return {};
  for (int64_t index = 0; index < count; ++index) {
    const double source = map(index);
    first[index] = AxisSampling::outside;
    if (map.is_outside(source)) continue;
    first[index] = filter.place(source, exact);
    convert_row(ElementType::f64, exact, type, weights + index * row_bytes, filter.taps);
  }
  return {};
}

}  // namespace

Status sample_axis(const KernelCall& call, size_t axis, AxisSampling& sampling) {
  const Tensor& x = call.input(0);
  const int64_t count = call.output().shape[axis];
  CoordinateMap map{call.attributes.choice<Coordinates>("coordinates"),
                    static_cast<double>(x.shape[axis]), static_cast<double>(count)};
  const Tensor* scales = call.optional_input(2);
  const Tensor* region = call.optional_input(3);
  // While measuring, these may not be there yet, and then could change any axis.
  const bool is_known = (scales == nullptr || scales->data != nullptr) &&
                        (region == nullptr || region->data != nullptr);
  if (scales != nullptr && is_known) map.given_scale = scales->as<float>() + axis;
  if (region != nullptr && is_known) {
    map.start = region->as<float>()[axis];
    map.end = region->as<float>()[axis + x.rank()];
  }
  if (const double ratio = map.scale() * map.before / map.after; !(ratio > 0.25 && ratio < 4)) {
    return Status::error(StatusCode::invalid_input, "the scale %g does not suit axis %zu",
                         map.scale(), axis);
  }
  sampling = {};
  const bool stays = map.after == map.before && map.scale() == 1 && map.start == 0 && map.end == 1;
  if (stays && is_known) return {};

  auto* const first = call.context.scratch<int64_t>(count);
  if (first == nullptr) return Status::out_of_memory();
  if (call.attributes.choice<Interpolation>("interpolation") != Interpolation::nearest) {
    return place_filters(call, axis, map, first, sampling);
  }
  sampling.first = first;
  if (call.context.only_measures) return {};
  const auto mode = call.attributes.choice<NearestMode>("nearest");
  for (int64_t index = 0; index < count; ++index) {
    const double source = map(index);
    const double entry = std::clamp(nearest_entry(mode, source), 0.0, map.before - 1);
    first[index] = map.is_outside(source) ? AxisSampling::outside : static_cast<int64_t>(entry);
  }
  return {};
}

}  // namespace pith::runtime
