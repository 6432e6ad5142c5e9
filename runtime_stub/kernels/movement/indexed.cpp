// The gathers and scatters. Most first turn their indices into checked positions of equal items.
#include <algorithm>
#include <array>
#include <cstring>

#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/elementwise/operation.h"
#include "runtime_stub/kernels/indices.h"
#include "runtime_stub/math/half.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

/// The items of the first operand that the indices select. An item is `item_size` elements.
struct Selection {
  /// Leaves `positions` empty while measuring.
  Status reserve(KernelContext& context, int64_t count) {
    auto* memory = context.scratch<int64_t>(std::max<int64_t>(count, 1));
    if (memory == nullptr) return Status::out_of_memory();
    if (!context.only_measures) positions = {memory, static_cast<size_t>(count)};
    return {};
  }

  std::span<int64_t> positions;
  int64_t item_size = 1;
};

Status select_along_axis(const KernelCall& call, int64_t size, Selection& selection) {
  const Tensor& indices = call.input(1);
  PITH_TRY(selection.reserve(call.context, indices.count()));
  for (int64_t i = 0; i < std::ssize(selection.positions); ++i) {
    const int64_t index = integer_at(indices, i);
    if (!resolve_index(index, size, selection.positions[i])) return index_out_of_range(index, size);
  }
  return {};
}

/// Walks the indices of single elements, with the offset in x that the other axes give each.
Walker walk_indices(const KernelCall& call, const AroundAxis& indexed) {
  const Shape strides = strides_of(call.input(0).shape);
  Walker walker;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    walker.add_axis(call.input(1).shape[axis], {axis == indexed.index ? 0 : strides[axis]});
  }
  return walker;
}

Status select_elements(const KernelCall& call, Selection& selection) {
  const Tensor& x = call.input(0);
  const AroundAxis indexed(x.shape, call.attributes.integer("axis"));
  PITH_TRY(select_along_axis(call, indexed.size, selection));
  if (call.context.only_measures) return {};
  Walker walker = walk_indices(call, indexed);
  const Walker::Axis row = walker.take_innermost();
  int64_t* position = selection.positions.data();
  walker.walk([&](const Walker::Offsets& offsets) {
    for (int64_t i = 0; i < row.size; ++i, ++position) {
      *position = *position * indexed.inner + offsets[0] + i * row.strides[0];
    }
  });
  return {};
}

Status select_by_tuples(const KernelCall& call, size_t batch_axes, Selection& selection) {
  const Shape& shape = call.input(0).shape;
  const Tensor& indices = call.input(1);
  const size_t last = indices.rank() - 1;
  const size_t end = batch_axes + indices.shape[last];
  const int64_t per_batch = element_count(indices.shape.range(batch_axes, last));
  selection.item_size = element_count(shape.range(end, shape.size()));
  PITH_TRY(selection.reserve(call.context, element_count(indices.shape.range(0, last))));
  int64_t next = 0;
  for (int64_t tuple = 0; tuple < std::ssize(selection.positions); ++tuple) {
    int64_t position = batch_axes == 0 ? 0 : tuple / per_batch;
    for (const int64_t size : shape.range(batch_axes, end)) {
      const int64_t index = integer_at(indices, next++);
      int64_t entry = 0;
      if (!resolve_index(index, size, entry)) return index_out_of_range(index, size);
      position = position * size + entry;
    }
    selection.positions[tuple] = position;
  }
  return {};
}

Status require_plain(const Tensor& x) {
  if (x.encoding == nullptr) return {};
  return Status::error(StatusCode::invalid_model, "panels are only read by rows");
}

void gather_shape(ShapeRule& rule) {
  require_indices(rule, 1);
  const Sizes x = rule.shape(0);
  const Sizes indices = rule.shape(1);
  const std::optional<size_t> axis = rule.axis(rule.attributes().integer("axis"), x.size());
  if (!axis) return;
  Sizes result(x.range(0, *axis));
  result.append(indices);
  result.append(x.range(*axis + 1, x.size()));
  rule.set_shape(0, result);
}

void read_panel_row(const Tensor& table, int64_t columns, int64_t row, float* values) {
  const int64_t first = row / panel_rows * panel_rows * columns + row % panel_rows;
  if (table.encoding->storage == ElementType::f32) {
    const float* lane = table.as<const float>() + first;
    for (int64_t i = 0; i < columns; ++i) values[i] = lane[i * panel_rows];
  } else if (table.encoding->storage == ElementType::f16) {
    const Half* lane = table.as<const Half>() + first;
    for (int64_t i = 0; i < columns; ++i) values[i] = math::to_float(lane[i * panel_rows]);
  } else {
    decode_row(*table.encoding, table.data, columns, row, values);
  }
}

Status run_gather(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  Selection selection;
  PITH_TRY(select_along_axis(call, axis.size, selection));
  if (call.context.only_measures) return {};
  const int64_t count = std::ssize(selection.positions);
  if (x.encoding != nullptr) {
    if (axis.index != 0 || x.element != ElementType::f32) {
      return Status::error(StatusCode::invalid_model, "panels are only read by rows of float32");
    }
    share_out(call.context, count, axis.inner, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t i = begin; i < end; ++i) {
        float* values = call.output().as<float>() + i * axis.inner;
        read_panel_row(x, axis.inner, selection.positions[i], values);
      }
    });
    return {};
  }
  const int64_t bytes = axis.inner * x.element_size();
  share_out(call.context, axis.outer, count * axis.inner, [&](int64_t begin, int64_t end, size_t) {
    for (int64_t i = begin; i < end; ++i) {
      take_items(call.output().as<std::byte>() + i * count * bytes,
                 x.as<const std::byte>() + i * axis.size * bytes, bytes, selection.positions);
    }
  });
  return {};
}

/// Returns the shape of what gather_elements reads and scatter_elements writes.
Sizes shape_of_elements(ShapeRule& rule) {
  require_indices(rule, 1);
  const Sizes indices = rule.shape(1);
  if (!rule.running()) return indices;
  const Sizes x = rule.shape(0, indices.size());
  const std::optional<size_t> indexed = rule.axis(rule.attributes().integer("axis"), x.size());
  for (size_t axis = 0; axis < x.size() && rule.running(); ++axis) {
    if (axis == indexed) continue;
    rule.require(less_equal(indices[axis], x[axis]), "indices of the shape {} reach outside {}",
                 {indices, x});
  }
  return indices;
}

void gather_elements_shape(ShapeRule& rule) { rule.set_shape(0, shape_of_elements(rule)); }

/// Takes a row of elements by their indices, whose entries are `axis.inner` apart. Without an index
/// the row's elements would be `step` apart. Returns how many there were before a bad index.
template <class Word>
int64_t gather_row(const std::byte* x, int64_t step, const AroundAxis& axis,
                   std::span<const int64_t> indices, std::byte* y) {
  const int64_t size = axis.size;
  const int64_t inner = axis.inner;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    int64_t entry = indices[i];
    if (static_cast<uint64_t>(entry) >= static_cast<uint64_t>(size)) [[unlikely]] {
      if (!resolve_index(entry, size, entry)) return i;
    }
    std::memcpy(y + i * sizeof(Word), x + (entry * inner + i * step) * sizeof(Word), sizeof(Word));
  }
  return std::ssize(indices);
}

Status run_gather_elements(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& indices = call.input(1);
  PITH_TRY(require_plain(x));
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  const int64_t bytes = x.element_size();
  const auto gather = bytes == 1   ? gather_row<uint8_t>
                      : bytes == 2 ? gather_row<uint16_t>
                      : bytes == 4 ? gather_row<uint32_t>
                                   : gather_row<uint64_t>;
  Walker walker = walk_indices(call, axis);
  const Walker::Axis row = walker.take_innermost();
  std::array<int64_t, chunk_size> widened;
  int64_t done = 0;
  std::optional<int64_t> bad_index;
  walker.walk([&](const Walker::Offsets& offsets) {
    for (int64_t first = 0; first < row.size && !bad_index; first += chunk_size) {
      const int64_t count = std::min(row.size - first, chunk_size);
      const int64_t* some = widened.data();
      if (indices.element == ElementType::i64) {
        some = indices.as<const int64_t>() + done;
      } else {
        convert_row(indices.element, indices.as<const std::byte>() + done * indices.element_size(),
                    ElementType::i64, widened.data(), count);
      }
      const int64_t good = gather(
          x.as<const std::byte>() + (offsets[0] + first * row.strides[0]) * bytes, row.strides[0],
          axis, {some, some + count}, call.output().as<std::byte>() + done * bytes);
      if (good < count) bad_index = some[good];
      done += count;
    }
  });
  return bad_index ? index_out_of_range(*bad_index, axis.size) : Status();
}

/// Returns the shape of what gather_nd reads and scatter_nd writes, once its rank is known.
std::optional<Sizes> shape_of_tuples(ShapeRule& rule) {
  require_indices(rule, 1);
  const int64_t batch_axes = rule.attributes().integer("batch_axes");
  const Sizes x = rule.shape(0);
  Sizes result = rule.shape(1);
  if (!rule.require(batch_axes >= 0 && batch_axes < std::ssize(result),
                    "indices of the shape {} cannot have {} batch axes", {result, batch_axes})) {
    return std::nullopt;
  }
  const Size end = batch_axes + result.back();
  rule.require(less_equal(end, std::ssize(x)), "indices of the shape {} name more axes than {} has",
               {result, x});
  if (!rule.running() || !end.is_constant()) return std::nullopt;
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    result[axis] = rule.same(result[axis], x[axis], "batch sizes");
  }
  result.pop_back();
  result.append(x.range(end.value(), x.size()));
  return result;
}

void gather_nd_shape(ShapeRule& rule) {
  if (const std::optional<Sizes> result = shape_of_tuples(rule)) rule.set_shape(0, *result);
}

Status run_gather_nd(const KernelCall& call) {
  Selection selection;
  PITH_TRY(select_by_tuples(call, call.attributes.integer("batch_axes"), selection));
  if (call.context.only_measures) return {};
  const Tensor& x = call.input(0);
  PITH_TRY(require_plain(x));
  take_items(call.output().data, x.data, selection.item_size * x.element_size(),
             selection.positions);
  return {};
}

void scatter_shape(ShapeRule& rule, const std::optional<Sizes>& selected) {
  rule.require(rule.element(2) == rule.element(0), "a tensor of {} cannot be updated with {}",
               {rule.element(0), rule.element(2)});
  if (selected && rule.running()) {
    const Sizes updates = rule.shape(2, selected->size());
    for (size_t axis = 0; axis < updates.size() && rule.running(); ++axis) {
      rule.require(equal(updates[axis], (*selected)[axis]),
                   "the updates have the shape {}, but the indices select {}",
                   {updates, *selected});
    }
  }
  rule.set_shape(0, rule.shape(0));
}

void scatter_elements_shape(ShapeRule& rule) { scatter_shape(rule, shape_of_elements(rule)); }
void scatter_nd_shape(ShapeRule& rule) { scatter_shape(rule, shape_of_tuples(rule)); }

/// Returns how many updates of one item add up without drifting in the type of x.
int most_updates(const Tensor& x) { return x.element == ElementType::f32 ? UINT8_MAX - 1 : 1; }

/// Whether any item gets more. `counts` has room for a byte for each item.
bool would_drift(const Tensor& x, const Selection& selection, uint8_t* counts) {
  const int most = most_updates(x);
  std::fill_n(counts, x.count() / selection.item_size, 0);
  return std::ranges::any_of(selection.positions,
                             [&](int64_t position) { return ++counts[position] > most; });
}

/// Adds the updates in double precision.
Status add_widened(const KernelCall& call, const Selection& selection) {
  const Tensor& x = call.input(0);
  const int64_t size = selection.item_size;
  auto* sums = call.context.scratch<double>(x.count());
  auto* item = call.context.scratch<double>(size);
  if (sums == nullptr || item == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) return {};
  convert_row(x.element, x.data, ElementType::f64, sums, x.count());
  const auto* updates = call.input(2).as<const std::byte>();
  for (const int64_t position : selection.positions) {
    convert_row(x.element, updates, ElementType::f64, item, size);
    for (int64_t i = 0; i < size; ++i) sums[position * size + i] += item[i];
    updates += size * x.element_size();
  }
  convert_row(ElementType::f64, sums, x.element, call.output().data, x.count());
  return {};
}

void add_floats(CpuFeatures cpu, const Selection& selection, const float* updates, float* y) {
  const int64_t size = selection.item_size;
  for (const int64_t position : selection.positions) {
    float* const item = y + position * size;
    if (size >= 16) {
      simd::add[cpu](item, 1, updates, 1, item, size);
    } else {
      for (int64_t i = 0; i < size; ++i) item[i] += updates[i];
    }
    updates += size;
  }
}

Status put(const KernelCall& call, const Selection& selection) {
  const Tensor& x = call.input(0);
  const Tensor& result = call.output();
  const auto* updates = call.input(2).as<const std::byte>();
  const int64_t bytes = selection.item_size * x.element_size();
  const auto combine = call.attributes.choice<Combine>("combine");
  if (combine == Combine::add && is_real(x.element) &&
      call.input(2).count() / selection.item_size > most_updates(x)) {
    auto* counts = call.context.scratch<uint8_t>(x.count() / selection.item_size);
    if (counts == nullptr) return Status::out_of_memory();
    if (call.context.only_measures || would_drift(x, selection, counts)) {
      return add_widened(call, selection);
    }
  }
  if (call.context.only_measures) return {};
  if (result.data != x.data) std::memcpy(result.data, x.data, x.bytes());
  if (combine == Combine::replace) {
    put_items(result.data, updates, bytes, selection.positions);
    return {};
  }
  if (combine == Combine::add && x.element == ElementType::f32) {
    add_floats(call.context.cpu, selection, call.input(2).as<const float>(), result.as<float>());
    return {};
  }
  for (const int64_t position : selection.positions) {
    operation_of(combine).update(x.element, result.as<std::byte>() + position * bytes, updates,
                                 selection.item_size);
    updates += bytes;
  }
  return {};
}

Status run_scatter_elements(const KernelCall& call) {
  Selection selection;
  PITH_TRY(select_elements(call, selection));
  return put(call, selection);
}

Status run_scatter_nd(const KernelCall& call) {
  Selection selection;
  PITH_TRY(select_by_tuples(call, 0, selection));
  return put(call, selection);
}

}  // namespace

const Kernel kernels::gather{gather_shape, run_gather, Kernel::takes_scratch};
const Kernel kernels::gather_elements{gather_elements_shape, run_gather_elements};
const Kernel kernels::gather_nd{gather_nd_shape, run_gather_nd, Kernel::takes_scratch};
const Kernel kernels::scatter_elements{scatter_elements_shape, run_scatter_elements,
                                       Kernel::takes_scratch};
const Kernel kernels::scatter_nd{scatter_nd_shape, run_scatter_nd, Kernel::takes_scratch};

}  // namespace pith::runtime
