// Resize and its forerunner Upsample.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

using enum ElementType;

/// The result's sizes, and the scales where the ratio of sizes does not say the same.
struct Target {
  Formula sizes;
  std::optional<Formula> scales = {};
};

struct Fraction {
  int64_t numerator;
  int64_t denominator;
};

/// Recognizes a scale that is a multiple of 1/64 or the reciprocal of a whole number.
std::optional<Fraction> as_fraction(double scale) {
  constexpr double largest = 1 << 20;
  if (scale > largest || scale < 1 / largest) return std::nullopt;
  if (const double parts = scale * 64; parts == std::floor(parts)) {
    const int64_t shared = std::gcd(static_cast<int64_t>(parts), int64_t{64});
    return Fraction{static_cast<int64_t>(parts) / shared, 64 / shared};
  }
  const double whole = std::round(1 / scale);
  if (static_cast<float>(1 / whole) != scale) return std::nullopt;
  return Fraction{1, static_cast<int64_t>(whole)};
}

/// Computes floor(size * scale): in integers if that keeps a symbolic size exact, else in float32.
Target scaled_target(NodeImport& node, const Formula& x, const Formula& scales) {
  const Constant* known = scales.value().constant();
  if (known == nullptr) return {(x.shape().cast(f32) * scales).cast(i64), scales};

  Formula::List sizes;
  bool whole = true;
  for (const double scale : known->reals()) {
    if (!(scale > 0) || std::isinf(scale)) node.invalid("it cannot scale by {}", scale);
    const Formula size = x.size(std::ssize(sizes));
    const std::optional<Fraction> exact = as_fraction(scale);
    whole &= exact && exact->denominator == 1;
    sizes.push_back(exact ? size * x.integers({exact->numerator}) / x.integers({exact->denominator})
                          : (size.cast(f32) * scale).cast(i64));
  }
  return {concat(sizes, 0), whole ? std::nullopt : std::optional(scales)};
}

void require_length(const Formula& list, const char* role, size_t length) {
  const std::optional<Shape> shape = list.type().fixed_shape();
  if (shape && *shape != Shape{static_cast<int64_t>(length)}) {
    throw TypeError("its {} should be {} numbers, but the shape is {}", role, length,
                    to_string(*shape));
  }
}

/// The axes that a Resize's operands speak of.
class ResizedAxes {
 public:
  ResizedAxes(NodeImport& node, const Formula& x, const Formula& list) {
    const std::optional<Shape> length = list.type().fixed_shape();
    std::vector<int64_t> listed = node.integers("axes", {});
    const bool by_list = !x.type().ranked() && listed.empty() && length;
    rank_ = by_list ? element_count(*length) : node.rank_of(x);
    if (rank_ == 0 || rank_ > limits::rank) throw TypeError("it cannot resize {} axes", rank_);
    if (listed.empty()) listed = consecutive(0, static_cast<int64_t>(rank_));
    for (const int64_t axis : listed) {
      const auto counted = static_cast<int64_t>(node.axis_in(axis, rank_));
      if (std::ranges::count(axes_, counted) > 0) node.invalid("axis {} is listed twice", axis);
      axes_.push_back(counted);
    }
  }

  int64_t count() const { return std::ssize(axes_); }
  Formula pick(const Formula& whole) const { return whole.gather(whole.integers(axes_)); }

  /// Returns an entry for every axis: from `list` where it has one, and else from `others`.
  Formula spread(const Formula& list, const Formula& others) const {
    if (axes_.size() == rank_ && std::ranges::is_sorted(axes_)) return list;
    std::vector<int64_t> sources = consecutive(0, rank_);
    for (int64_t i = 0; i < count(); ++i) sources[axes_[i]] = std::ssize(sources) + i;
    return concat({others, list}, 0).gather(list.integers(sources));
  }
  Formula spread(const Formula& list, double other) const {
    return spread(list, list.reals(std::vector(rank_, other)));
  }

 private:
  size_t rank_;
  std::vector<int64_t> axes_;
};

Target sized_target(const Formula& x, const Formula& sizes, const ResizedAxes& axes,
                    std::optional<Op> common_scale) {
  if (!common_scale) return {axes.spread(sizes, x.shape())};
  const Formula before = axes.pick(x.shape()).cast(f64);
  const Formula scale = (sizes.cast(f64) / before).reduce(*common_scale, {0}, true);
  return {axes.spread((before * scale + 0.5).cast(i64), x.shape()),
          axes.spread(scale.cast(f32).expand({x.integers({axes.count()})}), 1)};
}

Formula resize(const Formula& x, const Target& target, const std::optional<Formula>& region,
               const Attributes& attributes) {
  const bool blends = attributes.choice<Interpolation>("interpolation") != Interpolation::nearest;
  const ElementType element = x.element();
  const bool needs_double = is_integer(element) && size_of(element) > 2;
  const Formula source = !blends ? x : needs_double ? x.cast(f64) : widened(x);
  Builder& builder = x.builder();
  const Values operands = {source.value(), target.sizes.value(),
                           target.scales ? &target.scales->value() : nullptr,
                           region ? &region->value() : nullptr};
  const Formula result(builder, builder.emit(Op::resize, operands, attributes));
  return (blends && !is_real(element) ? result.apply(Op::round) : result).cast(element);
}

/// Imports Upsample and Resize-10, whose nearest neighbour is the one before where an axis grows,
/// and the one after where it shrinks.
void import_by_scales(NodeImport& node, const Formula& scales) {
  using enum Interpolation;
  const auto interpolation = node.choice<Interpolation>(
      "mode", {{"nearest", nearest}, {"linear", linear}, {"bilinear", linear}});
  Formula x = input_term(node, 0);
  require_length(scales, "scales", ResizedAxes(node, x, scales).count());
  const auto scale_by = [&](const Formula& part, NearestMode rounding) {
    const Constant* known = part.value().constant();
    if (known != nullptr && known->is_uniform() && known->real(0) == 1) return;
    x = resize(x, scaled_target(node, x, part), {},
               {{"interpolation", interpolation},
                {"coordinates", Coordinates::asymmetric},
                {"nearest", rounding}});
  };
  if (interpolation == nearest) {
    scale_by(minimum(scales, 1), NearestMode::ceil);
    scale_by(maximum(scales, 1), NearestMode::floor);
  } else {
    scale_by(scales, {});
  }
  node.set_output(x);
}

void import_upsample_1(NodeImport& node) {
  const std::vector<float> scales = {1, 1, node.real("height_scale"), node.real("width_scale")};
  import_by_scales(node, input_term(node, 0).constant(Constant::of({4}, scales)));
}

void import_upsample_7(NodeImport& node) {
  const Constant scales = vector_of(node.reals("scales"));
  import_by_scales(node, input_term(node, 0).constant(scales));
}

void import_resize_10(NodeImport& node) { import_by_scales(node, input_term(node, 1)); }

Attributes read_sampling(NodeImport& node) {
  using enum Coordinates;
  const auto interpolation =
      node.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest},
                                          {"linear", Interpolation::linear},
                                          {"cubic", Interpolation::cubic}});
  const auto coordinates = node.choice<Coordinates>("coordinate_transformation_mode",
                                                    {{"half_pixel", half_pixel},
                                                     {"half_pixel_symmetric", half_pixel_symmetric},
                                                     {"pytorch_half_pixel", pytorch_half_pixel},
                                                     {"align_corners", align_corners},
                                                     {"asymmetric", asymmetric},
                                                     {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                                     {"tf_crop_and_resize", tf_crop_and_resize}});
  const auto nearest = node.choice<NearestMode>(
      "nearest_mode", {{"round_prefer_floor", NearestMode::round_prefer_floor},
                       {"round_prefer_ceil", NearestMode::round_prefer_ceil},
                       {"floor", NearestMode::floor},
                       {"ceil", NearestMode::ceil}});
  const float cubic_coefficient = node.real("cubic_coeff_a", -0.75F);
  return {{"interpolation", interpolation},
          {"coordinates", coordinates},
          {"nearest", interpolation == Interpolation::nearest ? nearest : NearestMode{}},
          {"cubic_coefficient", interpolation == Interpolation::cubic ? cubic_coefficient : 0.0F},
          {"extrapolation", node.real("extrapolation_value", 0.0F)},
          {"exclude_outside", node.flag("exclude_outside")},
          {"antialias", node.flag("antialias")}};
}

/// An empty tensor stands for an omitted one.
std::optional<Formula> given(NodeImport& node, size_t index) {
  const std::optional<Formula> list = optional_term(node, index);
  return list && list->type().is_surely_empty() ? std::nullopt : list;
}

void import_resize(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Attributes sampling = read_sampling(node);
  const auto common_scale = node.choice<std::optional<Op>>(
      "keep_aspect_ratio_policy",
      {{"stretch", {}}, {"not_larger", Op::reduce_min}, {"not_smaller", Op::reduce_max}});
  const std::optional<Formula> roi = given(node, 1);
  const std::optional<Formula> scales = given(node, 2);
  const std::optional<Formula> sizes = given(node, 3);
  if (sizes ? scales && scales->type().fixed_shape() : !scales) {
    node.invalid("it needs either scales or sizes");
  }
  const Formula& list = sizes ? *sizes : *scales;
  const ResizedAxes axes(node, x, list);
  require_length(list, sizes ? "sizes" : "scales", axes.count());

  std::optional<Formula> region;
  if (sampling.choice<Coordinates>("coordinates") == Coordinates::tf_crop_and_resize) {
    if (!roi) node.invalid("tf_crop_and_resize needs a roi");
    require_length(*roi, "roi", 2 * axes.count());
    const Formula bounds = roi->cast(f32).reshape({2, x.integers({axes.count()})});
    region = concat({axes.spread(bounds.at(0, 0), 0), axes.spread(bounds.at(0, 1), 1)}, 0);
  }
  const Target target = sizes ? sized_target(x, *sizes, axes, common_scale)
                              : scaled_target(node, x, axes.spread(*scales, 1));
  node.set_output(resize(x, target, region, sampling));
}

}  // namespace

std::vector<Importer> resize_importers() {
  return {
      {domain::onnx, "Resize", 10, import_resize_10},
      {domain::onnx, "Resize", 11, import_resize},
      {domain::onnx, "Upsample", 1, import_upsample_1},
      {domain::onnx, "Upsample", 7, import_upsample_7},
      {domain::onnx, "Upsample", 9, import_resize_10},
  };
}

}  // namespace pith
