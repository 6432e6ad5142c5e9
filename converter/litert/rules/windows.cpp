// Convolutions and pools. LiteRT's have two spatial axes, and pad in one way or not at all.
#include "converter/litert/rules/windows.h"

#include <algorithm>
#include <cmath>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

using enum ElementType;
using Axes = std::vector<WindowAxis>;
using List = std::vector<int64_t>;

template <class Entry>
List each(const Axes& axes, Entry entry) {
  List list;
  for (const WindowAxis& axis : axes) list.push_back(std::invoke(entry, axis));
  return list;
}

Attributes unpadded(const Match& match) {
  Attributes changes = {{"padding", Padding::given}, {"pads", List()}};
  for (const std::string_view flag : {"ceil", "count_pads"}) {
    if (match.attributes.flag(flag)) changes.set({flag, false});
  }
  for (const std::string_view list : {"output_padding", "output_shape"}) {
    if (match.attributes.find(list) != nullptr) changes.set({list, List()});
  }
  return changes;
}

/// Pads `x` by `sign` times the pads of each spatial axis.
Formula padded(const Match& match, const Formula& x, const Axes& axes, double filler,
               int64_t sign = 1) {
  const size_t rank = axes.size() + 2;
  std::vector<Size> pads(2 * rank, 0);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    pads[axis + 1] = axes[axis].before * sign;
    pads[rank + axis + 1] = axes[axis].after * sign;
  }
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return x;
  return x.apply(Op::pad, {match.sizes(pads), x.scalar(filler)});
}

// conv(x[n,w,c]) -> squeeze(conv(unsqueeze(x))), and likewise with pools
Results add_window_axis(const Match& match) {
  if (match.rank() != 3) return {};
  Attributes changes;
  for (const auto& [name, value] : match.attributes) {
    const auto* list = std::get_if<List>(&value);
    if (list == nullptr) continue;
    const int64_t neutral = name == "output_padding" ? 0 : 1;
    changes.set(
        {name, name == "pads" ? List{0, list->at(0), 0, list->at(1)} : List{neutral, list->at(0)}});
  }
  Values operands = match.node.inputs();
  for (size_t index = 0; index < operands.size(); ++index) {
    if (index != 2) operands[index] = &match.builder.unsqueeze(*operands[index], {1});
  }
  return {match.again(operands, changes).squeeze({1})};
}

bool is_rectified(const Value& value) {
  if (const std::optional<Grid> grid = source_grid(value)) return grid->zero_point == -128;
  const Node* node = value.producer();
  if (node == nullptr) return false;
  const std::optional<FusedActivation> clamp = fused_activation(node->attributes());
  return clamp == FusedActivation::relu || clamp == FusedActivation::relu6;
}

/// Returns what share of each window an average counts, or nothing if always all of it.
std::optional<Formula> counted_share(const Match& match, const Axes& axes) {
  Axes counted = axes;
  Axes rest = axes;
  const std::span<const int64_t> pads = match.attributes.integers("pads");
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!match.attributes.flag("count_pads")) {
      counted[axis].before = counted[axis].after = 0;
    } else if (match.attributes.flag("ceil") && match.attributes.integer("padding") == 0) {
      counted[axis].after = min(axes[axis].after, pads.empty() ? 0 : pads[axes.size() + axis]);
    }
    rest[axis].before = axes[axis].before - counted[axis].before;
    rest[axis].after = axes[axis].after - counted[axis].after;
  }
  if (std::ranges::all_of(rest, &WindowAxis::is_unpadded)) return std::nullopt;
  const Formula ones = match[0].scalar(1).expand({1, match[0].shape(1, -1), 1});
  return match.on(padded(match, padded(match, ones, counted, 1), rest, 0), unpadded(match));
}

// conv(x) {pads} -> conv(pad(x)), and likewise with pools
Results pad_explicitly(const Match& match) {
  const Axes axes = window_of(match.node);
  const std::optional<WindowPadding> padding = padding_of(match.node);
  const bool is_native = axes.size() == 2 && (match.node.op() == Op::conv ||
                                              std::ranges::none_of(axes, &WindowAxis::is_dilated));
  if (padding == WindowPadding::valid || (padding && is_native)) return {};
  // Zeros are what the delegates can pad with.
  const bool below_all = match.node.op() == Op::max_pool && !is_rectified(match[0]);
  const Formula y =
      match.on(padded(match, match[0], axes, below_all ? -INFINITY : 0), unpadded(match));
  const auto share =
      match.node.op() == Op::average_pool ? counted_share(match, axes) : std::nullopt;
  return {share ? y / *share : y};
}

/// Whether the window is short enough along this axis to have nodes for each tap.
bool can_unroll(const WindowAxis& axis) {
  constexpr int64_t most_taps = 4096;
  return axis.taps.is_constant() && axis.taps.value() <= most_taps;
}

// pool(x) with a dilation or three axes -> the maximum or the mean of slices, axis by axis
Results pool_by_slices(const Match& match) {
  const Axes axes = window_of(match.node);
  if ((axes.size() <= 2 && std::ranges::none_of(axes, &WindowAxis::is_dilated)) ||
      !std::ranges::all_of(axes, can_unroll) || padding_of(match.node) != WindowPadding::valid) {
    return {};
  }
  const bool averages = match.node.op() == Op::average_pool;
  Formula y = match[0];
  double count = 1;
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    const Formula x = y;
    y = tapped(x, axis + 1, axes[axis], 0);
    for (int64_t tap = 1; tap < axes[axis].taps.value(); ++tap) {
      y = y.with(y.apply(averages ? Op::add : Op::max, {tapped(x, axis + 1, axes[axis], tap)}));
    }
    count *= static_cast<double>(axes[axis].taps.value());
  }
  return {averages ? y / count : y};
}

// average_pool(x) {h, w} -> average_pool(average_pool(x) {1, w}) {h, 1}, since LiteRT sums all of a
// window's taps in a row, and drifts where they are many
Results average_by_lines(const Match& match) {
  constexpr int64_t most_taps = 4096;
  const Axes axes = window_of(match.node);
  if (axes.size() != 2 || std::ranges::any_of(axes, &WindowAxis::is_dilated) ||
      padding_of(match.node) != WindowPadding::valid) {
    return {};
  }
  const int64_t height = axes[0].taps.value();
  const int64_t width = axes[1].taps.value();
  if (height == 1 || width == 1 || height * width <= most_taps || is_between_grids(match.node))
    return {};
  const auto average = [&](const Formula& x, const List& window, const List& strides) {
    return match.on(x, unpadded(match).with({{"window", window}, {"strides", strides}}));
  };
  const Formula lines = average(match[0], {1, width}, {1, axes[1].stride});
  return {average(lines, {height, 1}, {axes[0].stride, 1})};
}

// conv(x[n,d,h,w,c], W) -> the sum over the taps along d of conv(x[n*d,h,w,c], W[tap])
Results convolve_by_planes(const Match& match) {
  const Axes axes = window_of(match.node);
  if (axes.size() <= 2 || !can_unroll(axes[0]) || match.has(3) ||
      padding_of(match.node) != WindowPadding::valid) {
    return {};
  }
  const Axes plane(axes.begin() + 1, axes.end());
  const Attributes attributes = {{"strides", each(plane, &WindowAxis::stride)},
                                 {"dilations", each(plane, &WindowAxis::dilation)},
                                 {"groups", match.attributes.integer("groups")}};
  std::optional<Formula> sum;
  for (int64_t tap = 0; tap < axes[0].taps.value(); ++tap) {
    Formula::List operands = {match[1].at(1, tap)};
    if (tap == 0 && match.has(2)) operands.push_back(match[2]);
    const Formula y =
        tapped(match[0], 1, axes[0], tap).merge_axes(0, 2).apply(Op::conv, operands, attributes);
    sum = sum ? *sum + y : y;
  }
  return {sum->split_axis(0, match[0].size(0))
              .activate(match.attributes.choice<Activation>("activation"),
                        match.attributes.real("alpha"), match.attributes.real("beta"))};
}

/// The rules below expect `unfuse-epilogue` to have been at work.
bool has_only_bias(const Match& match) {
  return !match.has(3) && match.attributes.integer("activation") == 0;
}

// conv_transpose(x) {pads} -> pad(conv_transpose(x), -pads). Where a result reaches past the last
// tap, zeros around the operand lengthen it, so that it still has its bias.
Results crop_explicitly(const Match& match) {
  const std::optional<WindowPadding> padding = padding_of(match.node);
  if (padding == WindowPadding::valid || (padding && is_plain_transposed(match.node)) ||
      !has_only_bias(match)) {
    return {};
  }
  Axes cropped = window_of(match.node);
  Axes added = cropped;
  for (size_t index = 0; index < added.size(); ++index) {
    for (Size WindowAxis::* end : {&WindowAxis::before, &WindowAxis::after}) {
      added[index].*end = ceil_div(max(Size(0) - cropped[index].*end, 0), added[index].stride);
      cropped[index].*end = cropped[index].*end + added[index].*end * added[index].stride;
    }
  }
  const Formula whole = match.on(padded(match, match[0], added, 0), unpadded(match));
  return {padded(match, whole, cropped, 0, -1)};
}

/// Returns weights [O, window..., I] with zeros between the taps of one axis.
Formula spread_taps(const Formula& weights, int64_t axis, const WindowAxis& window) {
  const Formula taps = weights.size(axis);
  const Formula positions = ((taps - 1) * static_cast<double>(window.dilation) + 1).iota();
  const auto step = static_cast<double>(window.dilation);
  const Formula sources =
      where(equals(positions.apply(Op::mod, {step}), 0), positions / step, taps);
  return weights.pad(axis, 0, 1).gather(sources, axis);
}

/// Outputs that are a stride apart along one axis meet the same taps. So each such phase becomes
/// further output channels at a stride of 1, and the phases are interleaved afterwards.
Formula by_phases(const Match& match, Axes axes, int64_t index) {
  const int64_t axis = index + 1;
  const WindowAxis window = axes[index];
  const auto stride = static_cast<double>(window.stride);
  const auto groups = static_cast<double>(match.attributes.integer("groups"));
  const Formula spread = window.is_dilated() ? spread_taps(match[1], axis, window) : match[1];
  const Formula extent = spread.size(axis);
  const Formula taps = (extent + (stride - 1)) / stride;
  const Formula share = spread.size(0) / groups;
  const Formula weights =
      spread.pad(axis, 0, taps * stride - extent)
          .reshape({groups, spread.count(0, axis) / groups * taps, stride, spread.count(axis + 1)})
          .transpose({0, 2, 1, 3})
          .reshape({spread.size(0) * stride, spread.shape(1, axis), taps, spread.shape(axis + 1)});
  axes[index].stride = axes[index].dilation = 1;
  Values operands = {match[0], weights};
  if (match.has(2)) {
    operands.push_back(
        &match[2].reshape({groups, 1, share}).expand({stride, 1}).flattened().value());
  }
  const Formula phases = match.again(
      operands, unpadded(match).with({{"strides", each(axes, &WindowAxis::stride)},
                                      {"dilations", each(axes, &WindowAxis::dilation)}}));
  const Formula y =
      phases
          .reshape({phases.count(0, axis + 1), phases.count(axis + 1, -1) * groups, stride, share})
          .transpose({0, 2, 1, 3})
          .reshape({phases.shape(0, axis), phases.size(axis) * stride, phases.shape(axis + 1, -1),
                    spread.size(0)});
  const Formula surplus = extent - taps * stride;
  return is_splat(surplus, 0) ? y : y.pad(axis, 0, surplus);
}

// conv_transpose(x, W) -> conv(x, reversed(W)), with the phases of its strides interleaved
Results transpose_by_convolution(const Match& match) {
  if (is_plain_transposed(match.node) || padding_of(match.node) != WindowPadding::valid ||
      !has_only_bias(match)) {
    return {};
  }
  Axes axes = window_of(match.node);
  const auto strided =
      std::ranges::find_if(axes, [](const WindowAxis& axis) { return axis.stride > 1; });
  if (strided != axes.end()) return {by_phases(match, axes, strided - axes.begin())};
  Formula weights = match[1];
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    weights = reversed(weights, axis + 1);
    axes[axis].before = axes[axis].after = axes[axis].extent() - 1;
  }
  Formula::List operands = {weights};
  if (match.has(2)) operands.push_back(match[2]);
  return {padded(match, match[0], axes, 0)
              .apply(Op::conv, operands,
                     {{"dilations", each(axes, &WindowAxis::dilation)},
                      {"groups", match.attributes.integer("groups")}})};
}

}  // namespace

Formula tapped(const Formula& x, int64_t axis, const WindowAxis& window, int64_t tap) {
  const int64_t later = (window.taps.value() - 1 - tap) * window.dilation;
  return x.with(x.builder().slice(x, axis, tap * window.dilation, later > 0 ? -later : INT64_MAX,
                                  window.stride));
}

std::vector<Rule> window_rules() {
  return {
      rule("add-window-axis", "conv(x[n,w,c]) -> squeeze(conv(unsqueeze(x)))",
           {Op::conv, Op::conv_transpose, Op::max_pool, Op::average_pool}, add_window_axis),
      rule("pad-explicitly", "conv(x) {pads} -> conv(pad(x))",
           {Op::conv, Op::max_pool, Op::average_pool}, pad_explicitly),
      rule("pool-by-slices",
           "a pool with a dilation or three axes -> the maximum or mean of slices",
           {Op::max_pool, Op::average_pool}, pool_by_slices),
      rule("average-by-lines", "average_pool of a large window -> one across, and one down",
           {Op::average_pool}, average_by_lines),
      rule("convolve-by-planes", "conv of three axes -> a sum of conv of two", {Op::conv},
           convolve_by_planes),
      rule("crop-explicitly", "conv_transpose(x) {pads} -> pad(conv_transpose(x), -pads)",
           {Op::conv_transpose}, crop_explicitly),
      rule("transpose-by-convolution",
           "conv_transpose(x, W) -> conv(x, reversed(W)), with its phases interleaved",
           {Op::conv_transpose}, transpose_by_convolution),
  };
}

}  // namespace pith::litert
