#include "runtime_stub/forecast/container_bounds.h"

#include <algorithm>

#include "runtime_stub/base/records.h"
#include "runtime_stub/kernels/indices.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {
namespace {

uint64_t padded(uint64_t bytes) { return (bytes + 63) / 64 * 64; }

/// Takes a bare tensor for one item.
Items items_in(const Tensor* value) {
  if (value == nullptr) return {};
  return value->container == Container::tensor ? Items{1, value->shape}
                                               : ContainerBounds::items_of(*value);
}

std::optional<size_t> axis_among(const KernelCall& call, size_t rank) {
  const int64_t axis = call.attributes.integer("axis");
  const auto index = static_cast<size_t>(axis < 0 ? axis + static_cast<int64_t>(rank) : axis);
  return index < rank && rank <= limits::rank ? std::optional(index) : std::nullopt;
}

std::optional<Shape> joined(const KernelCall& call, Items items) {
  const bool stacks = call.attributes.flag("new_axis");
  const std::optional<size_t> axis = axis_among(call, items.shape.size() + (stacks ? 1 : 0));
  if (!axis) return std::nullopt;
  if (stacks) items.shape.insert(*axis, 1);
  if (__builtin_mul_overflow(items.shape[*axis], items.count, &items.shape[*axis]))
    return std::nullopt;
  return items.shape;
}

std::optional<Items> pieces(const KernelCall& call) {
  Shape shape = call.input(0).shape;
  const std::optional<size_t> axis = axis_among(call, shape.size());
  if (!axis) return std::nullopt;
  const int64_t size = shape[*axis];
  const Tensor* lengths = call.optional_input(1);
  if (lengths == nullptr) {
    shape[*axis] = 1;
    if (!call.attributes.flag("keep_axes")) shape.erase(*axis);
    return Items{size, shape};
  }
  if (lengths->container != Container::tensor || !is_integer(lengths->element)) return std::nullopt;
  int64_t least = 1;
  if (lengths->data != nullptr) {
    for (int64_t i = 0; i < lengths->count(); ++i) least = std::max(least, integer_at(*lengths, i));
    shape[*axis] = std::min(least, size);
  }
  return Items{lengths->rank() > 0 ? lengths->count() : divide_up(size, least), shape};
}

}  // namespace

Shape covering(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return element_count(a) >= element_count(b) ? a : b;
  Shape both = a;
  std::ranges::transform(a, b, both.begin(), std::ranges::max);
  return both;
}

Items Items::of(const Tensor& container) {
  const std::optional<Tensor> records = container.container == Container::optional_sequence
                                            ? RecordReader(container).next()
                                            : container;
  Items items;
  if (!records) return items;
  RecordReader reader(*records);
  while (const std::optional<Tensor> item = reader.next()) items.add(item->shape);
  return items;
}

void Items::add(const Shape& item) { shape = count++ > 0 ? covering(shape, item) : item; }

void ContainerBounds::set(Tensor& container, const Items& items) {
  // An optional sequence has a rank and a size before the sequence's bytes.
  const int64_t lead =
      container.container == Container::optional_sequence ? 2 * sizeof(int64_t) : 0;
  int64_t bytes = limits::tensor_bytes;
  if (is_within_limits(container.element, items.shape)) {
    bytes =
        static_cast<int64_t>(record_bytes({.element = container.element, .shape = items.shape}));
  }
  const bool fits = items.count <= limits::tensor_bytes / bytes;
  container.shape = {fits ? lead + items.count * bytes : limits::tensor_bytes + 1};
  container.data = &items_.emplace_front(items);
}

std::optional<uint64_t> ContainerBounds::bound_result(Op op, const KernelCall& call) {
  Tensor& result = call.output();
  std::optional<Items> items = items_in(call.optional_input(0));
  uint64_t scratch = 0;
  switch (op) {
    case Op::sequence_length:
    case Op::optional_has: items->shape = {}; break;
    case Op::sequence_insert: items->add(call.input(1).shape); break;
    case Op::sequence:
      items = Items();
      for (const Tensor* item : call.inputs) items->add(item->shape);
      break;
    case Op::sequence_split:
      items = pieces(call);
      scratch = padded(call.input(0).bytes() + 1);
      break;
    case Op::sequence_concat: {
      const std::optional<Shape> shape = joined(call, *items);
      if (!shape) return std::nullopt;
      items->shape = *shape;
      scratch = padded(items->count * sizeof(Tensor)) + padded(items->count * sizeof(void*));
      break;
    }
    // The others give no more than their first operand holds.
    default: break;
  }
  if (!items) return std::nullopt;
  if (result.container == Container::tensor) {
    result.shape = items->shape;
  } else {
    set(result, *items);
  }
  return scratch;
}

}  // namespace pith::runtime
