#include "runtime_stub/kernels/reduction/reducer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/elementwise/operation.h"
#include "runtime_stub/kernels/indices.h"

namespace pith::runtime {
namespace {

using enum ElementType;

/// Returns the bits of the total of no elements of a type.
uint64_t identity_bits(double identity, ElementType type, ElementType total) {
  if (total == f32) return std::bit_cast<uint32_t>(static_cast<float>(identity));
  if (total == f64) return std::bit_cast<uint64_t>(identity);
  if (std::isfinite(identity)) return static_cast<uint64_t>(identity);
  const uint64_t highest = UINT64_MAX >> (64 - info(type).bits + (is_signed(type) ? 1 : 0));
  return identity > 0 ? highest : is_signed(type) ? ~highest : 0;
}

void divide(ElementType type, void* totals, int64_t count, int64_t terms) {
  for (int64_t i = 0; i < count; ++i) {
    if (type == f64) static_cast<double*>(totals)[i] /= static_cast<double>(terms);
    if (type == i64 && terms > 0) static_cast<int64_t*>(totals)[i] /= terms;
    if (type == u64 && terms > 0) static_cast<uint64_t*>(totals)[i] /= terms;
  }
}

/// Strides count elements: the operand's first, and then the result's.
class Reducer {
 public:
  Reducer(const KernelCall& call, const Reduction& reduction, Convert convert)
      : x_(call.input(0)),
        result_(call.output()),
        cpu_(call.context.cpu),
        convert_(convert),
        wide_(compute_type(x_.element)),
        fold_(reduction.fold_for(wide_)),
        identity_(identity_bits(reduction.identity, x_.element, fold_.total)),
        averages_(reduction.averages) {
    const Tensor* axes = call.optional_input(1);
    Shape kept_sizes = x_.shape;
    for (int64_t i = 0; i < (axes != nullptr ? axes->count() : std::ssize(x_.shape)); ++i) {
      kept_sizes[axis_at(axes, i, x_.rank())] = 1;
    }
    const Shape from = strides_of(x_.shape);
    const Shape to = strides_of(kept_sizes);
    for (size_t axis = 0; axis < x_.rank(); ++axis) {
      kept_.add_axis(kept_sizes[axis], {from[axis], to[axis]});
      if (kept_sizes[axis] == 1) reduced_.add_axis(x_.shape[axis], {from[axis]});
    }
    terms_ = reduced_.count();
    columns_ = kept_.take_innermost();
    run_ = reduced_.take_innermost();
  }

  void run(KernelContext& context) const {
    const int64_t pieces = (columns_.size + chunk_size - 1) / chunk_size;
    const int64_t work = terms_ * std::min(columns_.size, chunk_size);
    share_out(context, kept_.count() * pieces, work, [&](int64_t begin, int64_t end, size_t) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item % pieces * chunk_size;
        kept_.walk(item / pieces, item / pieces + 1, [&](const Walker::Offsets& offsets) {
          reduce_chunk(offsets[0] + first * columns_.strides[0], offsets[1] + first,
                       std::min(chunk_size, columns_.size - first));
        });
      }
    });
  }

 private:
  const std::byte* at(int64_t index) const {
    return x_.as<const std::byte>() + index * x_.element_size();
  }

  void reduce_chunk(int64_t from, int64_t to, int64_t count) const {
    Chunk totals;
    const size_t bytes = size_of(fold_.total);
    fill_items(totals.bytes, &identity_, bytes, count);
    reduced_.walk(0, terms_ > 0 ? reduced_.count() : 0, [&](const Walker::Offsets& offsets) {
      if (columns_.strides[0] == 1) return take_rows(totals.bytes, from + offsets[0], count);
      for (int64_t i = 0; i < count; ++i) {
        take_run(totals.bytes + i * bytes, from + offsets[0] + i * columns_.strides[0]);
      }
    });
    if (averages_) divide(fold_.total, totals.bytes, count, terms_);
    convert_(fold_.total, totals.bytes, result_.element,
             result_.as<std::byte>() + to * result_.element_size(), count);
  }

  void take_rows(void* totals, int64_t first, int64_t count) const {
    if (x_.element == wide_) {
      return fold_.across(totals, at(first), run_.strides[0], run_.size, count);
    }
    Chunk row;
    for (int64_t i = 0; i < run_.size; ++i) {
      convert_(x_.element, at(first + i * run_.strides[0]), wide_, row.bytes, count);
      fold_.across(totals, row.bytes, 0, 1, count);
    }
  }

  void take_run(void* total, int64_t first) const {
    if (x_.element == wide_) return fold_.along(cpu_, total, at(first), run_.size);
    Chunk row;
    for (int64_t begin = 0; begin < run_.size; begin += chunk_size) {
      const int64_t length = std::min(chunk_size, run_.size - begin);
      convert_(x_.element, at(first + begin), wide_, row.bytes, length);
      fold_.along(cpu_, total, row.bytes, length);
    }
  }

  const Tensor& x_;
  const Tensor& result_;
  CpuFeatures cpu_;
  Convert convert_;
  ElementType wide_;
  const Fold& fold_;
  uint64_t identity_;
  bool averages_;
  int64_t terms_ = 0;
  /// The innermost kept axis and the innermost reduced one. One of them is dense.
  Walker::Axis columns_;
  Walker::Axis run_;
  Walker kept_;
  Walker reduced_;
};

}  // namespace

void any_reduction_shape(ShapeRule& rule) {
  const bool keep = rule.attributes().flag("keep_axes");
  if (!rule.has(1) && !keep) return rule.set_shape(0, {});
  const Sizes input = rule.shape(0);
  if (is_known_late(rule, 1)) {
    const size_t dropped = keep ? 0 : rule.integers(1).size();
    if (!rule.require(dropped <= input.size(), "{} has too few axes to reduce", {input})) return;
    return rule.set_shape(0, unknown_sizes(rule, input.size() - dropped));
  }
  const std::optional<Shape> axes = axes_or_first(rule, 1, input.size(), input.size());
  if (!axes) return;
  Sizes result;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    const bool reduced = std::ranges::find(*axes, axis) != axes->end();
    if (!reduced || keep) result.push_back(reduced ? 1 : input[axis]);
  }
  rule.set_shape(0, result);
}

void numeric_reduction_shape(ShapeRule& rule) {
  require_number(rule, 0);
  any_reduction_shape(rule);
}

void convert_plainly(ElementType from, const void* source, ElementType to, void* destination,
                     int64_t count) {
  if (from == to) return void(std::memcpy(destination, source, count * size_of(to)));
  if (from == f64 && to == f32) {
    std::copy_n(static_cast<const double*>(source), count, static_cast<float*>(destination));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* given = static_cast<const std::byte*>(source) + i * size_of(from);
    std::byte* result = static_cast<std::byte*>(destination) + i * size_of(to);
    is_real(to) ? store_real(to, load_real(from, given), result)
                : store_integer(to, load_integer(from, given), result);
  }
}

Status reduce(const KernelCall& call, const Reduction& reduction, Convert convert) {
  if (const Tensor& x = call.input(0); x.count() == call.output().count()) {
    std::memcpy(call.output().data, x.data, x.bytes());
  } else {
    Reducer(call, reduction, convert).run(call.context);
  }
  return {};
}

}  // namespace pith::runtime
