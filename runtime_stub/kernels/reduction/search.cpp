// The operators that find the best elements along an axis: arg_min, arg_max and top_k.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/indices.h"
#include "runtime_stub/kernels/reduction/order.h"
#include "runtime_stub/kernels/walker.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

void arg_shape(ShapeRule& rule) {
  rule.set_element(0, ElementType::i64);
  Sizes shape = rule.shape(0);
  const std::optional<size_t> axis = rule.axis(rule.attributes().integer("axis"), shape.size());
  if (!axis) return;
  const Size size = shape[*axis];
  shape[*axis] = 1;
  rule.require(less(0, size) | equal(product(shape), 0), "an empty axis has no extreme element");
  if (!rule.attributes().flag("keep_axes")) shape.erase(*axis);
  rule.set_shape(0, shape);
}

/// NaN wins both searches.
struct Search {
  /// Writes keys of which the largest is the best.
  void score(int64_t first, int64_t count, uint64_t* keys) const {
    order_keys(x, first, count, keys);
    if (!smallest) return;
    const bool has_nan = is_real(x.element);
    for (int64_t i = 0; i < count; ++i)
      keys[i] = has_nan && keys[i] == nan_key ? nan_key : ~keys[i];
  }

  bool beats(uint64_t key, uint64_t best) const { return last ? key >= best : key > best; }

  int64_t along_row(int64_t first) const {
    std::array<uint64_t, chunk_size> keys;
    uint64_t best = 0;
    int64_t index = 0;
    for (int64_t begin = 0; begin < axis.size; begin += chunk_size) {
      const int64_t count = std::min(chunk_size, axis.size - begin);
      score(first + begin, count, keys.data());
      for (int64_t i = 0; i < count; ++i) {
        if (!beats(keys[i], best)) continue;
        best = keys[i];
        index = begin + i;
      }
    }
    return index;
  }

  /// Finds the first chunk with the largest float or a NaN, and looks at single elements only
  /// there.
  int64_t first_largest_float(int64_t first) const {
    const float* row = x.as<const float>() + first;
    float best = -INFINITY;
    int64_t index = 0;
    for (int64_t begin = 0; begin < axis.size; begin += chunk_size) {
      const int64_t count = std::min(chunk_size, axis.size - begin);
      // Infinities of both signs also make a sum NaN, so this only says that there may be one.
      if (std::isnan(simd::sum[cpu](row + begin, count))) return along_row(first);
      if (const float largest = simd::largest[cpu](row + begin, count); largest > best) {
        best = largest;
        index = begin;
      }
    }
    return std::find(row + index, row + axis.size, best) - row;
  }

  void across_rows(int64_t first, int64_t count, int64_t* indices) const {
    std::array<uint64_t, chunk_size> keys;
    std::array<uint64_t, chunk_size> best;
    score(first, count, best.data());
    std::fill_n(indices, count, 0);
    for (int64_t row = 1; row < axis.size; ++row) {
      score(first + row * axis.inner, count, keys.data());
      for (int64_t i = 0; i < count; ++i) {
        indices[i] = beats(keys[i], best[i]) ? row : indices[i];
        best[i] = std::max(best[i], keys[i]);
      }
    }
  }

  void run(int64_t outer, int64_t* indices) const {
    const int64_t first = outer * axis.size * axis.inner;
    if (axis.inner == 1) {
      const bool vectorized = x.element == ElementType::f32 && !smallest && !last;
      *indices = vectorized ? first_largest_float(first) : along_row(first);
      return;
    }
    for (int64_t begin = 0; begin < axis.inner; begin += chunk_size) {
      across_rows(first + begin, std::min(chunk_size, axis.inner - begin), indices + begin);
    }
  }

  const Tensor& x;
  CpuFeatures cpu;
  AroundAxis axis;
  bool smallest;
  bool last;
};

Status run_arg(const KernelCall& call, bool smallest) {
  const Tensor& x = call.input(0);
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  const Search search{x, call.context.cpu, axis, smallest, call.attributes.flag("last")};
  const auto task = [&](int64_t begin, int64_t end, size_t) {
    for (int64_t i = begin; i < end; ++i)
      search.run(i, call.output().as<int64_t>() + i * axis.inner);
  };
  share_out(call.context, axis.outer, axis.size * axis.inner, task);
  return {};
}

Status run_arg_min(const KernelCall& call) { return run_arg(call, true); }
Status run_arg_max(const KernelCall& call) { return run_arg(call, false); }

void top_k_shape(ShapeRule& rule) {
  rule.set_element(1, ElementType::i64);
  Sizes shape = rule.shape(0);
  const Size k = single_integer(rule, 1);
  const std::optional<size_t> axis = rule.axis(rule.attributes().integer("axis"), shape.size());
  if (!axis) return;
  rule.require(less_equal(0, k) & less_equal(k, shape[*axis]),
               "k is {}, but the axis has {} elements", {k, shape[*axis]});
  shape[*axis] = k;
  rule.set_shape(0, shape);
  rule.set_shape(1, shape);
}

struct Ranked {
  bool operator<(const Ranked& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }

  uint64_t key;
  int64_t index;
};

/// The least k of the elements that it is offered, which come in the order of their indices.
struct Leaders {
  void offer(Ranked element) const {
    if (element.index < k) {
      heap[element.index] = element;
      if (element.index == k - 1) std::make_heap(heap, heap + k);
    } else if (element.key < heap->key) {
      std::pop_heap(heap, heap + k);
      heap[k - 1] = element;
      std::push_heap(heap, heap + k);
    }
  }

  Ranked* heap;
  int64_t k;
};

/// NaN counts as the largest. Where the axis is not the last, a few columns are ranked together.
Status run_top_k(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  const int64_t k = call.output().shape[axis.index];
  const int64_t band = std::min<int64_t>(axis.inner, 16);
  auto* heaps = call.context.scratch<Ranked>(band * k);
  if (heaps == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) return {};

  const uint64_t flip = call.attributes.flag("smallest") ? 0 : UINT64_MAX;
  // Whole rows lie together, so a chunk of them gets its keys at once.
  const int64_t rows_at_once = band == axis.inner ? chunk_size / band : 1;
  const auto rank = [&](int64_t first, int64_t columns) {
    std::array<uint64_t, chunk_size> keys;
    for (int64_t row = 0; row < axis.size; row += rows_at_once) {
      const int64_t rows = std::min(rows_at_once, axis.size - row);
      order_keys(x, first + row * axis.inner, rows * columns, keys.data());
      for (int64_t column = 0; column < columns; ++column) {
        const Leaders leaders{heaps + column * k, k};
        for (int64_t i = 0; i < rows; ++i)
          leaders.offer({keys[i * columns + column] ^ flip, row + i});
      }
    }
  };
  const size_t bytes = x.element_size();
  for (int64_t outer = 0; outer < axis.outer; ++outer) {
    for (int64_t inner = 0; inner < axis.inner; ++inner) {
      const int64_t first = outer * axis.size * axis.inner + inner;
      if (inner % band == 0) rank(first, std::min(band, axis.inner - inner));
      Ranked* const line = heaps + inner % band * k;
      std::sort_heap(line, line + k);
      for (int64_t i = 0; i < k; ++i) {
        const int64_t from = first + line[i].index * axis.inner;
        const int64_t to = (outer * k + i) * axis.inner + inner;
        std::memcpy(call.output(0).as<std::byte>() + to * bytes,
                    x.as<const std::byte>() + from * bytes, bytes);
        call.output(1).as<int64_t>()[to] = line[i].index;
      }
    }
  }
  return {};
}

}  // namespace

const Kernel kernels::arg_min{arg_shape, run_arg_min};
const Kernel kernels::arg_max{arg_shape, run_arg_max};
const Kernel kernels::top_k{top_k_shape, run_top_k, Kernel::takes_scratch};

}  // namespace pith::runtime
