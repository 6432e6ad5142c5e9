// The operator non_max_suppression.
#include <algorithm>

#include "runtime_stub/kernels/kernel.h"

namespace pith::runtime {
namespace {

enum Operand : uint8_t { boxes, scores, limit, iou_threshold, score_threshold };

void suppression_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  for (const Operand operand : {boxes, scores, limit, iou_threshold, score_threshold}) {
    if (!rule.has(operand)) continue;
    rule.require_element(operand, {operand == limit ? ElementType::i64 : ElementType::f32});
    if (operand < limit || !rule.has_rank(operand)) continue;
    const Sizes shape = rule.shape(operand);
    rule.require(less_equal(product(shape), 1), "a limit cannot have the shape {}", {shape});
  }
  const Sizes box_shape = rule.shape(boxes, 3);
  const Sizes score_shape = rule.shape(scores, 3);
  rule.same(box_shape[0], score_shape[0], "the batch sizes");
  rule.same(box_shape[1], score_shape[2], "the numbers of boxes and of scores");
  rule.same(box_shape[2], 4, "the numbers of a box's coordinates");
  rule.set_shape(0, {rule.unknown(), 3});
}

/// Returns null if the operand is absent or empty, or while measuring, if it is not known.
template <class T>
const T* setting(const KernelCall& call, Operand operand) {
  const Tensor* tensor = call.optional_input(operand);
  return tensor != nullptr && tensor->count() == 1 ? tensor->as<const T>() : nullptr;
}

struct Interval {
  /// Takes two ends in either order, or a centre and a length.
  Interval(float a, float b, bool centred)
      : low(centred ? a - b / 2 : std::min(a, b)), high(centred ? a + b / 2 : std::max(a, b)) {}

  float shared_with(Interval other) const {
    return std::max(std::min(high, other.high) - std::max(low, other.low), 0.0F);
  }

  float low;
  float high;
};

struct Box {
  Box(const float* numbers, bool centred)
      : first(numbers[0], numbers[2], centred), second(numbers[1], numbers[3], centred) {}

  float area() const { return (first.high - first.low) * (second.high - second.low); }
  bool overlaps(const Box& other, float threshold) const {
    const float shared = first.shared_with(other.first) * second.shared_with(other.second);
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }

  Interval first;
  Interval second;
};

struct Candidate {
  /// Of equal scores, the earlier box is the better.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }

  float score;
  int64_t box;
};

Status run_suppression(const KernelCall& call) {
  const Shape& shape = call.input(scores).shape;
  const int64_t count = shape[2];
  const auto* const wanted = setting<int64_t>(call, limit);
  const auto* const overlap = setting<float>(call, iou_threshold);
  const auto* const least_score = setting<float>(call, score_threshold);
  const int64_t unlimited = call.context.only_measures && call.optional_input(limit) ? count : 0;
  const int64_t most = wanted != nullptr ? std::clamp<int64_t>(*wanted, 0, count) : unlimited;
  const float most_overlap = overlap != nullptr ? *overlap : 0;
  const bool centred = call.attributes.flag("centred");

  auto* const heap = call.context.scratch<Candidate>(count + 1);
  auto* const kept = call.context.scratch<Box>(most + 1);
  // These are indices into the scores.
  auto* const chosen = call.context.scratch<int64_t>(shape[0] * shape[1] * most + 1);
  if (heap == nullptr || kept == nullptr || chosen == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) {
    return call.context.allocate(call.output(), {shape[0] * shape[1] * most, 3});
  }

  int64_t total = 0;
  for (int64_t list = 0; most > 0 && list < shape[0] * shape[1]; ++list) {
    const float* const score = call.input(scores).as<const float>() + list * count;
    const float* const corners = call.input(boxes).as<const float>() + list / shape[1] * count * 4;
    Candidate* end = heap;
    for (int64_t box = 0; box < count; ++box) {
      if (least_score == nullptr || score[box] > *least_score) *end++ = {score[box], box};
    }
    std::make_heap(heap, end);
    for (Box* kept_end = kept; end != heap && kept_end != kept + most;) {
      std::pop_heap(heap, end--);
      const Box box(corners + 4 * end->box, centred);
      const auto hides = [&](const Box& better) { return better.overlaps(box, most_overlap); };
      if (std::any_of(kept, kept_end, hides)) continue;
      *kept_end++ = box;
      chosen[total++] = list * count + end->box;
    }
  }

  PITH_TRY(call.context.allocate(call.output(), {total, 3}));
  for (int64_t i = 0; i < total; ++i) {
    int64_t* const row = call.output().as<int64_t>() + 3 * i;
    row[0] = chosen[i] / count / shape[1];
    row[1] = chosen[i] / count % shape[1];
    row[2] = chosen[i] % count;
  }
  return {};
}

}  // namespace

const Kernel kernels::non_max_suppression{suppression_shape, run_suppression,
                                          Kernel::takes_scratch};

}  // namespace pith::runtime
