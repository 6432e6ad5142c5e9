#include "tools/calibrate/layer_inputs.h"

#include <algorithm>
#include <map>

#include "runtime_stub/kernels/conv/window.h"

namespace pith::calibrate {
namespace {

/// Wider rows are cut into spans that make up for their own errors only, so that time and memory
/// stay in proportion to the weights.
constexpr int64_t widest_span = 2048;
/// Fewer rows wait for those of a later run, as in a loop.
constexpr int64_t fewest_summed_rows = 32;

bool is_transposed(const Node& node) {
  return node.op() == Op::conv_transpose || node.op() == Op::half_conv_transpose;
}

bool is_convolution(const Node& node) {
  return node.op() == Op::conv || node.op() == Op::half_conv || is_transposed(node);
}

int64_t group_count(const Node& node) {
  return is_convolution(node) ? std::max<int64_t>(node.attributes().integer("groups"), 1) : 1;
}

int64_t columns_of(const WeightTensor& tensor) {
  return tensor.values.count() / tensor.values.shape()[0];
}

/// Returns 1 unless the tensor has a window.
int64_t taps_of(const WeightTensor& tensor) {
  return columns_of(tensor) / tensor.values.shape().back();
}

std::vector<int64_t> span_widths(const WeightTensor& tensor) {
  const int64_t columns = columns_of(tensor);
  const int64_t grain = taps_of(tensor) <= widest_span ? taps_of(tensor) : 1;
  const int64_t grains = columns / grain;
  const int64_t count = runtime::divide_up(grains, widest_span / grain);
  std::vector<int64_t> widths;
  for (int64_t i = 0; i < count; ++i) {
    widths.push_back(((i + 1) * grains / count - i * grains / count) * grain);
  }
  return widths;
}

/// Returns the computed value whose rows, or patches, meet the weights of this use.
Value* multiplied_by(Use use) {
  const Node& node = *use.user;
  Value* rows = nullptr;
  if (node.op() == Op::lstm || node.op() == Op::gru) {
    // The recurrence meets each step's result in the next step.
    rows = use.operand == 1 ? &node.input(0) : &node.output();
  } else if (node.op() == Op::dense || node.op() == Op::half_dense || is_convolution(node)) {
    rows = &node.input(0);
  }
  return rows != nullptr && rows->constant() == nullptr ? rows : nullptr;
}

/// Returns the uses to watch, by what tells their rows apart. They agree on the groups.
std::map<size_t, Use> watched_uses(const WeightTensor& tensor) {
  std::map<size_t, Use> uses;
  for (const Use use : tensor.uses) {
    const Value* rows = multiplied_by(use);
    if (rows == nullptr || group_count(*use.user) != group_count(*tensor.uses[0].user)) continue;
    uses.emplace(is_convolution(*use.user) ? 2 * use.user->id() + 1 : 2 * rows->id(), use);
  }
  return uses;
}

/// Returns a place in the i-th of `count` equal stretches, which no picture's width lines up with.
int64_t scattered(int64_t i, int64_t count, int64_t total) {
  const int64_t first = i * total / count;
  const uint64_t random = (i + 1) * 0x9e3779b97f4a7c15 >> 32;
  return first + static_cast<int64_t>(random * ((i + 1) * total / count - first) >> 32);
}

}  // namespace

struct LayerInputs::Convolution {
  /// For each output along an axis and each of its taps, returns the input that it reads, or -1.
  std::vector<int64_t> sources(size_t axis, int64_t inputs) const {
    const runtime::WindowAttributes window(attributes);
    const int64_t taps = weights[axis + 1];
    const Size size = is_transposed ? window.transposed_output_size(axis, inputs, taps)
                                    : window.output_size(axis, inputs, taps);
    const int64_t outputs = size.constant().value_or(0);
    const int64_t pad = window.pads(axis, inputs, outputs, taps, is_transposed).start;
    const int64_t stride = window.stride(axis);
    std::vector<int64_t> places;
    for (int64_t i = 0; i < outputs * taps; ++i) {
      const int64_t reach = i % taps * window.dilation(axis) - pad;
      const int64_t back = i / taps - reach;
      const int64_t input = !is_transposed       ? i / taps * stride + reach
                            : back % stride == 0 ? back / stride
                                                 : -1;
      places.push_back(input < inputs ? input : -1);
    }
    return places;
  }

  Attributes attributes;
  Shape weights;
  bool is_transposed;
};

LayerInputs::Identity LayerInputs::identity_of(const WeightTask& task) {
  Identity identity;
  for (const auto& [rows, use] : watched_uses(task.tensor)) identity.push_back(rows);
  if (identity.empty()) return identity;
  identity.push_back(task.tensor.is_read_by({Op::gather}) ? 1 : 0);
  identity.push_back(task.has_corrected_biases ? 1 : 0);
  return identity;
}

uint64_t LayerInputs::bytes_for(const WeightTensor& tensor) {
  uint64_t bytes = 0;
  for (const int64_t width : span_widths(tensor)) bytes += GramMatrix::bytes_for(width);
  return bytes * group_count(*tensor.uses[0].user);
}

LayerInputs::LayerInputs(const WeightTask& task, size_t samples, Probes& probes)
    : columns_(columns_of(task.tensor)),
      taps_(taps_of(task.tensor)),
      is_centred_(task.has_corrected_biases),
      prior_{.is_table = task.tensor.is_read_by({Op::gather})},
      most_patches_(std::max<int64_t>(
          std::clamp<int64_t>(16 * columns_, 1024, 8192) / static_cast<int64_t>(samples), 64)),
      groups_(group_count(*task.tensor.uses[0].user)) {
  const WeightTensor& tensor = task.tensor;
  for (std::vector<GramMatrix>& spans : groups_) {
    for (const int64_t width : span_widths(tensor)) spans.emplace_back(width);
  }
  for (const auto& [rows, use] : watched_uses(tensor)) {
    const Node& node = *use.user;
    if (!is_convolution(node)) {
      probes.watch_tensor(*multiplied_by(use), std::bind_front(&LayerInputs::add_rows, this));
      continue;
    }
    const Convolution convolution = {node.attributes(), tensor.values.shape(), is_transposed(node)};
    probes.watch_tensor(node.input(0),
                        std::bind_front(&LayerInputs::add_patches, this, convolution));
    if (!convolution.is_transposed) {
      prior_.taps = taps_;
      continue;
    }
    prior_.presence = 1;
    for (const int64_t stride : node.attributes().integers("strides")) {
      prior_.presence /= static_cast<double>(stride);
    }
  }
}

std::vector<GroupFeedback> LayerInputs::feedback() {
  settle(1);
  std::vector<int64_t> columns(columns_);
  for (int64_t i = 0; i < columns_; ++i) columns[i] = i % taps_ * (columns_ / taps_) + i / taps_;
  std::vector<GroupFeedback> all;
  bool has_rows = false;
  for (std::vector<GramMatrix>& spans : groups_) {
    GroupFeedback& own = all.emplace_back();
    std::span<const int64_t> rest = columns;
    for (GramMatrix& span : spans) {
      if (is_centred_) span.centre();
      own.emplace_back(span, rest.first(span.width()), prior_);
      rest = rest.subspan(span.width());
      has_rows |= span.rows() > 0;
    }
  }
  if (!has_rows) all.clear();
  return all;
}

void LayerInputs::add_rows(const TensorView& x) {
  const std::span values = x.values<float>();
  for (size_t first = 0; first + columns_ <= values.size(); first += columns_) {
    add(0, values.subspan(first, columns_));
  }
  settle(fewest_summed_rows);
}

void LayerInputs::add_patches(const Convolution& convolution, const TensorView& x) {
  const std::span sizes = x.sizes();
  const Shape& weights = convolution.weights;
  const int64_t channels = weights.back();
  // The convolution itself will refuse any other input.
  if (sizes.size() != weights.size() || sizes.back() != channels * std::ssize(groups_)) return;
  std::vector<std::vector<int64_t>> sources;
  int64_t positions = sizes[0];
  for (size_t axis = 0; axis + 2 < sizes.size(); ++axis) {
    sources.push_back(convolution.sources(axis, sizes[axis + 1]));
    positions *= std::ssize(sources.back()) / weights[axis + 1];
  }
  // Returns the pixel that a tap reads at a position of the result, or null for padding.
  const auto pixel_at = [&](int64_t position, int64_t tap) -> const float* {
    int64_t offset = 0;
    int64_t step = sizes.back();
    for (size_t axis = sources.size(); axis-- > 0; step *= sizes[axis + 1]) {
      const int64_t taps = weights[axis + 1];
      const int64_t outputs = std::ssize(sources[axis]) / taps;
      const int64_t input = sources[axis][position % outputs * taps + tap % taps];
      if (input < 0) return nullptr;
      offset += input * step;
      position /= outputs;
      tap /= taps;
    }
    return x.values<float>().data() + position * step + offset;
  };

  const int64_t count = std::min(positions, most_patches_);
  std::vector<const float*> pixels;
  for (int64_t i = 0; i < count * taps_; ++i) {
    pixels.push_back(pixel_at(scattered(i / taps_, count, positions), i % taps_));
  }
  std::vector<float> patch(columns_);
  for (int64_t group = 0; group < std::ssize(groups_); ++group) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const float* pixel = pixels[i * taps_ + tap];
        for (int64_t channel = 0; channel < channels; ++channel) {
          patch[channel * taps_ + tap] = pixel != nullptr ? pixel[group * channels + channel] : 0;
        }
      }
      add(group, patch);
    }
    for (GramMatrix& span : groups_[group]) span.settle(fewest_summed_rows);
  }
}

void LayerInputs::add(int64_t group, std::span<const float> row) {
  for (GramMatrix& span : groups_[group]) {
    span.add(row.first(span.width()));
    row = row.subspan(span.width());
  }
}

void LayerInputs::settle(int64_t least_rows) {
  for (std::vector<GramMatrix>& spans : groups_) {
    for (GramMatrix& span : spans) span.settle(least_rows);
  }
}

}  // namespace pith::calibrate
