// Weights of 4 bits or in blocks. These rules hand them to the operators that can keep them narrow,
// and `weights/` stores them later.
#include "converter/litert/model/blocks.h"
#include "converter/litert/rules/families.h"
#include "converter/litert/rules/windows.h"
#include "converter/litert/weights/rounded_inputs.h"
#include "optimizer/rules/axes.h"

namespace pith::litert {
namespace {

using enum ElementType;

Formula named(const Formula& like, const Constant& constant, const std::string& name) {
  const Formula formula = like.constant(constant);
  formula.value().name = name;
  return formula;
}

/// Returns some rows of a matrix of signed integers, as floats.
Formula gather_steps(const Constant& integers, const Formula& indices, const std::string& name) {
  if (integers.element() == i8) return named(indices, integers, name).gather(indices).cast(f32);
  const int64_t columns = integers.shape()[1];
  const Constant table = padded(shifted(integers, 0, i4), 1, columns + columns % 2);
  const Formula rows = named(indices, as_steps(table), name).gather(indices);
  return columns % 2 == 0 ? rows : rows.slice(1, 0, static_cast<double>(columns));
}

// gather(a table in blocks, i) ->
//     (gather(integers, i) - gather(zero points, i)) * gather(scales, i)
Results gather_blocks(const Match& match) {
  const Constant* table = match.node.input(0).constant();
  if (table == nullptr || !is_packed(*table) || axis_of(match.node) != 0 ||
      (is_lookup_table(*table) && match[1].type().has_rank(1))) {
    return {};
  }
  const std::optional<Quantization> rows = as_rows(centred(*table->quantization()));
  if (!rows) return {};
  const std::string& name = match.node.input(0).name;
  const int64_t columns = rows->integers.shape()[1];
  const int64_t blocks = rows->scales.shape()[1];
  const int64_t whole = blocks * rows->block[1];

  const Formula indices = match[1].flattened();
  const auto reals = [&](const Constant& all, const char* role) {
    return named(indices, all, name + role).gather(indices).unsqueeze({2});
  };
  Formula y = gather_steps(padded(rows->integers, 1, whole), indices, name)
                  .reshape({indices.integers({-1, blocks, rows->block[1]})});
  if (const std::optional<Constant>& zeros = rows->zero_points) {
    const std::string label = name + ".zero_points";
    y = y - (zeros->is_uniform() ? named(y, as_steps(zeros->piece(0, 1)), label)
                                 : gather_steps(*zeros, indices, label).unsqueeze({2}));
  }
  y = y * reals(rows->scales, ".scales");
  if (rows->minimums) y = y + reals(*rows->minimums, ".minimums");
  if (whole > columns) {
    y = y.reshape({y.integers({-1, whole})}).slice(1, 0, static_cast<double>(columns));
  }
  return {y.reshape({match[1].shape(), match[0].shape(1)})};
}

/// Whether a product with quantized weights is to become a kernel on bytes.
bool is_in_integer_graph(const Node& product) {
  return scaled_axis(*product.input(1).constant()->quantization()) &&
         is_computed_from_bytes(product.input(0)) && target_grid(product.output());
}

/// Puts what a window's taps see along one axis side by side, as channels.
Formula taps_as_channels(const Formula& x, int64_t axis, const WindowAxis& window) {
  const int64_t taps = window.taps.value();
  if (taps == 1 && window.stride == 1) return x;
  Formula::List parts;
  for (int64_t tap = 0; tap < taps; ++tap) parts.push_back(tapped(x, axis, window, tap));
  return concat(std::move(parts), -1);
}

// conv(x, W) -> dense(im2col(x), W), since XNNPACK takes no convolution with computed weights
Results multiply_patches(const Match& match) {
  const Constant* filters = match.node.input(1).constant();
  if (filters == nullptr || !is_packed(*filters) || match.attributes.integer("groups") > 1 ||
      is_in_integer_graph(match.node)) {
    return {};
  }
  const std::optional<Quantization> rows = as_rows(*filters->quantization());
  const std::vector<WindowAxis> windows = window_of(match.node);
  const auto has_fixed_pads = [](const WindowAxis& window) {
    return window.before.constant() >= 0 && window.after.constant() >= 0;
  };
  if (!rows || !std::ranges::all_of(windows, has_fixed_pads)) return {};

  Formula x = match[0];
  for (int64_t axis = 1; const WindowAxis& window : windows) {
    if (!window.is_unpadded()) {
      x = x.pad(axis, x.integers({window.before.value()}), x.integers({window.after.value()}));
    }
    ++axis;
  }
  for (int64_t axis = std::ssize(windows); axis > 0; --axis) {
    x = taps_as_channels(x, axis, windows[axis - 1]);
  }
  Values operands = match.node.inputs();
  operands[0] = &x.value();
  operands[1] = &named(x, Constant::dequantized(*rows), match.node.input(1).name).value();
  const Attributes epilogue = {{"activation", match.attributes.integer("activation")},
                               {"alpha", match.attributes.real("alpha")},
                               {"beta", match.attributes.real("beta")}};
  return {x.with(match.builder.emit(Op::dense, operands, epilogue))};
}

/// The algebra may not show that such a matrix has rows, where their number is a long formula.
bool has_spare_row(const Value& x) {
  const Node* pad = x.producer(Op::pad);
  const std::optional<PadAmounts> amounts = pad != nullptr ? PadAmounts::of(*pad) : std::nullopt;
  return amounts && x.type.has_rank(2) && !amounts->crops() && amounts->after[0] > 0;
}

// dense(x, W) -> slice(dense(pad(x), W)), since the kernels that take such weights fail on no rows.
// One that has rows may then round them.
Results fit_packed_dense(const Match& match) {
  const Constant* weights = match.node.input(1).constant();
  if (weights == nullptr || !is_packed(*weights) || match.has(3) ||
      is_in_integer_graph(match.node)) {
    return {};
  }
  if (less_equal(1, match.y().count()).holds() || has_spare_row(match[0]))
    return with_rounded_input(match);
  const Formula x = match[0];
  const Formula rows = x.reshape({x.integers({-1, weights->shape()[1]})}).pad(0, 0, 1);
  return {match.on(rows).slice(0, 0, -1).reshape({x.shape(0, -1), match[1].size(0)})};
}

}  // namespace

std::vector<Rule> packed_product_rules() {
  return {
      rule("fit-packed-dense", "dense(x, W of 4 bits or in blocks) -> the same on one row or more",
           {Op::dense}, fit_packed_dense),
  };
}

std::vector<Rule> weight_rules() {
  return {
      rule("gather-blocks", "gather(a table in blocks) -> gather(its steps) * gather(its scales)",
           {Op::gather}, gather_blocks),
      rule("multiply-patches", "conv(x, W of 4 bits or in blocks) -> dense(im2col(x), W)",
           {Op::conv}, multiply_patches),
  };
}

}  // namespace pith::litert
