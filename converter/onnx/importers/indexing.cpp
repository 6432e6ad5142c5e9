// The operators that read or write at indices, and those that find indices.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

template <Op op>
void import_gather(NodeImport& node) {
  node.set_output(
      input_term(node, 0).apply(op, {input_term(node, 1)}, {{"axis", node.integer("axis", 0)}}));
}

void import_gather_nd(NodeImport& node) {
  const Attributes attributes = {{"batch_axes", node.integer("batch_dims", 0)}};
  node.set_output(input_term(node, 0).apply(Op::gather_nd, {input_term(node, 1)}, attributes));
}

/// The places that a scatter's indices select.
struct Places {
  Formula read(const Formula& x) const { return x.apply(gather, {indices}, attributes); }
  Formula write(const Formula& x, const Formula& updates, Combine combine) const {
    return x.apply(scatter, {indices, updates}, attributes.with({{"combine", combine}}));
  }

  Op gather;
  Op scatter;
  Formula indices;
  Attributes attributes = {};
};

Formula scatter_mean(const Places& places, Formula x, Formula updates) {
  using enum ElementType;
  const ElementType wide = is_real(x.element()) ? f64 : is_signed(x.element()) ? i64 : u64;
  x = x.cast(wide);
  updates = updates.cast(wide);
  const Formula ones = x.scalar(1).expand({x.shape()});
  const Formula counts = places.write(ones, x.scalar(1).expand({updates.shape()}), Combine::add);
  if (wide == f64) return places.write(x, updates, Combine::add) / counts;

  // Quotients and remainders are summed apart, as the plain sum might overflow.
  const Formula update_counts = places.read(counts);
  const auto sum_of = [&](Op part) {
    const Formula own = x.apply(part, {counts});
    return places.write(own, updates.apply(part, {update_counts}), Combine::add);
  };
  const Formula quotients = sum_of(Op::div);
  const Formula rest = sum_of(Op::rem);
  return quotients + (rest - rest.apply(Op::mod, {counts})) / counts;
}

void scatter(NodeImport& node, const Places& places) {
  const Formula x = input_term(node, 0);
  const Formula updates = input_term(node, 2);
  if (node.opset() >= 29 && node.text("reduction", "none") == "mean") {
    if (x.element() == ElementType::boolean) node.invalid("booleans have no mean");
    return node.set_output(scatter_mean(places, x, updates).cast(x.element()));
  }
  using enum Combine;
  const auto combine = node.choice<Combine>(
      "reduction", {{"none", replace}, {"add", add}, {"mul", mul}, {"min", min}, {"max", max}});
  node.set_output(places.write(x, updates, combine));
}

void import_scatter_elements(NodeImport& node) {
  const Attributes attributes = {{"axis", node.integer("axis", 0)}};
  scatter(node, {Op::gather_elements, Op::scatter_elements, input_term(node, 1), attributes});
}

void import_scatter_nd(NodeImport& node) {
  scatter(node, {Op::gather_nd, Op::scatter_nd, input_term(node, 1)});
}

/// Reads the operand of an operator that without `axis` works on all its elements in a row.
Formula flattened_without_axis(NodeImport& node) {
  return node.has("axis") ? input_term(node, 0) : input_term(node, 0).flattened();
}

void import_compress(NodeImport& node) {
  const Formula condition = input_term(node, 1);
  expect_rank(condition, 1, "the condition");
  const Formula kept = condition.apply(Op::non_zero).flattened();
  node.set_output(flattened_without_axis(node).gather(kept, node.integer("axis", 0)));
}

void import_unique(NodeImport& node) {
  const Attributes attributes = {{"axis", node.integer("axis", 0)},
                                 {"sorted", node.flag("sorted", true)}};
  node.set_outputs(node.builder().emit_all(Op::unique, {flattened_without_axis(node)}, attributes));
}

void import_one_hot(NodeImport& node) {
  const int64_t axis = node.integer("axis", -1);
  Formula indices = input_term(node, 0).cast(ElementType::i64).unsqueeze({axis});
  expect_axis(indices, axis);
  const Formula depth = input_term(node, 1).cast(ElementType::i64);
  if (node.opset() >= 11) indices = where(indices < 0, indices + depth, indices);

  const int64_t later_axes =
      (axis < 0 ? 0 : static_cast<int64_t>(node.rank_of(indices))) - axis - 1;
  const Formula classes = depth.iota().unsqueeze(consecutive(1, later_axes));
  const Formula values = input_term(node, 2).reshape({2});
  node.set_output(where(equals(indices, classes), values.at(0, 1), values.at(0, 0)));
}

void import_top_k(NodeImport& node) {
  Builder& builder = node.builder();
  Value& k = node.opset() < 10 ? builder.integers({node.integer("k")}) : node.input(1);
  // Without `sorted`, any order will do.
  node.ignore("sorted");
  const Attributes attributes = {{"axis", node.integer("axis", -1)},
                                 {"smallest", !node.flag("largest", true)}};
  node.set_outputs(builder.emit_all(Op::top_k, {node.input(0), k}, attributes));
}

}  // namespace

std::vector<Importer> indexing_importers() {
  return {
      {domain::onnx, "Compress", 9, import_compress},
      {domain::onnx, "Gather", 1, import_gather<Op::gather>},
      {domain::onnx, "GatherElements", 11, import_gather<Op::gather_elements>},
      {domain::onnx, "GatherND", 11, import_gather_nd},
      {domain::onnx, "NonZero", 9, import_as<Op::non_zero>},
      {domain::onnx, "OneHot", 9, import_one_hot},
      {domain::onnx, "Scatter", 9, import_scatter_elements},
      {domain::onnx, "ScatterElements", 11, import_scatter_elements},
      {domain::onnx, "ScatterND", 11, import_scatter_nd},
      {domain::onnx, "TopK", 1, import_top_k},
      {domain::onnx, "Unique", 11, import_unique},
  };
}

}  // namespace pith
