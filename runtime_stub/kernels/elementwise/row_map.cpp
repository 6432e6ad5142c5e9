#include "runtime_stub/kernels/elementwise/row_map.h"

#include <algorithm>

#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/elementwise/convert.h"

namespace pith::runtime {
namespace {

using Chunks = std::array<Chunk, most_row_operands>;

size_t operand_count(const RowTypes& types) {
  return std::ranges::find(types.operands, ElementType::none) - types.operands.begin();
}

Row part_of(const RowTypes& types, Row row, int64_t begin, int64_t end) {
  row.count = end - begin;
  if (begin == 0) return row;
  row.result = row.results<std::byte>() + begin * size_of(types.result);
  for (size_t i = 0; i < operand_count(types); ++i) {
    row.operands[i] = row.operand<std::byte>(i) + begin * row.steps[i] * size_of(types.operands[i]);
  }
  return row;
}

void apply_by_chunks(const RowMap& map, const RowTypes& stored, const Row& row) {
  Chunks inputs;
  Chunk output;
  for (int64_t begin = 0; begin < row.count; begin += chunk_size) {
    Row part = part_of(stored, row, begin, std::min(begin + chunk_size, row.count));
    for (size_t i = 0; i < operand_count(stored); ++i) {
      const ElementType type = map.types.operands[i];
      if (row.steps[i] == 1 && type == stored.operands[i]) continue;
      if (row.steps[i] == 1) {
        convert_row(stored.operands[i], part.operands[i], type, inputs[i].bytes, part.count);
      } else if (begin == 0) {
        convert_row(stored.operands[i], part.operands[i], type, output.bytes, 1);
        fill_items(inputs[i].bytes, output.bytes, size_of(type), part.count);
      }
      part.operands[i] = inputs[i].bytes;
      part.steps[i] = 1;
    }
    void* const result = part.result;
    if (stored.result != map.types.result) part.result = output.bytes;
    map.function(part);
    if (part.result != result) {
      convert_row(map.types.result, output.bytes, stored.result, result, part.count, map.overflow);
    }
  }
}

/// The innermost two axes of a broadcast. Strides are in bytes, with the result's last.
struct Plane {
  /// `first` is row 0 of the plane.
  void apply(const Row& first, int64_t begin, int64_t end) const {
    // Short rows go several at a time, with the operands that have gaps or repeats written out.
    const bool joins = columns.size <= chunk_size / 8 && end - begin >= 4;
    const int64_t group = joins ? chunk_size / columns.size : 1;
    Chunks joined;
    for (int64_t index = begin; index < end; index += group) {
      const int64_t count = std::min(group, end - index);
      Row row = first;
      row.count = count * columns.size;
      row.result = first.results<std::byte>() + index * rows.strides.back();
      for (size_t i = 0; i < operands; ++i) {
        row.operands[i] = first.operand<std::byte>(i) + index * rows.strides[i];
        if (!joins || rows.strides[i] == columns.strides[i] * columns.size) continue;
        if (index == begin || rows.strides[i] != 0) {
          const int64_t bytes = size_of(stored.operands[i]);
          copy_plane({count, {columns.size * bytes, rows.strides[i]}},
                     {columns.size, {bytes, columns.strides[i]}}, bytes, joined[i].bytes,
                     row.operands[i]);
        }
        row.operands[i] = joined[i].bytes;
        row.steps[i] = 1;
      }
      map.apply(stored, row);
    }
  }

  const RowMap& map;
  const RowTypes& stored;
  size_t operands;
  Walker::Axis columns;
  Walker::Axis rows;
};

Walker broadcast_walker(std::span<const Tensor* const> operands, const Tensor& result) {
  std::array<Shape, most_row_operands> strides;
  for (size_t i = 0; i < operands.size(); ++i) {
    strides[i] = broadcast_strides(operands[i]->shape, result.rank(), operands[i]->element_size());
  }
  const Shape dense = strides_of(result.shape, result.element_size());
  Walker walker;
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    Walker::Offsets along = {0, 0, 0, dense[axis]};
    for (size_t i = 0; i < operands.size(); ++i) along[i] = strides[i][axis];
    walker.add_axis(result.shape[axis], along);
  }
  return walker;
}

/// `whole` says where each tensor starts.
void apply_by_planes(KernelContext& context, const Plane& plane, const Walker& walker,
                     const Row& whole) {
  const int64_t rows = plane.rows.size;
  const auto task = [&](int64_t begin, int64_t end, size_t) {
    int64_t done = begin / rows * rows;
    walker.walk(begin / rows, (end + rows - 1) / rows, [&](const Walker::Offsets& offsets) {
      Row first{.result = whole.results<std::byte>() + offsets.back()};
      for (size_t i = 0; i < plane.operands; ++i) {
        first.operands[i] = whole.operand<std::byte>(i) + offsets[i];
        first.steps[i] = plane.columns.strides[i] != 0 ? 1 : 0;
      }
      plane.apply(first, std::max<int64_t>(begin - done, 0), std::min(end - done, rows));
      done += rows;
    });
  };
  share_out(context, walker.count() * rows, plane.columns.size, task);
}

}  // namespace

void RowMap::apply(const RowTypes& stored, const Row& row) const {
  const bool dense = (row.steps[0] & row.steps[1] & row.steps[2]) != 0;
  if (stored == types && (dense || takes_steps)) return function(row);
  apply_by_chunks(*this, stored, row);
}

void RowMap::apply(KernelContext& context, std::span<const Tensor* const> operands,
                   const Tensor& result) const {
  RowTypes stored{result.element};
  Row whole{result.count(), result.data};
  bool one_row = true;
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t count = operands[i]->count();
    stored.operands[i] = operands[i]->element;
    whole.operands[i] = operands[i]->data;
    whole.steps[i] = count == whole.count ? 1 : 0;
    one_row = one_row && (count == whole.count || count == 1);
  }
  if (whole.count == 0) return;
  if (one_row) {
    return share_out(context, whole.count, 1, [&](int64_t begin, int64_t end, size_t) {
      apply(stored, part_of(stored, whole, begin, end));
    });
  }
  Walker walker = broadcast_walker(operands, result);
  const Plane plane{*this, stored, operands.size(), walker.take_innermost(),
                    walker.take_innermost()};
  apply_by_planes(context, plane, walker, whole);
}

Status RowMap::apply(const KernelCall& call) const {
  apply(call.context, call.inputs.first(operand_count(types)), call.output());
  return {};
}

}  // namespace pith::runtime
