// The operators that draw random numbers, and Dropout, which does so only in training.
#include <bit>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/activation.h"
#include "converter/onnx/importers/operands.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// Draws float32 numbers, unless `element` is float64.
Formula draw(const Formula& shape, ElementType element, Distribution distribution,
             std::optional<int64_t> seed) {
  const ElementType to = element == ElementType::f64 ? element : ElementType::f32;
  return shape.apply(Op::random, {},
                     {{"to", to},
                      {"distribution", distribution},
                      {"seeded", seed.has_value()},
                      {"seed", seed.value_or(0)}});
}

std::optional<int64_t> real_seed(NodeImport& node) {
  return node.has("seed") ? std::optional(std::bit_cast<uint32_t>(node.real("seed")))
                          : std::nullopt;
}

void set_random(NodeImport& node, Distribution distribution, const Formula& shape,
                ElementType usual) {
  const ElementType element = node.element("dtype", usual);
  if (!is_real(element)) node.invalid("the result cannot be of type {}", name_of(element));
  const bool normal = distribution == Distribution::normal;
  const double offset = node.real(normal ? "mean" : "low", 0);
  const double scale = normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  const Formula scaled = draw(shape, element, distribution, real_seed(node)) * scale;
  node.set_output((offset == 0 ? scaled : scaled + offset).cast(element));
}

template <Distribution distribution>
void import_random(NodeImport& node) {
  const Formula shape(node.builder(), node.builder().integers(node.integers("shape")));
  set_random(node, distribution, shape, ElementType::f32);
}

template <Distribution distribution>
void import_random_like(NodeImport& node) {
  const Formula x = input_term(node, 0);
  set_random(node, distribution, x.shape(), x.element());
}

void import_bernoulli(NodeImport& node) {
  const Formula chances = input_term(node, 0);
  const Formula drawn =
      draw(chances.shape(), chances.element(), Distribution::uniform, real_seed(node));
  node.set_output((drawn < widened(chances)).cast(node.element("dtype", chances.element())));
}

// A sample is the first class at which the running total of the chances passes a uniform number.
void import_multinomial(NodeImport& node) {
  const Formula logits = input_term(node, 0).cast(ElementType::f64);
  expect_rank(logits, 2, "the input");
  const Formula totals =
      softmax_along(Op::softmax, logits, 1)
          .apply(Op::accumulate, {logits.integers({1})}, {{"combine", Combine::add}});
  const Formula shape =
      concat({logits.size(0), logits.integers({node.integer("sample_size", 1)})}, 0);
  const Formula drawn = draw(shape, ElementType::f64, Distribution::uniform, real_seed(node));
  const Formula is_passed = (drawn * totals.slice(1, -1)).unsqueeze({2}) < totals.unsqueeze({1});
  const Formula samples = is_passed.cast(ElementType::u8).apply(Op::arg_max, {}, {{"axis", 2}});
  node.set_output(samples.cast(node.element("dtype", ElementType::i32)));
}

void set_nothing_dropped(NodeImport& node, ElementType mask) {
  const Formula x = input_term(node, 0);
  node.set_output(x);
  if (!node.has_output(1)) return;
  node.set_output(1, x.with(node.builder().scalar(mask, 1)).expand({x.shape()}));
}

/// Before opset 12 it is for the runtime to say whether it trains, and Pith does not.
void import_dropout_by_attributes(NodeImport& node) {
  node.ignore("ratio");
  if (node.opset() < 7 && !node.flag("is_test")) node.warn("is_test is 0, but nothing is dropped");
  set_nothing_dropped(node, node.opset() < 10 ? node.input(0).element() : ElementType::boolean);
}

void import_dropout(NodeImport& node) {
  const std::optional<Formula> given_ratio = optional_term(node, 1);
  const std::optional<Formula> trains = optional_term(node, 2);
  const auto seed = node.has("seed") ? std::optional(node.integer("seed")) : std::nullopt;
  if (!trains || is_splat(*trains, 0) || (given_ratio && is_splat(*given_ratio, 0))) {
    return set_nothing_dropped(node, ElementType::boolean);
  }
  const Formula x = widened(input_term(node, 0));
  const Formula ratio =
      where(*trains, given_ratio ? given_ratio->cast(x.element()) : x.scalar(0.5), 0);
  const Formula is_kept = ratio <= draw(x.shape(), x.element(), Distribution::uniform, seed);
  node.set_output(where(is_kept, x / (1 - ratio), 0).cast(node.input(0).element()));
  if (node.has_output(1)) node.set_output(1, is_kept);
}

}  // namespace

std::vector<Importer> random_importers() {
  return {
      {domain::onnx, "Bernoulli", 15, import_bernoulli},
      {domain::onnx, "Dropout", 1, import_dropout_by_attributes},
      {domain::onnx, "Dropout", 12, import_dropout},
      {domain::onnx, "Multinomial", 7, import_multinomial},
      {domain::onnx, "RandomNormal", 1, import_random<Distribution::normal>},
      {domain::onnx, "RandomNormalLike", 1, import_random_like<Distribution::normal>},
      {domain::onnx, "RandomUniform", 1, import_random<Distribution::uniform>},
      {domain::onnx, "RandomUniformLike", 1, import_random_like<Distribution::uniform>},
  };
}

}  // namespace pith
