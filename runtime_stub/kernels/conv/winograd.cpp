#include "runtime_stub/kernels/conv/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime_stub/kernels/conv/convolution.h"

namespace pith::runtime {
namespace {

constexpr int64_t taps = 9;

// These bound what is worked on at once, which should stay in the second level of cache.
constexpr int64_t most_panels = 4;
/// The columns of the weights, over all their panels.
constexpr int64_t most_columns = 128;

/// Returns a step between points that holds so many rows of a panel. It is an odd number of cache
/// lines, so that points fall into different sets.
template <class T>
constexpr int64_t point_step(int64_t rows) {
  constexpr int64_t line = 64 / sizeof(T);
  return (divide_up(rows * panel_rows, line) | 1) * line;
}

/// Returns how many panels to take at once: as few as the GEMM's tiles need, since that leaves it
/// the longest sums. Those of half floats must round alike on all processors.
template <class T>
int64_t panels_at_once(const KernelContext& context) {
  if (std::is_same_v<T, Half>) return 2;
  return context.only_measures ? most_panels : simd::usual_tile_panels[context.cpu]();
}

int64_t count_patches(const WindowAxis& axis) { return divide_up(axis.outputs, patch_size); }

int64_t count_patches(const WindowAxis& batch, const WindowAxis& down, const WindowAxis& across) {
  return batch.outputs * count_patches(down) * count_patches(across);
}

}  // namespace

bool winograd_applies(const Operands& node) {
  const std::optional<Filter> filter = Filter::of(node);
  if (!filter || !filter->has_one_group() || filter->is_depthwise()) return false;
  for (size_t axis = 0; axis < filter->sizes.size(); ++axis) {
    const bool is_plain =
        filter->attributes.stride(axis) == 1 && filter->attributes.dilation(axis) == 1;
    if (filter->sizes[axis] != 1 && (filter->sizes[axis] != 3 || !is_plain)) return false;
  }
  return filter->taps == taps && filter->group_inputs <= longest_chain;
}

bool winograd_pays(Math math, const Window& window, int64_t inputs, int64_t outputs) {
  if (math == Math::exact) return false;
  const std::span axes = window.axes();
  if (axes.size() != 3) return false;
  // Costs are in multiply-adds of a panel's width.
  constexpr double per_patch = 500;
  constexpr double per_weight = 150;
  const int64_t patches = count_patches(axes[0], axes[1], axes[2]);
  const auto columns = static_cast<double>(inputs * panel_count(outputs));
  const auto transforms = static_cast<double>(panel_count(inputs) + panel_count(outputs));
  const double cost =
      static_cast<double>(patches) * (patch_points * columns + per_patch * transforms) +
      static_cast<double>(divide_up(patches, most_patches)) * per_weight * columns;
  return cost < 0.8 * static_cast<double>(window.positions() * taps) * columns;
}

template <class T>
Winograd<T>::Winograd(KernelContext& context, const Window& window, const Tensor& x,
                      const Matrix& weights, const Epilogue<T>& epilogue)
    : context_(context),
      batch_(window.axes()[0]),
      down_(window.axes()[1]),
      across_(window.axes()[2]),
      x_(x.as<const T>()),
      weights_(weights),
      epilogue_(epilogue),
      channels_(x.shape.back()),
      input_row_(panel_count(channels_) * panel_rows) {}

template <class T>
Status Winograd<T>::run() {
  const int64_t patches = count_patches(batch_, down_, across_);
  const int64_t all_panels = panel_count(weights_.rows);
  const int64_t group = even_share(all_panels, panels_at_once<T>(context_));
  const int64_t groups = divide_up(all_panels, group);
  // There are enough blocks that every worker gets as many tasks.
  const auto workers = static_cast<int64_t>(context_.workers());
  const int64_t unit = divide_up(all_panels, most_panels) % workers == 0 ? 1 : workers;
  const int64_t block = divide_up(patches, divide_up(patches, most_patches * unit) * unit);
  const int64_t depth = even_share(channels_, most_columns / panels_at_once<T>(context_));

  input_step_ = point_step<T>(block * panel_count(channels_));
  sum_row_ = group * panel_rows;
  sum_step_ = point_step<T>(block * std::min(all_panels, panels_at_once<T>(context_)));

  const bool in_place = weights_.is_in_panels_of<T>();
  Block* const held = context_.scratch<Block>(workers);
  zeros_ = context_.scratch<T>(channels_);
  if (zeros_ == nullptr || !inputs_.allocate(context_, patch_points * input_step_) ||
      !sums_.allocate(context_, patch_points * sum_step_) ||
      !transformed_.allocate(context_, patch_points * point_step<T>(most_columns)) ||
      !widened_.allocate(context_, in_place ? 0 : taps * most_columns * panel_rows) ||
      held == nullptr) {
    return Status::out_of_memory();
  }
  if (context_.only_measures) return {};
  std::fill_n(zeros_, channels_, T{});
  for (size_t worker = 0; worker < context_.workers(); ++worker) held[worker].patches = {-1, 0};

  const auto task = [&](int64_t item, int64_t end, size_t worker) {
    for (; item < end; ++item) {
      const int64_t first = item / groups * block;
      const Interval some{first, std::min(first + block, patches)};
      const Interval panels{item % groups * group,
                            std::min((item % groups + 1) * group, all_panels)};
      Block& own = held[worker];
      if (own.patches.first != first) start_block(some, worker, own);
      for (int64_t channel = 0; channel < channels_; channel += depth) {
        const Interval piece{channel, std::min(channel + depth, channels_)};
        const FilterTaps<T> filters = read_taps(panels, piece, worker);
        transform_filters(filters, panels, piece, worker);
        for (const PointGroup& points : own.groups) {
          multiply(points, filters, panels, piece, worker);
        }
      }
      transform_outputs(own, panels, worker);
    }
  };
  context_.parallel_for(divide_up(patches, block) * groups, 1, task);
  return {};
}

template <class T>
Patch Winograd<T>::input_patch(int64_t index) const {
  const int64_t line = index / count_patches(across_);
  const int64_t top = down_.start + line % count_patches(down_) * patch_size;
  const int64_t left = across_.start + index % count_patches(across_) * patch_size;
  return {.corner = line / count_patches(down_) * batch_.input_step + top * down_.input_step +
                    left * across_.input_step,
          .row_step = down_.input_step,
          .column_step = across_.input_step,
          .first_row = -top,
          .last_row = down_.inputs - top,
          .first_column = -left,
          .last_column = across_.inputs - left};
}

template <class T>
Patch Winograd<T>::output_patch(int64_t index) const {
  const int64_t line = index / count_patches(across_);
  const int64_t top = line % count_patches(down_) * patch_size;
  const int64_t left = index % count_patches(across_) * patch_size;
  return {.corner = line / count_patches(down_) * batch_.output_step + top * down_.output_step +
                    left * across_.output_step,
          .row_step = down_.output_step,
          .column_step = across_.output_step,
          .last_row = std::min(down_.outputs - top, patch_size),
          .last_column = std::min(across_.outputs - left, patch_size)};
}

template <class T>
FilterTaps<T> Winograd<T>::read_taps(Interval panels, Interval depth, size_t worker) const {
  if (weights_.is_in_panels_of<T>()) {
    return {weights_.as<T>() + (panels.first * weights_.columns + depth.first) * panel_rows,
            channels_ * panel_rows, weights_.columns * panel_rows};
  }
  const int64_t count = depth.size() * panel_rows;
  for (int64_t i = 0; i < panels.size() * taps; ++i) {
    const int64_t start = i % taps * channels_;
    weights_.read_panel(context_, panels.first + i / taps,
                        {start + depth.first, start + depth.last}, widened_[worker] + i * count);
  }
  return {widened_[worker], count, taps * count};
}

template <class T>
void Winograd<T>::transform_filters(const FilterTaps<T>& filters, Interval panels, Interval depth,
                                    size_t worker) const {
  const int64_t count = depth.size() * panel_rows;
  for (int64_t i = 0; i < panels.size(); ++i) {
    Simd<T>::transform_filters[context_.cpu](
        filters.first + i * filters.panel_step, filters.tap_step, count,
        transformed_[worker] + i * count, point_step<T>(most_columns));
  }
}

/// The point at infinity serves only the last output along its axis, which a patch at the edge may
/// lack.
template <class T>
void Winograd<T>::start_block(Interval patches, size_t worker, Block& block) const {
  constexpr uint64_t last_row = uint64_t{0b111111} << (patch_points - patch_span);
  constexpr uint64_t last_column = 0b100000'100000'100000'100000'100000'100000;
  constexpr uint64_t all = (uint64_t{1} << patch_points) - 1;
  block.patches = patches;
  std::array<PointGroup, 4>& groups = block.groups;
  for (PointGroup& group : groups) group.rows = 0;
  groups[0].points = all & ~last_row & ~last_column;
  groups[1].points = last_row & ~last_column;
  groups[2].points = last_column & ~last_row;
  groups[3].points = last_row & last_column;
  for (int64_t i = 0; i < patches.size(); ++i) {
    Simd<T>::transform_inputs[context_.cpu](input_patch(patches.first + i), x_, zeros_, channels_,
                                            inputs_[worker] + i * input_row_, input_step_);
    const Patch& patch = block.outputs[i] = output_patch(patches.first + i);
    const uint64_t needless = (patch.last_row < patch_size ? last_row : 0) |
                              (patch.last_column < patch_size ? last_column : 0);
    for (PointGroup& group : groups) {
      if ((group.points & needless) != 0) continue;
      group.inputs[group.rows] = inputs_[worker] + i * input_row_;
      group.outputs[group.rows++] = i * sum_row_;
    }
  }
}

template <class T>
void Winograd<T>::multiply(const PointGroup& group, const FilterTaps<T>& filters, Interval panels,
                           Interval depth, size_t worker) const {
  if (group.rows == 0) return;
  const KRange<T> k_range{group.inputs.data(), depth.first, depth.size(), transformed_[worker]};
  const bool wraps = depth.last == channels_;
  const int64_t panel = wraps ? panels.last : panels.first;
  const int64_t column = wraps ? 0 : depth.last;
  Simd<T>::multiply_points[context_.cpu](
      {.k_ranges = &k_range,
       .k_range_count = 1,
       .rows = group.rows,
       .panel_step = depth.size() * panel_rows,
       .last_channel = panels.size() * panel_rows,
       .outputs = group.outputs.data(),
       .epilogue = {sums_[worker]},
       .resumes = depth.first > 0,
       .upcoming =
           weights_.locate({panel, panel + panels.size()}, {column, column + depth.size()})},
      group.points, {input_step_, point_step<T>(most_columns), sum_step_}, filters);
}

template <class T>
void Winograd<T>::transform_outputs(const Block& block, Interval panels, size_t worker) const {
  const int64_t first = panels.first * panel_rows;
  const int64_t count = std::min(panels.last * panel_rows, weights_.rows) - first;
  Epilogue<T> epilogue = epilogue_;
  if (epilogue.bias != nullptr) epilogue.bias += first;
  for (int64_t i = 0; i < block.patches.size(); ++i) {
    Patch patch = block.outputs[i];
    patch.corner += first;
    Simd<T>::transform_outputs[context_.cpu](patch, sums_[worker] + i * sum_row_, sum_step_, count,
                                             epilogue);
  }
}

template class Winograd<float>;
template class Winograd<Half>;

}  // namespace pith::runtime
