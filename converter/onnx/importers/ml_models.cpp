// Linear models and support vector machines.
#include <fmt/format.h>

#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/ml_operands.h"

namespace pith {
namespace {

/// Reads a list of floats as a matrix with this many rows.
Formula matrix_in(NodeImport& node, std::string_view name, int64_t rows) {
  const Constant list = numbers_in(node, {name});
  if (rows < 1 || list.count() % rows != 0) {
    node.invalid("the {} entries of `{}` do not make {} rows", list.count(), name, rows);
  }
  return {node.builder(), node.builder().constant(list.reshaped({rows, list.count() / rows}))};
}

Formula vector_in(NodeImport& node, std::string_view name, int64_t length) {
  const Constant list = numbers_in(node, {name});
  expect_count(node, fmt::format("entries in `{}`", name), list.count(), length);
  return {node.builder(), node.builder().constant(list)};
}

Formula float_rows(NodeImport& node) { return feature_rows(node).cast(ElementType::f32); }

Formula linear_scores(NodeImport& node, int64_t columns) {
  Formula::List operands = {matrix_in(node, "coefficients", columns)};
  if (!node.reals("intercepts", {}).empty())
    operands.push_back(vector_in(node, "intercepts", columns));
  return float_rows(node).apply(Op::dense, operands);
}

void import_linear_regressor(NodeImport& node) {
  node.set_output(
      transformed(linear_scores(node, node.integer("targets", 1)), post_transform_of(node)));
}

void import_linear_classifier(NodeImport& node) {
  node.ignore("multi_class");
  const std::vector<int64_t> labels = class_labels(node, "classlabels_ints");
  const PostTransform transform = post_transform_of(node);
  if (labels.size() == 2 && node.reals("intercepts", {}).size() == 1) {
    const Formula score = linear_scores(node, 1);
    node.set_output(0, binary_label(score, 0, labels));
    node.set_output(1,
                    transformed(both_classes(score, transform == PostTransform::none), transform));
    return;
  }
  const Formula scores = linear_scores(node, std::ssize(labels));
  node.set_output(0, best_label(scores, labels));
  node.set_output(1, transformed(scores, transform));
}

/// Computes the kernel function of each row and each of `count` support vectors.
Formula kernel_values(NodeImport& node, int64_t count) {
  std::vector<float> parameters = node.reals("kernel_params", {});
  if (!parameters.empty()) expect_count(node, "kernel parameters", std::ssize(parameters), 3);
  parameters.resize(3);
  const double gamma = parameters[0];
  const double constant_term = parameters[1];
  const double degree = parameters[2];
  const Formula x = float_rows(node);
  const Formula vectors = matrix_in(node, "support_vectors", count);
  const Formula products = x.apply(Op::dense, {vectors});
  const Formula affine = products * gamma + constant_term;
  return node.choice<Formula>(
      "kernel_type",
      {{"LINEAR", products},
       {"POLY", affine.apply(Op::pow, {degree})},
       {"RBF", (squared_distances(x, vectors).cast(x.element()) * -gamma).apply(Op::exp)},
       {"SIGMOID", affine.activate(Activation::tanh)}});
}

/// Scores a machine without support vectors, whose coefficients apply to the features themselves.
Formula primal_scores(NodeImport& node, int64_t columns) {
  for (const auto* name : {"kernel_params", "kernel_type", "support_vectors"}) node.ignore(name);
  return float_rows(node).apply(Op::dense, {matrix_in(node, "coefficients", columns)}) +
         vector_in(node, "rho", 1);
}

void import_svm_regressor(NodeImport& node) {
  const int64_t supports = node.integer("n_supports", 0);
  const Formula score =
      supports == 0
          ? primal_scores(node, 1)
          : emit(Op::dense, {kernel_values(node, supports), matrix_in(node, "coefficients", 1),
                             vector_in(node, "rho", 1)});
  const Formula y = node.flag("one_class") ? where(score > 0, score.scalar(1), -1) : score;
  node.set_output(transformed(y, post_transform_of(node)));
}

/// A classifier that holds one contest for each pair of classes, in the order 01, 02, ... 12, ...
class Tournament {
 public:
  explicit Tournament(int64_t classes) : classes_(classes) {}

  int64_t pairs() const { return classes_ * (classes_ - 1) / 2; }

  /// Returns [rows, pairs], positive where the earlier class wins. A class's vectors have a row of
  /// coefficients for each of the other classes.
  Formula margins(NodeImport& node, const std::vector<int64_t>& vectors_per_class) const {
    // This is read first, so that the file is known to be as large as the lists of pairs.
    const Formula offsets = vector_in(node, "rho", pairs());
    std::vector<int64_t> starts = {0};
    for (const int64_t count : vectors_per_class) {
      if (count < 0 || count > INT32_MAX) node.invalid("a class cannot have {} vectors", count);
      starts.push_back(starts.back() + count);
    }
    const Formula kernels = kernel_values(node, starts.back());
    const Formula coefficients = matrix_in(node, "coefficients", classes_ - 1);
    expect_count(node, "coefficients for each rival", coefficients.type().size(1).value(),
                 starts.back());
    Formula::List parts;
    std::vector<int64_t> of_earlier;
    std::vector<int64_t> of_later;
    for (int64_t i = 0; i < classes_; ++i) {
      parts.push_back(emit(Op::dense, {kernels.slice(1, starts[i], starts[i + 1]),
                                       coefficients.slice(1, starts[i], starts[i + 1])}));
      for (int64_t j = i + 1; j < classes_; ++j) {
        of_earlier.push_back(i * (classes_ - 1) + j - 1);
        of_later.push_back(j * (classes_ - 1) + i);
      }
    }
    const Formula sums = concat(parts, 1);
    return sums.gather(sums.integers(of_earlier), 1) + sums.gather(sums.integers(of_later), 1) +
           offsets;
  }

  /// Takes the earlier class's share of each contest, and returns i's against j at [rows, i, j].
  Formula table(const Formula& shares) const {
    std::vector<int64_t> cells(classes_ * classes_, 2 * pairs());
    for (int64_t i = 0, pair = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j, ++pair) {
        cells[i * classes_ + j] = pair;
        cells[j * classes_ + i] = pairs() + pair;
      }
    }
    const Formula choices = concat({shares, 1 - shares}, 1).pad(1, 0, 1);
    return choices.gather(shares.constant(Constant::of({classes_, classes_}, cells)), 1);
  }

  /// Finds the probabilities that best explain such a table, by the second method of Wu, Lin and
  /// Weng. Its loose stopping rule shows in the result, so the steps are those that libsvm takes.
  Formula probabilities(const Formula& table) const {
    const Formula numbers = table.integers(consecutive(0, classes_));
    Value& identity = equals(numbers.unsqueeze({1}), numbers).cast(ElementType::f32);
    Value& form =
        table.with(identity) * (table * table).sum(1, true) - table * table.transpose({0, 2, 1});
    Value& uniform = table.scalar(1.0 / classes_).expand({table.shape(0, 2)});
    Builder& builder = table.builder();
    Value& always = builder.scalar(ElementType::boolean, 1);

    const auto sweep = [&](Builder& body, Value&, const Values& state) {
      const Formula p(body, *state[0]);
      const Formula slope = (p.with(form) * p.unsqueeze({1})).sum(2);
      const Formula error = (slope - (p * slope).sum(1, true)).apply(Op::abs);
      Value& unsettled = 0.005 / classes_ <= error.reduce(Op::reduce_max, {1}, true);
      const auto step = [&](Builder& inner, Value& index, const Values& now) {
        return descend({inner, index}, form, identity, unsettled, now);
      };
      const Values next = body.emit_loop(&body.integer(classes_), always, {p, slope}, step);
      return Builder::Iteration{&body.emit(Op::reduce_max, {unsettled}), {next[0]}};
    };
    return table.with(*builder.emit_loop(&builder.integer(100), always, {uniform}, sweep)[0]);
  }

 private:
  /// Lowers p' form p along one class, in the unsettled rows. The state is p and form p.
  static Builder::Iteration descend(const Formula& index, Value& form, Value& identity,
                                    Value& unsettled, const Values& state) {
    const Formula p = index.with(*state[0]);
    const Formula slope = index.with(*state[1]);
    const Formula row = index.with(form).gather(index, 1);
    const auto own = [&](const Formula& x) { return x.gather(index.unsqueeze({0}), 1); };
    const Formula change =
        where(index.with(unsettled), ((p * slope).sum(1, true) - own(slope)) / own(row), 0);
    return {&index.builder().scalar(ElementType::boolean, 1),
            {(p + change * index.with(identity).gather(index)) / (1 + change),
             (slope + change * row) / (1 + change)}};
  }

  int64_t classes_;
};

void import_svm_classifier(NodeImport& node) {
  const std::vector<int64_t> labels = class_labels(node, "classlabels_ints");
  const std::vector<int64_t> vectors_per_class = node.integers("vectors_per_class", {});
  const PostTransform transform = post_transform_of(node);
  const bool calibrated = !node.reals("prob_a", {}).empty();
  node.ignore("prob_b");
  if (std::ranges::count(vectors_per_class, 0) == std::ssize(vectors_per_class)) {
    const Formula scores = primal_scores(node, std::ssize(labels));
    node.set_output(0, best_label(scores, labels));
    node.set_output(1, transformed(scores, transform));
    return;
  }
  expect_count(node, "counts of vectors", std::ssize(vectors_per_class), std::ssize(labels));
  const Tournament tournament(std::ssize(labels));
  const Formula margins = tournament.margins(node, vectors_per_class);
  const Formula votes = tournament.table((margins > 0).cast(ElementType::f32)).sum(2);
  node.set_output(0, best_label(votes, labels));

  Formula scores = labels.size() == 2 ? both_classes(margins, false) : margins;
  if (calibrated) {
    const Formula logits = margins * vector_in(node, "prob_a", tournament.pairs()) +
                           vector_in(node, "prob_b", tournament.pairs());
    const Formula shares = (-logits).activate(Activation::sigmoid);
    scores = tournament.probabilities(
        tournament.table(shares.activate(Activation::clamp, 1e-7F, 1 - 1e-7F)));
  }
  node.set_output(1, transformed(scores, transform));
}

}  // namespace

std::vector<Importer> ml_models_importers() {
  return {
      {domain::ml, "LinearClassifier", 1, import_linear_classifier},
      {domain::ml, "LinearRegressor", 1, import_linear_regressor},
      {domain::ml, "SVMClassifier", 1, import_svm_classifier},
      {domain::ml, "SVMRegressor", 1, import_svm_regressor},
  };
}

}  // namespace pith
