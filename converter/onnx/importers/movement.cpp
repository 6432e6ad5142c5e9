// The operators that rearrange, join, cut and pad.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

void import_transpose(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const std::vector<int64_t> permutation = node.integers("perm", {});
  if (permutation.empty()) return node.set_output(x.apply(Op::transpose));
  node.set_output(node.builder().transpose(x, permutation));
}

void import_concat(NodeImport& node) {
  const int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis");
  expect_axis(node.input(0), axis);
  node.set_output(node.builder().concat(node.inputs(), axis));
}

/// Returns where each part of a Split ends, given their lengths.
std::vector<Formula> ends_from_lengths(const Formula& lengths, const Formula& size, int64_t parts) {
  expect_rank(lengths, 1, "the list of lengths");
  if (lengths.type().ranked() && equal(lengths.type().size(0), parts).fails()) {
    throw TypeError("there are {} lengths for {} outputs", to_string(lengths.type().size(0)),
                    parts);
  }
  std::vector<Formula> ends;
  for (int64_t part = 0; part < parts; ++part) {
    const Formula length = lengths.gather(lengths.integers({part}));
    const auto fixed = constant_integers(&length.value());
    if (fixed && fixed->front() < 0) throw TypeError("a length cannot be {}", fixed->front());
    ends.push_back(part == 0 ? length : length.with(ends.back() + length));
  }
  const auto total = contents_of(ends.back());
  const auto whole = contents_of(size);
  if (total && whole && equal(total->front(), whole->front()).fails()) {
    throw TypeError("the lengths add up to {}, but the axis has the size {}",
                    to_string(total->front()), to_string(whole->front()));
  }
  return ends;
}

/// With `num_outputs`, the last part may be shorter.
std::vector<Formula> ends_of_equal_parts(NodeImport& node, const Formula& size, int64_t parts) {
  const bool may_be_uneven = node.has("num_outputs");
  if (may_be_uneven && node.integer("num_outputs") != parts) {
    node.invalid("num_outputs is {}, but there are {} outputs", node.integer("num_outputs"), parts);
  }
  if (const auto fixed = constant_integers(&size.value());
      fixed && !may_be_uneven && fixed->front() % parts != 0) {
    throw TypeError("the size {} does not split into {} equal parts", fixed->front(), parts);
  }
  const Formula length = (may_be_uneven ? size + (parts - 1) : size) / parts;
  std::vector<Formula> ends;
  for (int64_t part = 1; part < parts; ++part) ends.push_back(length * part);
  ends.push_back(size);
  return ends;
}

void import_split(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const auto parts = static_cast<int64_t>(node.output_count());
  if (parts == 0) node.invalid("there are no outputs");
  const int64_t axis = node.integer("axis", 0);
  expect_axis(x, axis);
  const Formula size = x.size(axis);
  Value* lengths = list_input(node, 1, "split");
  const std::vector<Formula> ends =
      lengths != nullptr ? ends_from_lengths(x.with(*lengths).cast(ElementType::i64), size, parts)
                         : ends_of_equal_parts(node, size, parts);
  for (int64_t part = 0; part < parts; ++part) {
    if (!node.has_output(part)) continue;
    node.set_output(part, x.slice(axis, part > 0 ? ends[part - 1] : 0, ends[part]));
  }
}

void import_slice_by_attributes(NodeImport& node) {
  Value& starts = node.builder().integers(node.integers("starts"));
  Value& ends = node.builder().integers(node.integers("ends"));
  node.set_output(
      node.builder().emit(Op::slice, {node.input(0), starts, ends, list_input(node, 3, "axes")}));
}

Value& pad(NodeImport& node, Value& pads, Value* value, Value* axes) {
  using enum PadMode;
  const auto mode = node.choice<PadMode>(
      "mode", {{"constant", constant}, {"reflect", reflect}, {"edge", edge}, {"wrap", wrap}});
  return node.builder().emit(
      Op::pad, {node.input(0), pads, mode == constant ? value : nullptr, axes}, {{"mode", mode}});
}

void import_pad_by_attributes(NodeImport& node) {
  Value& pads = node.builder().integers(node.integers(node.opset() < 2 ? "paddings" : "pads"));
  const Formula value = input_term(node, 0).scalar(node.real("value", 0));
  node.set_output(pad(node, pads, &value.value(), nullptr));
}

void import_pad(NodeImport& node) {
  node.set_output(pad(node, node.input(1), node.optional_input(2), node.optional_input(3)));
}

void import_tile_along_axis(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula tiles = input_term(node, 1).cast(ElementType::i64).flattened();
  const Formula axis = input_term(node, 2).cast(ElementType::i64).flattened();
  const Formula ones = tiles.scalar(1).expand({x.shape().size(0)});
  node.set_output(x.apply(Op::tile, {ones.apply(Op::scatter_elements, {axis, tiles})}));
}

/// What DepthToSpace and SpaceToDepth share.
struct Blocks {
  explicit Blocks(NodeImport& node)
      : x(input_term(node, 0)),
        side(node.integer("blocksize")),
        channels_first(node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}})) {
    expect_rank(x, 4, "the input");
    if (side <= 0 || side > 1 << 20) node.invalid("the block size cannot be {}", side);
  }

  Formula divided_size(int64_t axis, int64_t divisor) const {
    if (x.type().ranked() && equal(floor_mod(x.type().size(axis), divisor), 0).fails()) {
      throw TypeError("axis {} of {} is not a multiple of {}", axis, to_string(x.type()), divisor);
    }
    return x.size(axis) / divisor;
  }

  Formula x;
  int64_t side;
  /// Whether the channel is the slowest part of a position in depth, rather than the fastest.
  bool channels_first;
};

void import_depth_to_space(NodeImport& node) {
  const Blocks blocks(node);
  const Formula x = blocks.x;
  const Formula batch = x.size(0);
  const Formula channels = blocks.divided_size(1, blocks.side * blocks.side);
  const Formula image = x.shape(2);
  const Formula block = x.integers({blocks.side, blocks.side});
  const Formula moved =
      blocks.channels_first
          ? x.reshape({batch, channels, block, image}).transpose({0, 1, 4, 2, 5, 3})
          : x.reshape({batch, block, channels, image}).transpose({0, 3, 4, 1, 5, 2});
  node.set_output(moved.reshape({batch, channels, image * blocks.side}));
}

void import_space_to_depth(NodeImport& node) {
  const Blocks blocks(node);
  const Formula x = blocks.x;
  const Formula height = blocks.divided_size(2, blocks.side);
  const Formula width = blocks.divided_size(3, blocks.side);
  const Formula side = x.integers({blocks.side});
  const Formula cut = x.reshape({x.shape(0, 2), height, side, width, side});
  const Formula moved =
      blocks.channels_first ? cut.transpose({0, 1, 3, 5, 2, 4}) : cut.transpose({0, 3, 5, 1, 2, 4});
  node.set_output(moved.reshape({x.size(0), x.size(1) * side * side, height, width}));
}

void import_reverse_sequence(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const int64_t batch_axis = node.integer("batch_axis", 1);
  const int64_t time_axis = node.integer("time_axis", 0);
  if (std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1) {
    node.invalid("of batch_axis and time_axis, one must be 0 and the other 1");
  }
  expect_axis(x, 1);
  // All of these broadcast to the first two axes of x, followed by one for the coordinates.
  const Formula lengths =
      input_term(node, 1).reshape({x.size(batch_axis)}).unsqueeze({time_axis, 2});
  const Formula times = x.positions(time_axis).unsqueeze({batch_axis, 2});
  const Formula sources = where(times < lengths, lengths - 1 - times, times);
  const Formula batches =
      x.positions(batch_axis).unsqueeze({time_axis, 2}).expand({sources.shape()});
  const Formula places =
      time_axis == 0 ? concat({sources, batches}, 2) : concat({batches, sources}, 2);
  node.set_output(x.apply(Op::gather_nd, {places}));
}

}  // namespace

std::vector<Importer> movement_importers() {
  return {
      {domain::onnx, "Concat", 1, import_concat},
      {domain::onnx, "DepthToSpace", 1, import_depth_to_space},
      {domain::onnx, "Expand", 8, import_as<Op::expand>},
      {domain::onnx, "Pad", 1, import_pad_by_attributes},
      {domain::onnx, "Pad", 11, import_pad},
      {domain::onnx, "ReverseSequence", 10, import_reverse_sequence},
      {domain::onnx, "Slice", 1, import_slice_by_attributes},
      {domain::onnx, "Slice", 10, import_as<Op::slice>},
      {domain::onnx, "SpaceToDepth", 1, import_space_to_depth},
      {domain::onnx, "Split", 1, import_split},
      {domain::onnx, "Tile", 1, import_tile_along_axis},
      {domain::onnx, "Tile", 6, import_as<Op::tile>},
      {domain::onnx, "Transpose", 1, import_transpose},
  };
}

}  // namespace pith
