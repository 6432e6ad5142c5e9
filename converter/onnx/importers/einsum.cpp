// Einstein summation, as transposes, sums and matrix products.
#include <algorithm>
#include <cctype>
#include <string>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

/// One character for each axis: a letter, or for an axis under the ellipsis a control character.
using Labels = std::string;

constexpr std::string_view ellipsis = "...";

/// Returns the labels of the last `count` axes under the ellipsis.
Labels unnamed_labels(size_t count) {
  Labels labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

bool is_letter(char label) { return label > 0 && std::isalpha(label) != 0; }
bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels filtered(Labels labels, const Labels& others, bool kept) {
  std::erase_if(labels, [&](char label) { return contains(others, label) != kept; });
  return labels;
}
Labels among(const Labels& labels, const Labels& others) { return filtered(labels, others, true); }
Labels without(const Labels& labels, const Labels& others) {
  return filtered(labels, others, false);
}

/// Parses one term of the equation, whose ellipsis if it has one stands for `unnamed` axes.
Labels parse_term(std::string_view term, size_t unnamed) {
  Labels labels(term);
  const size_t gap = labels.find(ellipsis);
  if (gap != Labels::npos) labels.erase(gap, ellipsis.size());
  if (!std::ranges::all_of(labels, is_letter)) {
    throw Error(ErrorKind::invalid, "the equation's term '{}' is malformed", term);
  }
  return gap != Labels::npos ? labels.insert(gap, unnamed_labels(unnamed)) : labels;
}

/// A tensor with labelled axes.
struct Factor {
  std::vector<int64_t> axes_of(const Labels& wanted) const {
    std::vector<int64_t> axes;
    for (const char label : wanted) axes.push_back(labels.find(label));
    return axes;
  }

  bool is_surely_one(char label) const {
    return value.type().ranked() && value.type().size(labels.find(label)) == 1;
  }

  /// Returns the value with its axes in this order, and one of size 1 for each label that it lacks.
  Formula arranged(const Labels& order) const {
    const Factor spread{value, order};
    return value.transpose(axes_of(among(order, labels)))
        .unsqueeze(spread.axes_of(without(order, labels)));
  }

  void sum_all_but(const Labels& needed) {
    const Labels summed = without(labels, needed);
    if (!summed.empty()) value = value.reduce(Op::reduce_sum, axes_of(summed));
    labels = among(labels, needed);
  }

  /// Leaves each label on one axis.
  void take_diagonals() {
    for (const char label : Labels(labels)) {
      while (labels.find(label) != labels.rfind(label)) take_diagonal(label);
    }
  }

  void take_diagonal(char label) {
    const int64_t first = labels.find(label);
    const int64_t second = labels.rfind(label);
    if (const Type& type = value.type();
        type.ranked() && equal(type.size(first), type.size(second)).fails()) {
      throw TypeError("the axes '{}' of {} differ in size", label, to_string(type));
    }
    std::vector<int64_t> order = consecutive(0, labels.size());
    std::erase_if(order, [&](int64_t axis) { return axis == first || axis == second; });
    order.insert(order.end(), {first, second});
    const Formula diagonal = value.positions(first) * (value.size(first) + 1);
    value = value.transpose(order).merge_axes(-2).gather(diagonal, -1);
    labels = labels.erase(second, 1).erase(first, 1) + label;
  }

  Formula value;
  Labels labels;
};

Factor label_operand(std::string_view term, const Formula& operand) {
  const size_t named = parse_term(term, 0).size();
  const bool has_ellipsis = named != term.size();
  if (has_ellipsis && !operand.type().ranked()) {
    throw Error(ErrorKind::unsupported, "the term '{}' needs an operand of known rank", term);
  }
  const size_t rank = has_ellipsis ? std::max(operand.type().rank(), named) : named;
  expect_rank(operand, rank, "the operand of '" + std::string(term) + "'");
  return {operand, parse_term(term, rank - named)};
}

std::vector<Factor> label_operands(std::string_view terms, const Formula::List& operands) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands)) {
    throw Error(ErrorKind::invalid, "'{}' does not list {} operands", terms, operands.size());
  }
  std::vector<Factor> factors;
  for (const Formula& operand : operands) {
    const size_t end = terms.find(',');
    factors.push_back(label_operand(terms.substr(0, end), operand));
    terms.remove_prefix(end + 1);
  }
  return factors;
}

/// Without a term, the result has the ellipsis, then the letters that appear once, in order.
Labels result_labels(std::optional<std::string_view> term, const std::vector<Factor>& factors) {
  Labels all;
  for (const Factor& factor : factors) all += factor.labels;
  const size_t unnamed = among(unnamed_labels(limits::rank), all).size();
  if (!term) {
    Labels single = all;
    std::erase_if(single, [&](char c) { return !is_letter(c) || all.find(c) != all.rfind(c); });
    std::ranges::sort(single);
    return unnamed_labels(unnamed) + single;
  }
  Labels labels = parse_term(*term, unnamed);
  for (const char label : labels) {
    if (contains(all, label) && labels.find(label) == labels.rfind(label)) continue;
    throw Error(ErrorKind::invalid, "the result's label '{}' is repeated or in no operand", label);
  }
  return labels;
}

/// Sums over the shared labels that are not `needed` later.
Factor multiply(Factor a, Factor b, const Labels& needed) {
  // An axis of size 1 broadcasts, which a matrix product's inner axis cannot.
  for (const char label : without(among(a.labels, b.labels), needed)) {
    if (a.is_surely_one(label) == b.is_surely_one(label)) continue;
    for (Factor* factor : {&a, &b}) factor->sum_all_but(without(factor->labels, {label}));
  }
  a.sum_all_but(b.labels + needed);
  b.sum_all_but(a.labels + needed);
  const Labels batch = among(among(a.labels, b.labels), needed);
  const Labels inner = without(among(a.labels, b.labels), needed);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  const Labels labels = batch + rows + columns;
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};

  const auto start = std::ssize(batch);
  const auto as_matrices = [&](const Formula& x, int64_t cut) {
    return x.reshape({x.shape(0, start), x.count(start, cut), x.count(cut)});
  };
  const Formula left = a.arranged(batch + rows + inner);
  const Formula right = b.arranged(batch + inner + columns);
  const int64_t rows_end = start + std::ssize(rows);
  const int64_t inner_end = start + std::ssize(inner);
  const Formula product = matmul(as_matrices(left, rows_end), as_matrices(right, inner_end));
  return {product.reshape(
              {product.shape(0, start), left.shape(start, rows_end), right.shape(inner_end)}),
          labels};
}

/// Multiplies the operands from left to right.
Formula einsum(std::string_view equation, const Formula::List& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::vector<Factor> factors = label_operands(text.substr(0, arrow), operands);
  const Labels result = result_labels(
      arrow != std::string::npos ? std::optional(text.substr(arrow + 2)) : std::nullopt, factors);

  for (Factor& factor : factors) factor.take_diagonals();
  Factor product = factors.front();
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels needed = result;
    for (size_t later = next + 1; later < factors.size(); ++later) needed += factors[later].labels;
    product = multiply(product, factors[next], needed);
  }
  product.sum_all_but(result);
  return product.arranged(result);
}

void import_einsum(NodeImport& node) {
  const ElementType element = node.input(0).element();
  const bool is_short_integer = is_integer(element) && info(element).bits < 32;
  Formula::List operands;
  for (size_t index = 0; index < node.input_count(); ++index) {
    const Formula operand = input_term(node, index);
    operands.push_back(is_short_integer ? operand.cast(ElementType::i32) : promoted(operand));
  }
  node.set_output(einsum(node.text("equation"), operands).cast(element));
}

}  // namespace

std::vector<Importer> einsum_importers() { return {{domain::onnx, "Einsum", 12, import_einsum}}; }

}  // namespace pith
