#include "converter/litert/suppression.h"

#include <algorithm>
#include <cfloat>

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

class Emitter {
 public:
  explicit Emitter(Subgraph& graph) : graph_(graph) {}

  TensorId real(float number) { return graph_.add(Constant::of<float>({}, {number})); }
  TensorId words(const Shape& shape, const std::vector<int32_t>& numbers) {
    return graph_.add(Constant::of(shape, numbers));
  }

  /// A size of -1 is open.
  TensorId variable(ElementType element, const std::vector<int32_t>& signature) {
    std::vector<int32_t> shape = signature;
    std::ranges::replace(shape, -1, 1);
    return graph_.add(Tensor{.element = element, .shape = shape, .signature = signature});
  }

  TensorId add(Operator op, ElementType element, const std::vector<int32_t>& signature = {}) {
    op.outputs = {variable(element, signature)};
    return graph_.operators.emplace_back(std::move(op)).outputs[0];
  }

  TensorId reshaped(TensorId x, const std::vector<int32_t>& signature) {
    const ElementType element = graph_.tensors[x].element;
    if (signature.empty()) {
      return add({B::reshape, {x}, {{"shape", std::vector<int64_t>()}}}, element);
    }
    return add({B::reshape, {x, words({std::ssize(signature)}, signature)}}, element, signature);
  }

  /// LiteRT also drops a box whose overlap only equals the threshold, so it gets the next float up.
  /// That is no subnormal, which would count as zero and drop boxes that do not overlap at all.
  TensorId just_above(TensorId threshold) {
    // A normal float's step is 2^-24 to 2^-23 of it, so this much of it rounds to one step.
    const TensorId step = add({B::mul, {threshold, real(0x1.8p-24F)}}, f32);
    return add({B::maximum, {add({B::add, {threshold, step}}, f32), real(FLT_MIN)}}, f32);
  }

  /// LiteRT makes room for as many indices as the limit allows.
  TensorId within_length(TensorId limit, TensorId list) {
    const TensorId shape = add({B::shape, {list}, {{"type", *type_code(i32)}}}, i32, {1});
    const TensorId length = add({B::cast, {reshaped(shape, {})}}, i64);
    const TensorId most = add({B::minimum, {limit, length}}, i64);
    const TensorId zero = graph_.add(Constant::of<int64_t>({}, {0}));
    return add({B::cast, {add({B::maximum, {most, zero}}, i64)}}, i32);
  }

 private:
  Subgraph& graph_;
};

}  // namespace

Operator suppression(Subgraph& graph, const std::vector<TensorId>& operands) {
  Emitter emitter(graph);
  const int32_t count = graph.tensors[operands[1]].signature.back();
  const TensorId boxes = emitter.reshaped(operands[0], {count, 4});
  const TensorId scores = emitter.reshaped(operands[1], {count});
  const TensorId padded = emitter.variable(i32, {-1});
  const TensorId kept_count = emitter.variable(i32, {});
  const std::vector inputs = {boxes, scores, emitter.within_length(operands[2], scores),
                              emitter.just_above(operands[3]), emitter.real(-INFINITY)};
  graph.operators.push_back({B::non_max_suppression_v4, inputs, {}, {padded, kept_count}});

  const TensorId kept = emitter.add(
      {B::slice, {padded, emitter.words({1}, {0}), emitter.reshaped(kept_count, {1})}}, i32, {-1});
  const TensorId column = emitter.reshaped(emitter.add({B::cast, {kept}}, i64, {-1}), {-1, 1});
  // The batch and the class come first, and are 0.
  return {B::pad, {column, emitter.words({2, 2}, {0, 0, 2, 0})}};
}

}  // namespace pith::litert
