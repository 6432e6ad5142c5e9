// LiteRT's kernel queues each box that it keeps once more, and counts on the box's overlap with
// itself to drop it. Where that does not, it repeats the box up to the limit. But such a box
// overlaps no other either, so it goes round the kernel and joins the result afterwards.
#include "converter/litert/suppression.h"

#include <cfloat>

#include "converter/litert/model/emitter.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

class Suppressor : Emitter {
 public:
  using Emitter::Emitter;

  Operator run(TensorId all_boxes, TensorId all_scores, TensorId limit, TensorId threshold) {
    const int32_t count = graph_.tensors[all_scores].signature.back();
    const TensorId boxes = reshaped(all_boxes, {count, 4});
    const TensorId scores = reshaped(all_scores, {count});
    const TensorId competes = overlaps_itself(boxes, threshold);
    const TensorId entered =
        emit_like({B::select_v2, {competes, scores, real(-INFINITY)}}, scores, f32);
    const TensorId winners = kept_by_kernel(boxes, entered, limit, threshold);
    const TensorId loners = places_of(emit_like({B::logical_not, {competes}}, competes, boolean));
    const TensorId kept =
        least(emit({B::concatenation, {winners, loners}, {{"axis", 0}}}, indices()), limit);
    const TensorId column = reshaped(emit_like({B::cast, {kept}}, kept, i64), {-1, 1});
    // The batch and the class come first, and are 0.
    return {B::pad, {column, constant(Constant::of<int32_t>({2, 2}, {0, 0, 2, 0}))}};
  }

 private:
  static Tensor indices() { return blank(i32, {-1}); }

  TensorId reshaped(TensorId x, const Sizes& signature) {
    return emit_reshape(x, graph_.add(blank(graph_.tensors[x].element, signature)));
  }

  /// The result has the type and the sizes of the first operand.
  TensorId compute(Builtin builtin, const std::vector<TensorId>& operands) {
    return emit_like({builtin, operands}, operands[0], graph_.tensors[operands[0]].element);
  }

  TensorId is_less(TensorId x, float bound) {
    return emit_like({B::less, {x, real(bound)}}, x, boolean);
  }

  TensorId side(TensorId boxes, int64_t axis) {
    const int32_t count = graph_.tensors[boxes].signature[0];
    const auto end = [&](int64_t column) {
      return emit({B::slice, {boxes, words({0, column}), words({count, 1})}},
                  blank(f32, {count, 1}));
    };
    return reshaped(compute(B::abs, {compute(B::sub, {end(axis + 2), end(axis)})}), {count});
  }

  /// The kernel adds two areas, which must not overflow. Without a delegate, a side that is
  /// infinite comes out as the largest float.
  TensorId overlaps_itself(TensorId boxes, TensorId threshold) {
    const TensorId height = side(boxes, 0);
    const TensorId width = side(boxes, 1);
    const TensorId area = compute(B::mul, {height, width});
    TensorId all = emit_like({B::less_equal, {real(FLT_MIN), area}}, area, boolean);
    for (const auto& [x, bound] :
         {std::pair(area, 0x1p127F), {height, FLT_MAX}, {width, FLT_MAX}, {threshold, 1.0F}}) {
      all = compute(B::logical_and, {all, is_less(x, bound)});
    }
    return all;
  }

  /// LiteRT also drops a box whose overlap only equals the threshold, so it gets the next float up.
  /// That is no subnormal, which would count as zero and drop boxes that do not overlap at all.
  TensorId just_above(TensorId threshold) {
    // A normal float's step is 2^-24 to 2^-23 of it, so this much of it rounds to one step.
    const TensorId step = compute(B::mul, {threshold, real(0x1.8p-24F)});
    return compute(B::maximum, {compute(B::add, {threshold, step}), real(FLT_MIN)});
  }

  /// Clamps an i64 to the length of a vector, as an i32.
  TensorId within_length(TensorId limit, TensorId list) {
    const TensorId sizes = emit({B::shape, {list}, {{"type", *type_code(i32)}}}, blank(i32, {1}));
    const TensorId length = emit({B::cast, {reshaped(sizes, {})}}, blank(i64));
    const TensorId most = compute(B::minimum, {length, limit});
    const TensorId zero = constant(Constant::of<int64_t>({}, {0}));
    return emit({B::cast, {compute(B::maximum, {most, zero})}}, blank(i32));
  }

  /// LiteRT makes room for as many indices as the limit allows.
  TensorId kept_by_kernel(TensorId boxes, TensorId scores, TensorId limit, TensorId threshold) {
    const TensorId padded = graph_.add(indices());
    const TensorId count = graph_.add(blank(i32));
    const std::vector inputs = {boxes, scores, within_length(limit, scores), just_above(threshold),
                                real(-INFINITY)};
    emit({B::non_max_suppression_v4, inputs, {}, {padded, count}});
    return emit({B::slice, {padded, words({0}), reshaped(count, {1})}}, indices());
  }

  TensorId places_of(TensorId truths) {
    const TensorId column = emit({B::where, {truths}}, blank(i64, {-1, 1}));
    return emit({B::cast, {reshaped(column, {-1})}}, indices());
  }

  /// Returns up to `limit` of the places, from the first on.
  TensorId least(TensorId places, TensorId limit) {
    const std::vector inputs = {compute(B::neg, {places}), within_length(limit, places)};
    const TensorId negated = graph_.add(indices());
    emit({B::topk_v2, inputs, {}, {negated, graph_.add(indices())}});
    return compute(B::neg, {negated});
  }
};

}  // namespace

Operator suppression(Subgraph& graph, const std::vector<TensorId>& operands) {
  return Suppressor(graph).run(operands[0], operands[1], operands[2], operands[3]);
}

}  // namespace pith::litert
