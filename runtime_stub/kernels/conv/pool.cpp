#include "runtime_stub/kernels/conv/pool.h"

#include <algorithm>

namespace pith::runtime {
namespace {

/// Returns how many of an output's taps lie inside the input or its pads.
int64_t padded_taps(const Window& window, int64_t position) {
  int64_t count = 1;
  for (size_t i = window.axes().size(); i-- > 0;) {
    const WindowAxis& axis = window.axes()[i];
    count *= axis.taps_inside(position % axis.outputs, axis.inputs + axis.end_pad).last;
    position /= axis.outputs;
  }
  return count;
}

}  // namespace

Sizes pooled_sizes(ShapeRule& rule) {
  const auto sizes = rule.attributes().integers("window");
  Sizes shape = rule.shape(0, sizes.size() + 2);
  if (!rule.running()) return shape;
  Sizes window;
  for (const int64_t size : sizes) window.push_back(size);
  const WindowAttributes attributes(rule.attributes());
  if (!attributes.check(rule, shape, window, false)) return shape;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    shape[axis + 1] = attributes.output_size(axis, shape[axis + 1], window[axis]);
  }
  return shape;
}

Pool::Pool(const KernelCall& call)
    : call(call),
      context(call.context),
      x(call.input(0)),
      y(call.output()),
      channels(x.shape.back()),
      window(WindowAttributes(call), x.shape, call.attributes.integers("window"), y.shape) {}

Status Pool::for_each_run(FunctionRef<void(const Window::Run&)> visit) const {
  PerWorker<Tap> taps;
  if (!taps.allocate(context, window.most_taps())) return Status::out_of_memory();
  window.share_runs(context, taps, window.most_taps() * channels, visit);
  return {};
}

Status Pool::for_each_average(FunctionRef<void(const WindowRun&, int64_t)> visit) const {
  const bool count_pads = call.attributes.flag("count_pads");
  const auto average = [&](const WindowRun& run, int64_t taps) {
    visit(run, std::max<int64_t>(taps, 1));
  };
  return for_each_run([&](const Window::Run& run) {
    if (!count_pads) return average(run, run.tap_count);
    // Only a line's last window can reach beyond the pads. If it does, the others are done again.
    const int64_t last_taps = padded_taps(window, run.position + run.count - 1);
    average(run, last_taps);
    if (const int64_t taps = padded_taps(window, run.position); taps != last_taps) {
      WindowRun others = run;
      --others.count;
      average(others, taps);
    }
  });
}

}  // namespace pith::runtime
