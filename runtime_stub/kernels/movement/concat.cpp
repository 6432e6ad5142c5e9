// The operators that join tensors: concat and append, and reserve, which makes room for the latter.
#include <algorithm>

#include "runtime_stub/kernels/copy.h"

namespace pith::runtime {
namespace {

void joined_shape(ShapeRule& rule, int64_t joined_axis) {
  rule.require_same_elements();
  size_t ranked = 0;
  while (ranked + 1 < rule.operand_count() && !rule.has_rank(ranked)) ++ranked;
  Sizes result = rule.shape(ranked);
  const std::optional<size_t> joined = rule.axis(joined_axis, result.size());
  if (!joined) return;
  result[*joined] = 0;
  for (size_t operand = 0; operand < rule.operand_count(); ++operand) {
    const Sizes part = rule.shape(operand, result.size());
    for (size_t axis = 0; axis < result.size() && rule.running(); ++axis) {
      result[axis] = axis == *joined
                         ? result[axis] + part[axis]
                         : rule.same(result[axis], part[axis], "sizes beside the joined axis");
    }
  }
  rule.set_shape(0, result);
}

void concat_shape(ShapeRule& rule) { joined_shape(rule, rule.attributes().integer("axis")); }

Status run_concat(const KernelCall& call) {
  const Tensor& result = call.output();
  const AroundAxis axis(result.shape, call.attributes.integer("axis"));
  const int64_t entry_bytes = axis.inner * result.element_size();
  const int64_t row_bytes = axis.size * entry_bytes;
  // A band of the result stays in the cache while each operand adds its columns.
  const int64_t band = std::max<int64_t>((16 << 10) / row_bytes, 1);
  share_out(call.context, axis.outer, row_bytes / 4, [&](int64_t begin, int64_t end, size_t) {
    for (int64_t row = begin; row < end; row += band) {
      std::byte* to = result.as<std::byte>() + row * row_bytes;
      for (const Tensor* part : call.inputs) {
        const int64_t bytes = part->shape[axis.index] * entry_bytes;
        if (bytes == 0) continue;
        copy_plane({}, {std::min(band, end - row), {row_bytes, bytes}}, bytes, to,
                   part->as<const std::byte>() + row * bytes);
        to += bytes;
      }
    }
  });
  return {};
}

void append_shape(ShapeRule& rule) {
  if (rule.attributes().flag("several")) return joined_shape(rule, 0);
  rule.require_same_elements();
  Sizes result = rule.shape(1);
  const Sizes rows = rule.has_rank(0) ? rule.shape(0) : Sizes{rule.unknown()};
  if (!rule.require(!rows.empty(), "a scalar has no rows to append to")) return;
  Condition fits = rows.size() == result.size() + 1;
  for (size_t axis = 0; axis < result.size() && !fits.fails(); ++axis) {
    fits = fits & equal(rows[axis + 1], result[axis]);
  }
  rule.require(equal(rows[0], 0) | fits, "a row of the shape {} cannot be appended to {}",
               {result, rows});
  result.insert(0, rows[0] + 1);
  rule.set_shape(0, result);
}

Status run_append(const KernelCall& call) {
  const Tensor& rows = call.input(0);
  const Tensor& row = call.input(1);
  Shape shape = row.shape;
  if (!call.attributes.flag("several")) shape.insert(0, 1);
  shape[0] += rows.shape[0];
  PITH_TRY(call.context.extend(call.output(), shape, rows));
  std::copy_n(row.as<const std::byte>(), row.bytes(), call.output().as<std::byte>() + rows.bytes());
  return {};
}

void reserve_shape(ShapeRule& rule) {
  rule.require_element(1, {ElementType::i64});
  rule.shape(1, 0);
  const Sizes rows = rule.shape(0);
  rule.require(!rows.empty(), "a scalar has no rows to append to");
  rule.set_shape(0, rows);
}

Status run_reserve(const KernelCall& call) {
  const Tensor& rows = call.input(0);
  Shape roomy = rows.shape;
  roomy[0] += std::clamp<int64_t>(*call.input(1).as<const int64_t>(), 0, limits::tensor_bytes);
  PITH_TRY(call.context.extend(call.output(), roomy, rows));
  return call.context.extend(call.output(), rows.shape, call.output());
}

}  // namespace

const Kernel kernels::concat{concat_shape, run_concat};
const Kernel kernels::append{append_shape, run_append};
const Kernel kernels::reserve{reserve_shape, run_reserve};

}  // namespace pith::runtime
