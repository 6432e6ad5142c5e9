// Averages and scalings between a `dequantize` and a `quantize`, as one kernel on bytes. The other
// rules would cut them into pieces whose values have no grid.
#include <algorithm>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Convolves each channel by itself, with all of its taps alike.
Formula depthwise(const Formula& x, std::span<const double> weights,
                  std::span<const int64_t> window, const Formula::List& bias,
                  const Attributes& attributes) {
  Shape shape = {std::ssize(weights)};
  shape.append(window);
  shape.push_back(1);
  std::vector<double> taps;
  for (const double weight : weights) taps.insert(taps.end(), element_count(window), weight);
  Formula::List operands = {x.constant(Constant::of_reals(f32, shape, taps))};
  operands.insert(operands.end(), bias.begin(), bias.end());
  return x.apply(Op::conv, operands, attributes.with({{"groups", std::ssize(weights)}}));
}

// average_pool(x) -> a depthwise conv(x, 1 / taps), which XNNPACK takes on bytes
Results average_by_convolution(const Match& match) {
  constexpr int64_t most_taps = 25;
  const std::optional<int64_t> channels = match.x().size(-1).constant();
  if (!channels || match.rank() > 4 || !is_between_grids(match.node)) return {};
  const std::vector<WindowAxis> axes = window_of(match.node);
  const bool counts_pads = match.attributes.flag("count_pads") && !match.attributes.flag("ceil");
  const std::span<const int64_t> window = match.attributes.integers("window");
  const bool keeps_grid = source_grid(match[0]) == target_grid(match.node.output());
  if ((!counts_pads && !std::ranges::all_of(axes, &WindowAxis::is_unpadded)) ||
      (keeps_grid && element_count(window) > most_taps)) {
    return {};
  }
  Attributes placement;
  for (const std::string_view name : {"strides", "dilations", "pads", "padding"}) {
    if (const auto* value = match.attributes.find(name)) placement.set({name, *value});
  }
  const std::vector<double> weights(*channels, 1.0 / static_cast<double>(element_count(window)));
  return {depthwise(match[0], weights, window, {}, placement)};
}

// average_pool(x) {pads} -> slice(average_pool(x) {SAME, stride 1}), where no share of a window
// has to be divided out
Results average_everywhere(const Match& match) {
  if (match.rank() > 4 || padding_of(match.node) || !is_between_grids(match.node)) return {};
  const std::vector<WindowAxis> axes = window_of(match.node);
  const std::span<const int64_t> pads = match.attributes.integers("pads");
  const bool counts_pads = match.attributes.flag("count_pads") && !pads.empty();
  if (match.attributes.flag("count_pads") && match.attributes.integer("padding") != 0) return {};
  Formula x = match[0];
  std::vector<Size> starts = {0};
  std::vector<Size> ends = {match.y().size(0)};
  std::vector<int64_t> steps = {1};
  for (int64_t index = 0; index < std::ssize(axes); ++index) {
    const WindowAxis& axis = axes[index];
    const int64_t before = counts_pads ? pads[index] : 0;
    const int64_t after = counts_pads ? pads[axes.size() + index] : 0;
    if (before + after > 0) x = x.pad(index + 1, before, after);
    const Size first = (axis.taps.value() - 1) / 2 - axis.before + before;
    const Size last = first + (axis.output - 1) * axis.stride;
    if (axis.is_dilated() || !less_equal(0, first).holds() ||
        !(less(last, axis.input + before + after).holds() ||
          less_equal(axis.after - after, axis.taps.value() / 2).holds())) {
      return {};
    }
    starts.push_back(first);
    ends.push_back(last + 1);
    steps.push_back(axis.stride);
  }
  const std::span<const int64_t> window = match.attributes.integers("window");
  const Formula all = x.apply(
      Op::average_pool, {},
      {{"window", std::vector(window.begin(), window.end())}, {"padding", Padding::same_upper}});
  return {all.apply(Op::slice, {match.sizes(starts), match.sizes(ends),
                                x.integers(consecutive(0, std::ssize(steps))), x.integers(steps)})};
}

/// Whether ADD, SUB and MUL can do it all, with constants that bytes hold exactly. Only scaling by
/// a positive number leaves a result on a grid for the next of them.
bool has_kernels(const AffineRun& run) {
  const auto keeps_a_grid = [](const Node* node) {
    const Constant& factor = affine_constant(*node);
    return (node->op() == Op::mul || node->op() == Op::div) && factor.count() == 1 &&
           factor.real(0) > 0;
  };
  const Constant& last = affine_constant(*run.nodes.back());
  return std::all_of(run.nodes.begin(), run.nodes.end() - 1, keeps_a_grid) &&
         Grid::around(last)->holds(last) && (run.nodes.back()->op() != Op::div || !run.axis);
}

// (x - m) * s -> a depthwise conv(x, s, -m * s) of one tap, whose scale for each channel and whose
// 32-bit bias keep what a constant of bytes would round away
Results scale_by_convolution(const Match& match) {
  const int64_t rank = std::ssize(*match.y().shape);
  if (rank < 2 || rank > 4 || !target_grid(match.node.output())) return {};
  std::optional<AffineRun> affine = AffineRun::ending_in(match.node);
  if (!affine || !source_grid(*affine->source) || has_kernels(*affine)) return {};
  const int64_t axis = rank + affine->axis.value_or(-1);
  const std::optional<int64_t> channels = match.y().size(axis).constant();
  if (!channels || *channels == 0) return {};
  affine->slopes.resize(*channels, affine->slopes[0]);
  affine->offsets.resize(*channels, affine->offsets[0]);

  const std::vector<int64_t> added = consecutive(0, 4 - rank);
  const Formula x = match[0].with(*affine->source);
  const Formula image = x.transpose(moving_axis(rank, axis, rank - 1)).unsqueeze(added);
  const Formula y = depthwise(image, affine->slopes, std::array<int64_t, 2>{1, 1},
                              {x.reals(affine->offsets)}, {});
  return {y.squeeze(added).transpose(moving_axis(rank, rank - 1, axis))};
}

}  // namespace

std::vector<Rule> byte_window_rules() {
  return {
      rule("average-by-convolution", "average_pool(x) on bytes -> a depthwise conv(x, 1 / taps)",
           {Op::average_pool}, average_by_convolution),
      rule("average-everywhere", "average_pool(x) {pads} on bytes -> a slice of one at stride 1",
           {Op::average_pool}, average_everywhere),
      rule("scale-by-convolution", "(x - m) * s on bytes -> a depthwise conv(x, s, -m * s)",
           {Op::add, Op::sub, Op::mul, Op::div}, scale_by_convolution),
  };
}

}  // namespace pith::litert
