#include "runtime_stub/kernels/conv/window.h"

#include <algorithm>
#include <numeric>

namespace pith::runtime {
namespace {

/// Bounds every attribute, and the extent of a window, so that no coordinate overflows.
constexpr int64_t largest_attribute = INT32_MAX;

bool check_list(ShapeRule& rule, std::span<const int64_t> list, size_t length, int64_t least,
                const char* wrong_length, const char* wrong_value) {
  rule.require(list.empty() || list.size() == length, wrong_length,
               {std::ssize(list), static_cast<int64_t>(length)});
  for (const int64_t value : list) {
    rule.require(least <= value && value <= largest_attribute, wrong_value, {value});
  }
  return rule.running();
}

/// Narrows an axis of a transposed convolution, whose `start` is minus its pad, to the outputs from
/// `phase` on that are a stride apart. Returns the tap that comes first: later taps read earlier
/// inputs, so their order is reversed.
int64_t narrow_to_phase(WindowAxis& axis, int64_t phase) {
  const WindowAxis whole = axis;
  const int64_t common = std::gcd(whole.stride, whole.dilation);
  const int64_t period = whole.stride / common;
  const auto distance = [&](int64_t tap) { return phase - whole.start - tap * whole.dilation; };
  int64_t tap = whole.taps - 1;
  while (tap >= 0 && distance(tap) % whole.stride != 0) --tap;

  axis.outputs = divide_up(whole.outputs - phase, whole.stride);
  axis.taps = tap >= 0 ? tap / period + 1 : 0;
  axis.start = distance(tap) / whole.stride;
  axis.stride = 1;
  axis.dilation = whole.dilation / common;
  axis.output_step *= std::min(whole.stride, whole.outputs);
  axis.tap_step *= -std::min(period, whole.taps);
  return tap;
}

/// Returns how many outputs from this one on have the same taps inside the input.
int64_t count_alike(const WindowAxis& axis, int64_t output) {
  const Interval taps = axis.taps_inside(output, axis.inputs);
  const int64_t origin = axis.start + output * axis.stride;
  int64_t count = axis.outputs - output;
  const auto stop_when_reached = [&](int64_t tap, int64_t edge) {
    const int64_t distance = edge - origin - tap * axis.dilation;
    if (tap >= 0) count = std::min(count, divide_up(distance, axis.stride));
  };
  stop_when_reached(taps.first - 1, 0);
  stop_when_reached(taps.last - 1, axis.inputs);
  return count;
}

/// Returns the tap that lies `count` taps further along the axis.
Tap moved(Tap tap, const WindowAxis& axis, int64_t count) {
  return {tap.input + count * axis.dilation * axis.input_step, tap.index + count * axis.tap_step};
}

}  // namespace

WindowAttributes::WindowAttributes(const Attributes& attributes)
    : strides_(attributes.integers("strides")),
      dilations_(attributes.integers("dilations")),
      pads_(attributes.integers("pads")),
      output_padding_(attributes.integers("output_padding")),
      output_shape_(attributes.integers("output_shape")),
      padding_(attributes.choice<Padding>("padding")),
      ceil_(attributes.flag("ceil")) {}

WindowAttributes::WindowAttributes(const KernelCall& call) : WindowAttributes(call.attributes) {
  if (call.pads.empty()) return;
  pads_ = call.pads;
  padding_ = Padding::given;
}

bool WindowAttributes::check(ShapeRule& rule, const Sizes& x, std::span<const Size> window,
                             bool transposed) const {
  const size_t axes = window.size();
  rule.require(axes > 0 && axes + 2 == x.size(), "a window of {} axes does not suit the shape {}",
               {std::ssize(window), x});
  check_list(rule, strides_, axes, 1, "there are {} strides, not {}", "a stride cannot be {}");
  check_list(rule, dilations_, axes, 1, "there are {} dilations, not {}",
             "a dilation cannot be {}");
  check_list(rule, pads_, 2 * axes, transposed ? -largest_attribute : 0,
             "there are {} pads, not {}", "a pad cannot be {}");
  check_list(rule, output_padding_, axes, 0, "output_padding has {} entries, not {}",
             "an output padding cannot be {}");
  check_list(rule, output_shape_, axes, 0, "output_shape has {} entries, not {}",
             "an output size cannot be {}");
  rule.require(output_shape_.empty() || padding_ != Padding::given,
               "output_shape needs SAME padding");
  for (size_t axis = 0; axis < axes && rule.running(); ++axis) {
    rule.require(less(0, window[axis]) & less_equal(extent(axis, window[axis]), largest_attribute),
                 "a window cannot have {} taps that are {} apart", {window[axis], dilation(axis)});
    if (transposed) {
      rule.require(less_equal(x[axis + 1] * stride(axis), limits::tensor_bytes),
                   "{} inputs that are {} apart are beyond the limit", {x[axis + 1], stride(axis)});
    }
  }
  return rule.require(less_equal(product(window), limits::tensor_bytes), "the window is too large");
}

Size WindowAttributes::output_size(size_t axis, Size input, Size taps) const {
  if (padding_ != Padding::given) return ceil_div(input, stride(axis));
  const Pads pads = given_pads(axis);
  const Size room = input + pads.start + pads.end - extent(axis, taps);
  if (!ceil_) return floor_div(room, stride(axis)) + 1;
  // Rounding up must not add a window that starts beyond the input.
  const Size last = ceil_div(room, stride(axis));
  return select(less(last * stride(axis), input + pads.start), last + 1, last);
}

Size WindowAttributes::transposed_output_size(size_t axis, Size input, Size taps) const {
  if (padding_ != Padding::given) {
    return output_shape_.empty() ? input * stride(axis) : output_shape_[axis];
  }
  const Pads pads = given_pads(axis);
  return (input - 1) * stride(axis) + extent(axis, taps) +
         (output_padding(axis) - pads.start - pads.end);
}

WindowAttributes::Pads WindowAttributes::given_pads(size_t axis) const {
  return pads_.empty() ? Pads{0, 0} : Pads{pads_[axis], pads_[pads_.size() / 2 + axis]};
}

WindowAttributes::Pads WindowAttributes::pads(size_t axis, int64_t inputs, int64_t outputs,
                                              int64_t taps, bool transposed) const {
  if (padding_ == Padding::given) return given_pads(axis);
  const int64_t reach =
      ((transposed ? inputs : outputs) - 1) * stride(axis) + (taps - 1) * dilation(axis) + 1;
  const int64_t excess = transposed ? reach + output_padding(axis) - outputs : reach - inputs;
  const int64_t total = std::max<int64_t>(excess, 0);
  const int64_t start = padding_ == Padding::same_upper ? total / 2 : total - total / 2;
  return {start, total - start};
}

void WindowAttributes::place(size_t index, WindowAxis& axis) const {
  axis.stride = stride(index);
  axis.dilation = dilation(index);
  const auto [start, end] = pads(index, axis.inputs, axis.outputs, axis.taps, false);
  axis.start = -start;
  axis.end_pad = end;
}

Interval WindowAxis::taps_inside(int64_t output, int64_t end) const {
  const int64_t origin = start + output * stride;
  const auto taps_before = [&](int64_t edge) {
    if (origin + (taps - 1) * dilation < edge) return taps;
    return origin < edge ? divide_up(edge - origin, dilation) : 0;
  };
  return {taps_before(0), taps_before(end)};
}

Window::Window(const Shape& x, std::span<const int64_t> window, const Shape& y) {
  axes_.resize(x.size() - 1);
  int64_t input_step = x.back();
  int64_t output_step = y.back();
  int64_t tap_step = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    axes_[i] = {.inputs = x[i],
                .outputs = y[i],
                .taps = i > 0 ? window[i - 1] : 1,
                .input_step = input_step,
                .output_step = output_step,
                .tap_step = tap_step};
    input_step *= x[i];
    output_step *= y[i];
    tap_step *= axes_[i].taps;
  }
}

Window::Window(const WindowAttributes& attributes, const Shape& x, std::span<const int64_t> window,
               const Shape& y)
    : Window(x, window, y) {
  for (size_t i = 0; i < window.size(); ++i) attributes.place(i, axes_[i + 1]);
  drop_trivial_axes();
}

void Window::for_each_phase(const WindowAttributes& attributes, const Shape& x,
                            std::span<const int64_t> window, const Shape& y,
                            FunctionRef<void(const Window&)> visit) {
  Window whole(x, window, y);
  int64_t phases = 1;
  for (size_t i = 0; i < window.size(); ++i) {
    WindowAxis& axis = whole.axes_[i + 1];
    axis.stride = attributes.stride(i);
    axis.dilation = attributes.dilation(i);
    axis.start = -attributes.pads(i, axis.inputs, axis.outputs, axis.taps, true).start;
    phases *= std::min(axis.stride, axis.outputs);
  }
  for (int64_t index = 0; index < phases; ++index) {
    Window part = whole;
    int64_t rest = index;
    for (size_t i = window.size(); i > 0; --i) {
      const WindowAxis& axis = whole.axes_[i];
      const int64_t choices = std::min(axis.stride, axis.outputs);
      part.first_output_ += rest % choices * axis.output_step;
      part.first_tap_ += narrow_to_phase(part.axes_[i], rest % choices) * axis.tap_step;
      rest /= choices;
    }
    part.drop_trivial_axes();
    visit(part);
  }
}

/// Runs lie along the last axis, so one of size 1 would cut them all short.
void Window::drop_trivial_axes() {
  for (size_t i = axes_.size() - 1; i > 0; --i) {
    const WindowAxis& axis = axes_[i];
    if (axis.inputs == 1 && axis.outputs == 1 && axis.taps == 1 && axis.start == 0) axes_.erase(i);
  }
}

int64_t Window::positions() const {
  int64_t count = 1;
  for (const WindowAxis& axis : axes_) count *= axis.outputs;
  return count;
}

int64_t Window::most_taps() const {
  int64_t count = 1;
  for (const WindowAxis& axis : axes_) count *= std::min(axis.taps, axis.inputs);
  return count;
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes_, [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.start == 0 && axis.stride == 1 && axis.inputs == axis.outputs;
  });
}

Window Window::by_lines() const {
  Window lines = *this;
  lines.axes_.pop_back();
  return lines;
}

/// Fills in the taps and the output of a run that starts at `place`.
void Window::find_taps(const Shape& place, Tap* taps, Run& run) const {
  InlineVector<Interval, limits::rank> inside;
  run.output = first_output_;
  run.tap_count = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    inside.push_back(axes_[i].taps_inside(place[i], axes_[i].inputs));
    run.output += place[i] * axes_[i].output_step;
    run.tap_count *= inside[i].size();
  }
  run.line_taps = inside.back().size();
  if (run.tap_count == 0) return;

  Tap first{0, first_tap_};
  for (size_t i = 0; i < axes_.size(); ++i) {
    const WindowAxis& axis = axes_[i];
    const int64_t tap = inside[i].first;
    first.input += (axis.start + place[i] * axis.stride + tap * axis.dilation) * axis.input_step;
    first.index += tap * axis.tap_step;
  }
  // The last axis gives a line of taps, and each axis before it repeats the list so far.
  int64_t length = run.line_taps;
  for (int64_t tap = 0; tap < length; ++tap) taps[tap] = moved(first, axes_.back(), tap);
  for (size_t i = axes_.size() - 1; i-- > 0; length *= inside[i].size()) {
    for (int64_t j = length; j < length * inside[i].size(); ++j) {
      taps[j] = moved(taps[j - length], axes_[i], 1);
    }
  }
}

void Window::for_each_run(Interval positions, Tap* taps,
                          FunctionRef<void(const Run&)> visit) const {
  Shape place(axes_.size(), 0);
  int64_t rest = positions.first;
  for (size_t i = axes_.size(); i-- > 0 && rest > 0; rest /= axes_[i].outputs) {
    place[i] = rest % axes_[i].outputs;
  }
  const WindowAxis& line = axes_.back();
  Run run{{.taps = taps,
           .input_step = std::min(line.stride, line.inputs) * line.input_step,
           .output_step = line.output_step}};
  for (run.position = positions.first; run.position < positions.last; run.position += run.count) {
    run.count = std::min(count_alike(line, place.back()), positions.last - run.position);
    find_taps(place, taps, run);
    visit(run);
    place.back() += run.count;
    for (size_t i = axes_.size() - 1; i > 0 && place[i] == axes_[i].outputs; --i) {
      place[i] = 0;
      ++place[i - 1];
    }
  }
}

void Window::share_runs(KernelContext& context, const PerWorker<Tap>& taps, int64_t elements,
                        FunctionRef<void(const Run&)> visit) const {
  context.parallel_for(positions(), streaming_grain(elements),
                       [&](int64_t first, int64_t last, size_t worker) {
                         for_each_run({first, last}, taps[worker], visit);
                       });
}

}  // namespace pith::runtime
