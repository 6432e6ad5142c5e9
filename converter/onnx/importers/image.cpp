// The operators that sample, crop and fold images, and those of object detectors.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

/// Returns how far apart neighbours along each axis are in row-major order, given the sizes.
Formula row_major_strides(const Formula& sizes) {
  return sizes.apply(Op::accumulate, {0},
                     {{"combine", Combine::mul}, {"exclusive", true}, {"reverse", true}});
}

/// Lists every point of a box with these sizes, in row-major order, as i64 [points, axes].
Formula lattice(const Formula& sizes) {
  const Formula numbers = product_of(sizes).iota().unsqueeze({1});
  return (numbers / row_major_strides(sizes)).apply(Op::rem, {sizes});
}

/// A grid lists a point's coordinates from the last axis to the first.
Formula reversed_coordinates(const Formula& points) {
  const Formula last = points.integers({-1});
  return points.apply(Op::slice, {last, points.integers({INT64_MIN}), last, last});
}

/// A sliding window's attributes, as vectors. One that is absent is a scalar, and so suits any
/// rank.
struct Sliding {
  Sliding(NodeImport& node, const Formula& any)
      : strides(list(node, "strides", 1, any)),
        dilations(list(node, "dilations", 1, any)),
        pads_before(list(node, "pads", 0, any)),
        pads_after(pads_before) {
    if (pads_before.type().has_rank(0)) return;
    const Formula pads = pads_before.reshape({2, -1});
    pads_before = pads.at(0, 0);
    pads_after = pads.at(0, 1);
  }

  static Formula list(NodeImport& node, std::string_view name, int64_t least, const Formula& any) {
    const auto entries = window_list(node, name, node.integers(name, {}).size(), least);
    return entries.empty() ? any.with(node.builder().integer(least)) : any.integers(entries);
  }

  /// Returns in how many places the window fits, along each axis.
  Formula places(const Formula& image, const Formula& window) const {
    return (image + pads_before + pads_after - (window - 1) * dilations - 1) / strides + 1;
  }

  /// Returns the point of the image under each tap in each place, as i64 [places, taps, axes].
  Formula points(const Formula& image, const Formula& window) const {
    const Formula corners = lattice(places(image, window)) * strides - pads_before;
    return corners.unsqueeze({1}) + lattice(window) * dilations;
  }

  Formula strides;
  Formula dilations;
  Formula pads_before;
  Formula pads_after;
};

void import_grid_sample(NodeImport& node) {
  const auto interpolation =
      node.choice<Interpolation>("mode", {{"linear", Interpolation::linear},
                                          {"bilinear", Interpolation::linear},
                                          {"nearest", Interpolation::nearest},
                                          {"cubic", Interpolation::cubic},
                                          {"bicubic", Interpolation::cubic}});
  const auto border = node.choice<Border>(
      "padding_mode",
      {{"zeros", Border::zeros}, {"border", Border::border}, {"reflection", Border::reflection}});
  const Formula x = input_term(node, 0);
  const Formula grid = input_term(node, 1);
  const size_t rank = node.opset() < 20 ? 4 : node.rank_of(grid.type().ranked() ? grid : x);
  if (rank < 3) throw TypeError("GridSample needs at least 3 axes, not {}", rank);
  expect_rank(x, rank, "the input");
  expect_rank(grid, rank, "the grid");
  const Formula pixels = interpolation == Interpolation::nearest ? x
                         : is_real(x.element())                  ? widened(x)
                                                                 : x.cast(ElementType::f64);
  const Formula y = emit(Op::grid_sample, {to_channels_last(pixels, rank - 2), widened(grid)},
                         {{"interpolation", interpolation},
                          {"border", border},
                          {"align_corners", node.flag("align_corners")}});
  node.set_output(to_channels_first(y, rank - 2).cast(x.element()));
}

void import_affine_grid(NodeImport& node) {
  const Formula theta = input_term(node, 0);
  expect_rank(theta, 3, "theta");
  const ElementType element = widened(theta).element();
  const Formula sizes = input_term(node, 1).slice(0, 2);
  const Formula lengths = sizes.cast(element);
  const Formula steps = lattice(sizes).cast(element) * 2;
  const Formula unit =
      node.flag("align_corners") ? steps / maximum(lengths - 1, 1) - 1 : (steps + 1) / lengths - 1;
  const Formula homogeneous = reversed_coordinates(unit).pad(1, 0, 1, 1);
  const Formula grid = matmul(homogeneous, widened(theta), {{"transpose_b", true}});
  node.set_output(grid.reshape({theta.size(0), sizes, theta.size(1)}).cast(theta.element()));
}

/// Samples the image under every displaced tap, and convolves the samples of each place.
void import_deform_conv(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula weights = input_term(node, 1);
  expect_axis(x, 2);
  const size_t axes = node.rank_of(x) - 2;
  expect_rank(weights, axes + 2, "the weight tensor");
  const int64_t groups = node.integer("group", 1);
  const int64_t offset_groups = node.integer("offset_group", 1);
  if (std::min(groups, offset_groups) < 1 || std::max(groups, offset_groups) > INT32_MAX) {
    node.invalid("there cannot be {} groups and {} offset groups", groups, offset_groups);
  }
  const auto stated_window = window_list(node, "kernel_shape", axes, 1);
  const Formula window = stated_window.empty() ? weights.shape(2) : x.integers(stated_window);
  const Sliding sliding(node, x);
  const Formula places = sliding.places(x.shape(2), window);
  const Formula place_count = product_of(places);
  const Formula taps = product_of(window);
  const Formula images = x.size(0) * offset_groups;
  const auto by_place = [&](const Formula& field, double width) {
    return field.reshape({images, taps, width, place_count}).transpose({0, 3, 1, 2});
  };

  // Double precision keeps whole coordinates whole on their way to [-1, 1] and back.
  const Formula points = sliding.points(x.shape(2), window).cast(ElementType::f64) +
                         by_place(input_term(node, 2), axes).cast(ElementType::f64);
  const Formula grid = (points * 2 + 1) / x.shape(2).cast(ElementType::f64) - 1;
  const Formula image = widened(x).split_axis(1, offset_groups).merge_axes(0, 2);
  Formula samples =
      emit(Op::grid_sample, {to_channels_last(image, axes), reversed_coordinates(grid)},
           {{"interpolation", Interpolation::linear}});
  if (const auto mask = optional_term(node, 4)) samples = samples * by_place(widened(*mask), 1);
  if (offset_groups > 1) {
    const Formula by_group = samples.reshape({x.size(0), 1.0 * offset_groups, samples.shape(1)});
    samples = by_group.transpose({0, 2, 3, 1, 4}).merge_axes(3);
  }

  const Formula filters = widened(weights).reshape({weights.shape(0, 2), 1, taps});
  Formula::List operands = {to_channels_last(filters, 2)};
  if (const auto bias = optional_term(node, 3)) operands.push_back(widened(*bias));
  const Formula y = samples.apply(Op::conv, operands, {{"groups", groups}});
  node.set_output(
      to_channels_first(y.reshape({x.size(0), places, weights.size(0)}), axes).cast(x.element()));
}

/// Adds each tap of each place to its pixel. Taps on the padding go to one spare pixel.
void import_col2im(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula image = input_term(node, 1);
  const Formula window = input_term(node, 2);
  expect_rank(x, 3, "the input");
  const Formula points = Sliding(node, x).points(image, window);
  const Formula pixels = product_of(image);
  const Formula inside = ((0 <= points) & (points < image)).reduce(Op::reduce_min, {2}, true);
  const Formula targets = where(inside, (points * row_major_strides(image)).sum(2, true), pixels);

  const Formula channels = x.size(1) / product_of(window);
  const Formula values = promoted(x);
  const Formula columns = values.reshape({x.size(0), channels, product_of(window), x.size(2)});
  const Formula blank = values.scalar(0).expand({pixels + 1, x.size(0), channels});
  const Formula sums = blank.apply(Op::scatter_nd, {targets, columns.transpose({3, 2, 0, 1})},
                                   {{"combine", Combine::add}});
  const Formula y = sums.slice(0, 0, pixels).transpose({1, 2, 0});
  node.set_output(y.reshape({x.size(0), channels, image}).cast(x.element()));
}

void import_center_crop_pad(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula axes = node.has("axes") ? x.integers(node.integers("axes")) : x.axes();
  const Formula growth = input_term(node, 1).cast(ElementType::i64) - x.shape().gather(axes);
  const Formula before = growth / 2;
  node.set_output(x.apply(Op::pad, {concat({before, growth - before}, 0), x.scalar(0), axes}));
}

void import_roi_align(NodeImport& node) {
  const bool half_pixel =
      node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
  const Attributes attributes = {
      {"height", node.integer("output_height", 1)},
      {"width", node.integer("output_width", 1)},
      {"samples", std::max<int64_t>(node.integer("sampling_ratio", 0), 0)},
      {"scale", node.real("spatial_scale", 1)},
      {"maximum", node.choice<bool>("mode", {{"avg", false}, {"max", true}})},
      {"half_pixel", half_pixel}};
  const Formula x = input_term(node, 0);
  expect_rank(x, 4, "the input");
  const Formula y =
      emit(Op::roi_align,
           {to_channels_last(widened(x), 2), widened(input_term(node, 1)), input_term(node, 2)},
           attributes);
  node.set_output(to_channels_first(y, 2).cast(x.element()));
}

/// How one region of MaxRoiPool is cut along one axis.
struct Bins {
  /// [bins, longest bin]: the entries of each, of which a shorter one repeats its last.
  Formula entries;
  /// [bins, 1]
  Formula filled;
};

Bins cut_into_bins(const Formula& first, const Formula& last, int64_t count, const Formula& size) {
  const Formula step = maximum(last - first + 1, 1) / count;
  const Formula edges = first.integers({count + 1}).iota().cast(first.element()) * step;
  const auto bound = [&](const Formula& edge) {
    return minimum(maximum((edge + first).cast(ElementType::i64), 0), size).unsqueeze({1});
  };
  const Formula starts = bound(edges.slice(0, 0, count).apply(Op::floor));
  const Formula ends = bound(edges.slice(0, 1).apply(Op::ceil));
  const Formula longest = maximum((ends - starts).reduce(Op::reduce_max, {0}), 1);
  return {maximum(minimum(starts + longest.iota(), ends - 1), 0), starts < ends};
}

/// Loops over the regions, so that only one region's pixels are gathered at a time.
void import_max_roi_pool(NodeImport& node) {
  const std::vector<int64_t> bins = window_list(node, "pooled_shape", 2, 1);
  if (bins.empty()) node.invalid("MaxRoiPool needs the attribute `pooled_shape`");
  const Formula x = input_term(node, 0);
  const Formula regions = widened(input_term(node, 1));
  expect_rank(x, 4, "the input");
  expect_rank(regions, 2, "the list of regions");
  const Formula scaled = regions.slice(1, 1) * node.real("spatial_scale", 1);
  Value& corners = scaled.apply(Op::sign) * (scaled.apply(Op::abs) + 0.5).apply(Op::floor);
  Value& images = regions.at(1, 0).cast(ElementType::i64);
  Value& pixels = to_channels_last(x, 2).merge_axes(0, 3);
  Value& height = x.size(2);
  Value& width = x.size(3);
  Value& always = node.builder().scalar(ElementType::boolean, 1);

  const auto pool = [&](Builder& body, Value& iteration, const Values&) {
    const Formula index(body, iteration);
    const Formula box = index.with(corners).gather(index);
    const Bins rows = cut_into_bins(box.at(0, 1), box.at(0, 3), bins[0], index.with(height));
    const Bins columns = cut_into_bins(box.at(0, 0), box.at(0, 2), bins[1], index.with(width));
    const Formula lines = index.with(images).gather(index) * index.with(height) + rows.entries;
    const Formula picks = lines.unsqueeze({2, 3}) * index.with(width) + columns.entries;
    const Formula peaks = index.with(pixels).gather(picks).reduce(Op::reduce_max, {1, 3});
    const Formula pooled = where(rows.filled.unsqueeze({2}) & columns.filled, peaks, 0);
    return Builder::Iteration{&always, {}, {pooled}};
  };
  Value& count = regions.size(0).reshape({});
  node.set_output(
      to_channels_first(x.with(*node.builder().emit_loop(&count, always, {}, pool)[0]), 2));
}

void import_non_max_suppression(NodeImport& node) {
  node.set_output(node.builder().emit(Op::non_max_suppression, all_inputs(node),
                                      {{"centred", node.flag("center_point_box")}}));
}

}  // namespace

std::vector<Importer> image_importers() {
  return {
      {domain::onnx, "AffineGrid", 20, import_affine_grid},
      {domain::onnx, "CenterCropPad", 18, import_center_crop_pad},
      {domain::onnx, "Col2Im", 18, import_col2im},
      {domain::onnx, "DeformConv", 19, import_deform_conv},
      {domain::onnx, "GridSample", 16, import_grid_sample},
      {domain::onnx, "ImageDecoder", 20, nullptr,
       "it would put image codecs into the runtime. Decode images in the app"},
      {domain::onnx, "MaxRoiPool", 1, import_max_roi_pool},
      {domain::onnx, "NonMaxSuppression", 10, import_non_max_suppression},
      {domain::onnx, "RoiAlign", 10, import_roi_align},
  };
}

}  // namespace pith
