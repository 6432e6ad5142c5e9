// Matrix products, and the determinant.
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

void import_matmul(NodeImport& node) {
  const Formula a = promoted(input_term(node, 0));
  const Formula b = input_term(node, 1);
  const bool is_layer =
      a.element() == ElementType::f32 && b.value().constant() != nullptr && b.type().has_rank(2);
  const Formula product =
      is_layer ? a.apply(Op::dense, {promoted(b.transpose({1, 0}))}) : matmul(a, promoted(b));
  node.set_output(product.cast(node.input(0).element()));
}

double read_factor(NodeImport& node, std::string_view name) {
  const double factor = node.real(name, 1);
  const ElementType element = node.input(0).element();
  const double least = is_signed(element) ? INT32_MIN : 0;
  if (is_integer(element) &&
      !(std::trunc(factor) == factor && least <= factor && factor <= INT32_MAX)) {
    node.unsupported("{} is {}, which is no factor for {}. Cast the operands to float", name,
                     factor, name_of(element));
  }
  return factor;
}

/// Returns Gemm's A', of which opset 29 allows any rank.
Formula left_factor(NodeImport& node) {
  Formula a = promoted(input_term(node, 0));
  if (node.opset() < 29) expect_rank(a, 2, "A");
  if (!node.flag("transA")) return a;
  std::vector<int64_t> permutation = consecutive(0, node.opset() < 29 ? 2 : node.rank_of(a));
  if (permutation.size() >= 2) std::iter_swap(permutation.end() - 2, permutation.end() - 1);
  return a.transpose(permutation);
}

/// Whether C is one row with an entry for each row of the weights.
bool is_bias(const Type& c, const Formula& x, const Type& weights) {
  if (!c.ranked() || c.rank() == 0 || !weights.ranked() || c.size(-1) != weights.size(0)) {
    return false;
  }
  return c.rank() == 1 || (c.rank() == 2 && c.size(0) == 1 && x.type().has_rank(2));
}

void import_gemm(NodeImport& node) {
  // Without it C has the result's shape, which broadcasting leaves alone.
  if (node.opset() < 7) node.ignore("broadcast");
  const ElementType element = node.input(0).element();
  const double alpha = read_factor(node, "alpha");
  const double beta = read_factor(node, "beta");
  const Formula a = left_factor(node);
  const Formula b = input_term(node, 1);
  expect_rank(b, 2, "B");
  const bool b_is_by_rows = node.flag("transB");
  std::optional<Formula> c = optional_term(node, 2);
  c = c && beta != 0 ? std::optional(promoted(*c) * beta) : std::nullopt;

  Formula y = matmul(a, promoted(b), {{"transpose_b", b_is_by_rows}});
  if (a.element() == ElementType::f32) {
    const Formula weights = promoted(b_is_by_rows ? b : b.transpose({1, 0}));
    if (c && alpha == 1 && is_bias(c->type(), a, weights.type())) {
      return node.set_output(
          a.apply(Op::dense, {weights, c->reshape({c->size(-1)})}).cast(element));
    }
    y = a.apply(Op::dense, {weights});
  }
  const Formula result = c ? y * alpha + *c : y * alpha;
  if (!compatible(result.type(), y.type())) {
    throw TypeError("C is {}, which does not broadcast to the product's {}",
                    to_string(node.input(2).type), to_string(y.type()));
  }
  node.set_output(result.cast(element));
}

// Emits one GEMM for each group that is selected at all, over the rows that select it.
void import_grouped_matmul(NodeImport& node) {
  const Formula x = widened(input_term(node, 0));
  const Formula weights = input_term(node, 1);
  const Formula selections = input_term(node, 2);
  const std::optional<Formula> bias = optional_term(node, 3);
  expect_rank(x, 2, "the input");
  expect_rank(weights, 3, "the weight tensor");
  expect_rank(selections, 2, "the table of groups");
  const bool by_rows = node.flag("transB");
  const Formula width = weights.size(by_rows ? 1 : 2);
  const Formula groups = selections.flattened();
  const Formula used = groups.apply(Op::unique);

  const auto step = [&](Builder& body, Value& iteration, const Values& state) {
    const Formula group = used.within(body).gather({body, iteration});
    const Formula places = equals(group, groups).apply(Op::non_zero).flattened();
    const Formula rows = x.within(body).gather(places / selections.size(1));
    Formula y =
        matmul(rows, widened(weights.within(body).gather(group)), {{"transpose_b", by_rows}});
    if (bias) y = y + widened(bias->within(body).gather(group));
    const Formula results =
        Formula(body, *state[0]).apply(Op::scatter_nd, {places.unsqueeze({1}), y});
    return Builder::Iteration{&body.scalar(ElementType::boolean, 1), {results}};
  };
  Builder& builder = node.builder();
  Value& zeros = x.scalar(0).expand({groups.size(0), width});
  Value& trips = used.size(0).squeeze({0});
  Value& y = *builder.emit_loop(&trips, builder.scalar(ElementType::boolean, 1), {zeros}, step)[0];
  node.set_output(x.with(y).reshape({selections.shape(), width}).cast(node.input(0).element()));
}

}  // namespace

std::vector<Importer> matrix_importers() {
  return {
      {domain::onnx, "Det", 11, import_as<Op::determinant>},
      {domain::onnx, "Gemm", 1, import_gemm},
      {domain::onnx, "GroupedMatMul", 29, import_grouped_matmul},
      {domain::onnx, "MatMul", 1, import_matmul},
  };
}

}  // namespace pith
