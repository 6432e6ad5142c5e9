#include "converter/onnx/importers/microsoft_rotary.h"

#include "converter/onnx/importers/attention.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

RotaryTables read_tables(NodeImport& node) {
  // It only lifts one of ONNX Runtime's checks.
  node.ignore("is_packed_batching");
  const int64_t width = node.integer("rotary_embedding_dim", 0);
  if (width < 0 || width % 2 != 0) node.invalid("it cannot rotate {} elements in pairs", width);
  return {node, 2, node.flag("interleaved"), width};
}

/// Applies `rotate` to the input, which is by head, or by token with its heads packed.
void set_rotated_output(NodeImport& node,
                        FunctionRef<Formula(const Formula& x, int64_t head_axis)> rotate) {
  const Formula x = input_term(node, 0);
  const int64_t heads = node.integer("num_heads", 0);
  if (node.rank_of(x) != 3) return node.set_output(rotate(x, 1));
  const Formula count =
      heads > 0 ? x.integers({heads}) : x.size(2) / (input_term(node, 2).size(1) * 2);
  node.set_output(rotate(x.split_axis(2, count), 2).merge_axes(2));
}

/// Which pairs turn by a token's row in a picture, and which by its column. The rest go by time.
struct Sections {
  Formula by_row;
  Formula by_column;
};

Sections read_sections(NodeImport& node, int64_t pairs) {
  const std::vector<int64_t> sizes = window_list(node, "mrope_section", 3, 0);
  if (sizes.empty() || sizes[0] + sizes[1] + sizes[2] != pairs) {
    node.invalid("mrope_section must have three counts that add up to {}", pairs);
  }
  const int64_t layout = node.integer("mrope_layout", 0);
  if (layout != 0 && layout != 1) node.invalid("mrope_layout cannot be {}", layout);
  const Formula pair = input_term(node, 1).integers({pairs}).iota();
  const auto below = [&](int64_t bound) { return pair < pair.integers({bound}); };
  if (layout == 0) {
    const Formula earlier = below(sizes[0] + sizes[1]);
    return {earlier & below(sizes[0]).apply(Op::not_), earlier.apply(Op::not_)};
  }
  const Formula turn = pair.apply(Op::mod, {3});
  return {equals(turn, 1) & below(3 * sizes[1]), equals(turn, 2) & below(3 * sizes[2])};
}

}  // namespace

RotaryTables::RotaryTables(NodeImport& node, size_t cos, bool interleaved, int64_t width)
    : cos_(input_term(node, cos)),
      sin_(input_term(node, cos + 1)),
      interleaved_(interleaved),
      width_(width) {
  if (!cos_.type().has_rank(2) || !cos_.type().size(1).is_constant()) {
    node.unsupported("the width of cos_cache must be known. Give its shape with --shape");
  }
  const int64_t pairs = cos_.type().size(1).value();
  if (width_ == 0) width_ = 2 * pairs;
  if (width_ == 2 * pairs) return;
  if (width_ > 2 * pairs) node.invalid("cos_cache is too narrow to rotate {} elements", width_);
  node.warn(
      "cos_cache is wider than half of rotary_embedding_dim. It is read as ONNX Runtime reads it, "
      "as if its elements were in narrower rows");
  for (Formula* table : {&cos_, &sin_}) {
    const Formula rows = table->size(0);
    const Formula used = table->integers({width_ / 2});
    *table = table->flattened().slice(0, 0, rows * used).reshape({rows, used});
  }
}

Formula RotaryTables::rotate(const Formula& x, const Formula& positions, int64_t head_axis) const {
  return rotate(x, [&](const Formula& table) { return table.gather(positions); }, head_axis);
}

Formula RotaryTables::rotate(const Formula& x, FunctionRef<Formula(const Formula& table)> pick,
                             int64_t head_axis) const {
  return rotated(x, pick(cos_).unsqueeze({head_axis}), pick(sin_).unsqueeze({head_axis}),
                 interleaved_, width_);
}

void import_microsoft_rotary_embedding(NodeImport& node) {
  // ONNX Runtime does not apply it.
  node.ignore("scale");
  const RotaryTables tables = read_tables(node);
  const Formula given = input_term(node, 1);
  set_rotated_output(node, [&](const Formula& x, int64_t head_axis) {
    if (node.rank_of(given) >= 2) return tables.rotate(x, given, head_axis);
    // A single position is that of the first token.
    return tables.rotate(x, (given + x.positions(3 - head_axis)).unsqueeze({0}), head_axis);
  });
}

void import_multimodal_rotary_embedding(NodeImport& node) {
  const RotaryTables tables = read_tables(node);
  const Sections sections = read_sections(node, tables.pairs());
  const float scale = node.real("scale", 1);
  const Formula positions = input_term(node, 1);
  expect_rank(positions, 3, "position_ids");
  const auto pick = [&](const Formula& table) {
    const auto stream = [&](int64_t index) { return table.gather(positions.at(0, index)); };
    const Formula others = where(sections.by_column, stream(2), stream(0));
    return where(sections.by_row, stream(1), others).cast(ElementType::f32) * scale;
  };
  set_rotated_output(
      node, [&](const Formula& x, int64_t head_axis) { return tables.rotate(x, pick, head_axis); });
}

}  // namespace pith
