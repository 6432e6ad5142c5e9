// Pools over a window or over the whole image, and MaxUnpool.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

std::vector<int64_t> read_window(NodeImport& node) {
  const size_t axes = node.integers("kernel_shape").size();
  if (axes == 0) node.invalid("kernel_shape is empty");
  expect_rank(node.input(0), axes + 2, "the input");
  return window_list(node, "kernel_shape", axes, 1);
}

struct Pool {
  explicit Pool(NodeImport& node)
      : window(read_window(node)), placement(node, window.size()), ceil(node.flag("ceil_mode")) {}

  /// Takes and gives channels first.
  Formula apply(Op op, const Formula& x, const Attributes& more = {}) const {
    const Attributes attributes = placement.attributes().with(more).with(
        {{"window", window}, {"ceil", ceil && placement.padding == Padding::given}});
    return to_channels_first(to_channels_last(x, window.size()).apply(op, {}, attributes),
                             window.size());
  }

  /// Gives the same windows without `ceil`, by pads that cover all that they overhang.
  void pad_overhang() {
    if (!std::exchange(ceil, false) || placement.strides.empty()) return;
    if (placement.padding != Padding::given) return;
    const size_t axes = window.size();
    placement.pads.resize(2 * axes);
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t dilation = placement.dilations.empty() ? 1 : placement.dilations[axis];
      int64_t& end = placement.pads[axes + axis];
      end = std::min(end + placement.strides[axis] - 1, (window[axis] - 1) * dilation);
    }
  }

  std::vector<int64_t> window;
  WindowPlacement placement;
  bool ceil;
};

/// Turns row-major indices over the spatial axes of x into column-major ones.
Formula column_major(Formula indices, const Formula& x, size_t spatial_axes) {
  Formula result = indices.apply(Op::rem, {x.size(-1)});
  for (size_t axis = spatial_axes; axis >= 2; --axis) {
    indices = indices / x.size(axis + 1);
    result = result * x.size(axis) + indices.apply(Op::rem, {x.size(axis)});
  }
  return result;
}

void import_max_pool(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula wide = widened(x);
  const Pool pool(node);
  const bool by_columns = node.flag("storage_order");
  node.set_output(pool.apply(Op::max_pool, wide).cast(x.element()));
  if (!node.has_output(1)) return;

  const size_t axes = pool.window.size();
  const Formula within = pool.apply(Op::max_pool_indices, wide);
  const Formula planes =
      x.count(0, 2).iota().reshape({x.shape(0, 2)}).unsqueeze(consecutive(2, axes));
  node.set_output(1, (by_columns ? column_major(within, x, axes) : within) + planes * x.count(2));
}

void import_average_pool(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Attributes attributes = {{"count_pads", node.flag("count_include_pad")}};
  node.set_output(Pool(node).apply(Op::average_pool, widened(x), attributes).cast(x.element()));
}

/// Sets the output to the p-norm of what `sum` adds up.
void set_norm(NodeImport& node, FunctionRef<Formula(const Formula&)> sum) {
  const double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  if (!(p > 0)) node.invalid("p cannot be {}", p);
  const Formula x = widened(input_term(node, 0));
  const Formula norm = p == 2 ? sum(x * x).apply(Op::sqrt)
                              : sum(x.apply(Op::abs).apply(Op::pow, {p})).apply(Op::pow, {1 / p});
  node.set_output(norm.cast(node.input(0).element()));
}

void import_lp_pool(NodeImport& node) {
  Pool pool(node);
  pool.pad_overhang();
  double taps = 1;
  for (const int64_t size : pool.window) taps *= static_cast<double>(size);
  set_norm(node, [&](const Formula& powers) {
    return pool.apply(Op::average_pool, powers, {{"count_pads", true}}) * taps;
  });
}

Formula pool_globally(Op op, const Formula& x) {
  expect_axis(x, 1);
  return x.apply(op, {x.axes(2)}, {{"keep_axes", true}});
}

template <Op op>
void import_global_pool(NodeImport& node) {
  node.set_output(pool_globally(op, input_term(node, 0)));
}

void import_global_lp_pool(NodeImport& node) {
  set_norm(node, [](const Formula& powers) { return pool_globally(Op::reduce_sum, powers); });
}

void import_max_unpool(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const std::vector<int64_t> window = read_window(node);
  const size_t axes = window.size();
  const WindowPlacement placement(node, axes);
  Formula sizes = x.shape(2) - 1;
  if (!placement.strides.empty()) sizes = sizes * x.integers(placement.strides);
  sizes = sizes + x.integers(window);
  if (const Formula pads = x.integers(placement.pads); !placement.pads.empty()) {
    sizes = sizes - pads.slice(0, 0, axes) - pads.slice(0, axes);
  }
  const Formula shape = concat({x.shape(0, 2), sizes}, 0);
  const Formula zeros = x.scalar(0).expand({product_of(shape)});
  Formula y = zeros.apply(Op::scatter_elements, {input_term(node, 1).flattened(), x.flattened()})
                  .reshape({shape});
  // The indices count in the shape that the window implies. Another one only moves the ends.
  if (const std::optional<Formula> wanted = optional_term(node, 2)) {
    y = y.apply(Op::pad,
                {concat({x.integers(std::vector<int64_t>(axes + 2)), *wanted - shape}, 0)});
  }
  node.set_output(y);
}

}  // namespace

std::vector<Importer> pooling_importers() {
  return {
      {domain::onnx, "AveragePool", 1, import_average_pool},
      {domain::onnx, "GlobalAveragePool", 1, import_global_pool<Op::reduce_mean>},
      {domain::onnx, "GlobalLpPool", 1, import_global_lp_pool},
      {domain::onnx, "GlobalMaxPool", 1, import_global_pool<Op::reduce_max>},
      {domain::onnx, "LpPool", 1, import_lp_pool},
      {domain::onnx, "MaxPool", 1, import_max_pool},
      {domain::onnx, "MaxUnpool", 9, import_max_unpool},
  };
}

}  // namespace pith
