#include "runtime_stub/kernels/conv/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime_stub/kernels/conv/convolution.h"

namespace pith::runtime {
namespace {

constexpr int64_t taps = 9;

// These bound what is worked on at once, which should stay in the second level of cache.
constexpr int64_t most_patches = 32;
constexpr int64_t most_panels = 4;
constexpr int64_t most_depth = 32;
constexpr int64_t sum_row = most_panels * panel_rows;

// The steps between points are odd numbers of cache lines, so that points fall into different sets.
constexpr int64_t sum_step = (most_patches * most_panels | 1) * panel_rows;
constexpr int64_t weight_step = (most_panels * most_depth | 1) * panel_rows;

int64_t count_patches(const WindowAxis& axis) { return divide_up(axis.outputs, patch_size); }

int64_t count_patches(const WindowAxis& batch, const WindowAxis& down, const WindowAxis& across) {
  return batch.outputs * count_patches(down) * count_patches(across);
}

}  // namespace

bool Winograd::applies(const Operands& node) {
  const std::optional<Filter> filter = Filter::of(node);
  if (!filter || !filter->has_one_group() || filter->is_depthwise()) return false;
  for (size_t axis = 0; axis < filter->sizes.size(); ++axis) {
    const bool is_plain =
        filter->attributes.stride(axis) == 1 && filter->attributes.dilation(axis) == 1;
    if (filter->sizes[axis] != 1 && (filter->sizes[axis] != 3 || !is_plain)) return false;
  }
  return filter->taps == taps && filter->group_inputs <= longest_chain;
}

bool Winograd::pays(Math math, const Window& window, int64_t inputs, int64_t outputs) {
  if (math == Math::exact) return false;
  const std::span axes = window.axes();
  if (axes.size() != 3) return false;
  // Costs are in multiply-adds of a panel's width.
  constexpr double per_patch = 500;
  constexpr double per_weight = 250;
  const int64_t patches = count_patches(axes[0], axes[1], axes[2]);
  const auto columns = static_cast<double>(inputs * panel_count(outputs));
  const auto transforms = static_cast<double>(panel_count(inputs) + panel_count(outputs));
  const double cost =
      static_cast<double>(patches) * (patch_points * columns + per_patch * transforms) +
      static_cast<double>(divide_up(patches, most_patches)) * per_weight * columns;
  return cost < 0.8 * static_cast<double>(window.positions() * taps) * columns;
}

Winograd::Winograd(KernelContext& context, const Window& window, const Tensor& x,
                   const Matrix& weights, const Epilogue& epilogue)
    : context_(context),
      batch_(window.axes()[0]),
      down_(window.axes()[1]),
      across_(window.axes()[2]),
      x_(x.as<const float>()),
      weights_(weights),
      epilogue_(epilogue),
      channels_(x.shape.back()),
      input_row_(panel_count(channels_) * panel_rows) {}

Status Winograd::run() {
  const int64_t patches = count_patches(batch_, down_, across_);
  const int64_t all_panels = panel_count(weights_.rows);
  const int64_t group = even_share(all_panels, most_panels);
  const int64_t groups = divide_up(all_panels, group);
  // There are enough blocks that every worker gets as many tasks.
  const auto workers = static_cast<int64_t>(context_.workers());
  const int64_t unit = groups % workers == 0 ? 1 : workers;
  const int64_t block = divide_up(patches, divide_up(patches, most_patches * unit) * unit);
  const int64_t depth = even_share(channels_, most_depth);

  input_step_ = (block * panel_count(channels_) | 1) * panel_rows;

  PerWorker<int64_t> held;
  if (!inputs_.allocate(context_, patch_points * input_step_) ||
      !sums_.allocate(context_, patch_points * sum_step) ||
      !transformed_.allocate(context_, patch_points * weight_step) ||
      !widened_.allocate(context_, taps * most_depth * panel_rows) || !held.allocate(context_, 1)) {
    return Status::out_of_memory();
  }
  if (context_.only_measures) return {};
  for (size_t worker = 0; worker < context_.workers(); ++worker) *held[worker] = -1;

  const auto task = [&](int64_t item, int64_t end, size_t worker) {
    for (; item < end; ++item) {
      const int64_t first = item / groups * block;
      const Interval some{first, std::min(first + block, patches)};
      const Interval panels{item % groups * group,
                            std::min((item % groups + 1) * group, all_panels)};
      if (std::exchange(*held[worker], first) != first) transform_inputs(some, worker);
      for (int64_t channel = 0; channel < channels_; channel += depth) {
        const Interval piece{channel, std::min(channel + depth, channels_)};
        transform_filters(panels, piece, worker);
        multiply(some.size(), panels, piece, worker);
      }
      transform_outputs(some, panels, worker);
    }
  };
  context_.parallel_for(divide_up(patches, block) * groups, 1, task);
  return {};
}

Patch Winograd::input_patch(int64_t index) const {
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

Patch Winograd::output_patch(int64_t index) const {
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

void Winograd::transform_inputs(Interval patches, size_t worker) const {
  for (int64_t i = 0; i < patches.size(); ++i) {
    simd::transform_inputs[context_.cpu](input_patch(patches.first + i), x_, channels_,
                                         inputs_[worker] + i * input_row_, input_step_);
  }
}

void Winograd::transform_filters(Interval panels, Interval depth, size_t worker) const {
  const int64_t count = depth.size() * panel_rows;
  for (int64_t panel = panels.first; panel < panels.last; ++panel) {
    float* points = transformed_[worker] + (panel - panels.first) * count;
    if (weights_.is_float_panels()) {
      simd::transform_filters[context_.cpu](
          weights_.floats() + (panel * weights_.columns + depth.first) * panel_rows,
          channels_ * panel_rows, count, points, weight_step);
      continue;
    }
    for (int64_t tap = 0; tap < taps; ++tap) {
      weights_.read_panel(context_, panel,
                          {tap * channels_ + depth.first, tap * channels_ + depth.last},
                          widened_[worker] + tap * count);
    }
    simd::transform_filters[context_.cpu](widened_[worker], count, count, points, weight_step);
  }
}

void Winograd::multiply(int64_t patches, Interval panels, Interval depth, size_t worker) const {
  std::array<const float*, most_patches> inputs;
  std::array<int64_t, most_patches> outputs;
  for (int64_t i = 0; i < patches; ++i) {
    inputs[i] = inputs_[worker] + i * input_row_;
    outputs[i] = i * sum_row;
  }
  KRange k_range{.inputs = inputs.data(), .length = depth.size()};
  PanelGemm product{.k_ranges = &k_range,
                    .k_range_count = 1,
                    .rows = patches,
                    .panel_step = depth.size() * panel_rows,
                    .last_channel = panels.size() * panel_rows,
                    .outputs = outputs.data(),
                    .resumes = depth.first > 0};
  // The next piece has as many parts as there are points: one for each tap of each panel.
  const bool wraps = depth.last == channels_;
  const int64_t panel = wraps ? panels.last : panels.first;
  const int64_t column = wraps ? 0 : depth.last;
  const Upcoming next = weights_.locate({panel, panel + 1}, {column, column + depth.size()});
  for (int64_t point = 0; point < patch_points; ++point) {
    product.upcoming = next;
    product.upcoming.address +=
        point / taps * next.panel_step + point % taps * (next.panel_step / taps);
    k_range.offset = point * input_step_ + depth.first;
    k_range.weights = transformed_[worker] + point * weight_step;
    product.epilogue.result = sums_[worker] + point * sum_step;
    simd::gemm[context_.cpu](product);
  }
}

void Winograd::transform_outputs(Interval patches, Interval panels, size_t worker) const {
  const int64_t first = panels.first * panel_rows;
  const int64_t count = std::min(panels.last * panel_rows, weights_.rows) - first;
  Epilogue epilogue = epilogue_;
  if (epilogue.bias != nullptr) epilogue.bias += first;
  for (int64_t i = 0; i < patches.size(); ++i) {
    Patch patch = output_patch(patches.first + i);
    patch.corner += first;
    simd::transform_outputs[context_.cpu](patch, sums_[worker] + i * sum_row, sum_step, count,
                                          epilogue);
  }
}

}  // namespace pith::runtime
