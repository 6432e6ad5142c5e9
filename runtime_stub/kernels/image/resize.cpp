// The operator resize, one axis within another.
//
// An entry of an axis is a blend of a few of the operand's entries, each first resized along the
// later axes. Neighbours share those, so they are kept in a ring. For an image that is two rows of
// the result, whichever the layout, and nothing larger is ever stored. The nearest neighbour needs
// no ring: it repeats the entry that it has just written.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/elementwise/convert.h"
#include "runtime_stub/kernels/image/axis_sampling.h"
#include "runtime_stub/kernels/work.h"
#include "runtime_stub/simd/microkernels.h"

namespace pith::runtime {
namespace {

/// A float32 sum of more would drift.
constexpr int64_t most_float_taps = 256;

void resize_shape(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  if (attributes.flag("rounds")) {
    rule.require_element(0, {ElementType::i8});
  } else if (attributes.choice<Interpolation>("interpolation") != Interpolation::nearest) {
    rule.require_element(0, {ElementType::f32, ElementType::f16, ElementType::f64});
  }
  const Sizes sizes = rule.integers(1);
  if (!rule.require(sizes.size() <= limits::rank, "the sizes {} are too many", {sizes})) return;
  const Sizes shape = rule.shape(0, sizes.size());
  for (const size_t operand : {2, 3}) {
    if (!rule.has(operand)) continue;
    rule.require_element(operand, {ElementType::f32});
    rule.same(rule.shape(operand, 1)[0], std::ssize(sizes) * (operand == 2 ? 1 : 2),
              operand == 2 ? "the numbers of scales and of axes" : "the numbers of bounds");
  }
  rule.require(less(0, product(shape)) | equal(product(sizes), 0),
               "the empty shape {} cannot be resized to {}", {shape, sizes});
  rule.set_shape(0, sizes);
}

/// y = the sum of weights[tap] * row(tap), over rows of `width` elements.
template <class T, class Row>
[[gnu::always_inline]] inline void blend(const T* weights, int64_t taps, Row row, int64_t width,
                                         T* __restrict y) {
  const T first_weight = weights[0];
  const T* const first = row(0);
  if (taps == 1) {
    for (int64_t i = 0; i < width; ++i) y[i] = first_weight * first[i];
    return;
  }
  const T second_weight = weights[1];
  const T* const second = row(1);
  for (int64_t i = 0; i < width; ++i) y[i] = first_weight * first[i] + second_weight * second[i];
  for (int64_t tap = 2; tap < taps; ++tap) {
    const T weight = weights[tap];
    const T* const next = row(tap);
    for (int64_t i = 0; i < width; ++i) y[i] += weight * next[i];
  }
}

/// Does the same for consecutive rows that are too short for vectors, and keeps each sum in a
/// register.
template <class T>
[[gnu::always_inline]] inline void blend_short(const T* weights, int64_t taps, const T* x,
                                               int64_t width, T* y) {
  for (int64_t i = 0; i < width; ++i) {
    T sum = weights[0] * x[i];
    for (int64_t tap = 1; tap < taps; ++tap) sum += weights[tap] * x[tap * width + i];
    y[i] = sum;
  }
}

/// Blends in double precision, for the filters that shrink an axis to a tiny part of its length.
template <class T, class Row>
void blend_many(const T* weights, int64_t taps, Row row, int64_t width, T* y) {
  for (int64_t first = 0; first < width; first += chunk_size) {
    const int64_t count = std::min(width - first, chunk_size);
    std::array<double, chunk_size> sums;
    std::fill_n(sums.begin(), count, 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const T* const next = row(tap) + first;
      for (int64_t i = 0; i < count; ++i) sums[i] += double{weights[tap]} * next[i];
    }
    std::copy_n(sums.begin(), count, y + first);
  }
}

struct Axis : AxisSampling {
  int64_t size = 1;
  /// The bytes of one entry, in the operand and in the result.
  int64_t from_bytes = 0;
  int64_t to_bytes = 0;
  /// Room for `taps` entries resized along the later axes, and which entries those are.
  std::byte* ring = nullptr;
  int64_t* held = nullptr;
  /// Room to list the entries of a blend of half floats.
  const Half** lines = nullptr;
};

/// One worker's state. The axes end with the last that changes.
struct Resizer {
  /// Writes the entries of an axis from `begin` up to `end`. `from` is at entry 0.
  void write(size_t depth, const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
    const Axis& axis = axes[depth];
    if (axis.ring != nullptr) std::fill_n(axis.held, axis.taps, -1);
    while (begin < end) {
      int64_t stop = end;
      if (crops && axis.first != nullptr) {
        stop = std::find(axis.first + begin, axis.first + end, Axis::outside) - axis.first;
      }
      if (axis.weights == nullptr) {
        pick(depth, from, to, begin, stop);
      } else if (element_bytes == sizeof(Half)) {
        interpolate_halves(depth, from, to, begin, stop);
      } else if (element_bytes == sizeof(float)) {
        interpolate<float>(depth, from, to, begin, stop);
      } else {
        interpolate<double>(depth, from, to, begin, stop);
      }
      if (stop == end) return;
      to += (stop - begin) * axis.to_bytes;
      fill_items(to, &extrapolation, element_bytes, axis.to_bytes / element_bytes);
      to += axis.to_bytes;
      begin = stop + 1;
    }
  }

  void write_entry(size_t depth, const std::byte* from, int64_t entry, std::byte* to) const {
    write(depth + 1, from + entry * axes[depth].from_bytes, to, 0, axes[depth + 1].size);
  }

  void pick(size_t depth, const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
    const Axis& axis = axes[depth];
    if (depth + 1 == axes.size()) {
      return take_items(to, from, axis.to_bytes, {axis.first + begin, axis.first + end});
    }
    for (int64_t i = begin; i < end; ++i, to += axis.to_bytes) {
      if (axis.first != nullptr && i > begin && axis.first[i] == axis.first[i - 1]) {
        std::memcpy(to, to - axis.to_bytes, axis.to_bytes);
      } else {
        write_entry(depth, from, axis.first != nullptr ? axis.first[i] : i, to);
      }
    }
  }

  /// Returns an entry of the operand, resized along the later axes.
  template <class T>
  const T* resized(size_t depth, const std::byte* from, int64_t entry) const {
    const Axis& axis = axes[depth];
    if (axis.ring == nullptr) return reinterpret_cast<const T*>(from + entry * axis.from_bytes);
    const int64_t slot = entry % axis.taps;
    std::byte* const place = axis.ring + slot * axis.to_bytes;
    if (axis.held[slot] != entry) write_entry(depth, from, entry, place);
    axis.held[slot] = entry;
    return reinterpret_cast<const T*>(place);
  }

  /// Rounds once for each axis.
  void interpolate_halves(size_t depth, const std::byte* from, std::byte* to, int64_t begin,
                          int64_t end) const {
    const Axis& axis = axes[depth];
    const int64_t width = axis.to_bytes / element_bytes;
    const auto blend_halves = simd::blend_halves[cpu];
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        axis.lines[tap] = resized<Half>(depth, from, axis.first[i] + tap);
      }
      blend_halves(axis.lines, static_cast<const float*>(axis.weights) + i * axis.taps, axis.taps,
                   reinterpret_cast<Half*>(to) + (i - begin) * width, width);
    }
  }

  template <class T>
  void interpolate(size_t depth, const std::byte* from, std::byte* to, int64_t begin,
                   int64_t end) const {
    const Axis& axis = axes[depth];
    const int64_t taps = axis.taps;
    const int64_t width = axis.to_bytes / element_bytes;
    const auto* const weights = static_cast<const T*>(axis.weights);
    const auto* const x = reinterpret_cast<const T*>(from);
    auto* const y = reinterpret_cast<T*>(to);
    const auto each = [&](int64_t tap_count, int64_t row_width, auto row) {
      for (int64_t i = begin; i < end; ++i) {
        const auto tapped = [&](int64_t tap) { return row(axis.first[i] + tap); };
        if (tap_count <= most_float_taps) {
          blend(weights + i * tap_count, tap_count, tapped, row_width, y + (i - begin) * row_width);
        } else {
          blend_many(weights + i * tap_count, tap_count, tapped, row_width,
                     y + (i - begin) * row_width);
        }
      }
    };
    if (axis.ring != nullptr) {
      each(taps, width, [&](int64_t entry) { return resized<T>(depth, from, entry); });
    } else if (width == 1 && taps == 2) {
      each(2, 1, [&](int64_t entry) { return x + entry; });
    } else if (width < 4 && taps <= most_float_taps) {
      for (int64_t i = begin; i < end; ++i) {
        blend_short(weights + i * taps, taps, x + axis.first[i] * width, width,
                    y + (i - begin) * width);
      }
    } else {
      each(taps, width, [&](int64_t entry) { return x + entry * width; });
    }
  }

  Status add_rings(KernelContext& context) {
    for (Axis& axis : axes) {
      if (axis.weights == nullptr) continue;
      if (element_bytes == sizeof(Half)) {
        axis.lines = context.scratch<const Half*>(axis.taps);
        if (axis.lines == nullptr) return Status::out_of_memory();
      }
      if (&axis == &axes.back()) continue;
      if (axis.taps > limits::tensor_bytes / axis.to_bytes) return Status::out_of_memory();
      axis.ring = context.scratch<std::byte>(axis.taps * axis.to_bytes);
      axis.held = context.scratch<int64_t>(axis.taps);
      if (axis.ring == nullptr || axis.held == nullptr) return Status::out_of_memory();
    }
    return {};
  }

  CpuFeatures cpu;
  int64_t element_bytes;
  bool crops;
  uint64_t extrapolation = 0;
  /// They start with the first that changes.
  InlineVector<Axis, limits::rank> axes = {};
};

Status plan(const KernelCall& call, Resizer& resizer) {
  const Tensor& x = call.input(0);
  const Shape from = strides_of(x.shape, resizer.element_bytes);
  const Shape to = strides_of(call.output().shape, resizer.element_bytes);
  for (size_t index = 0; index < x.rank(); ++index) {
    Axis axis{{}, call.output().shape[index], from[index], to[index]};
    PITH_TRY(sample_axis(call, index, axis));
    if (axis.first != nullptr || !resizer.axes.empty()) resizer.axes.push_back(axis);
  }
  while (!resizer.axes.empty() && resizer.axes.back().first == nullptr) resizer.axes.pop_back();
  return {};
}

/// Each call of `write` fills its ring anew, which should be a small part of its work.
int64_t entries_at_once(const Axis& top) {
  return std::max<int64_t>(16, (int64_t{1} << 16) / top.to_bytes);
}

/// Writes some entries of the first axis that changes, in the image that starts at `first_entry`.
using WriteEntries = FunctionRef<void(const Resizer&, const std::byte* from, int64_t first_entry,
                                      Interval entries, size_t worker)>;

/// `resizer` has at least one axis, and the result has `count` elements.
Status share_entries(KernelContext& context, Resizer& resizer, const Tensor& x, int64_t count,
                     WriteEntries write) {
  const auto workers = static_cast<int64_t>(context.workers());
  auto* const resizers = context.scratch<Resizer>(workers);
  if (resizers == nullptr) return Status::out_of_memory();
  for (int64_t worker = 0; worker < workers; ++worker) {
    PITH_TRY(resizer.add_rings(context));
    if (!context.only_measures) std::construct_at(resizers + worker, resizer);
  }

  const Axis& top = resizer.axes[0];
  const int64_t entries = count * resizer.element_bytes / top.to_bytes;
  const int64_t image_bytes = static_cast<int64_t>(x.bytes()) / (entries / top.size);
  context.parallel_for(
      entries, entries_at_once(top), [&](int64_t begin, int64_t end, size_t worker) {
        for (int64_t image = begin / top.size; image * top.size < end; ++image) {
          const int64_t start = image * top.size;
          write(resizers[worker], x.as<const std::byte>() + image * image_bytes, start,
                {std::max<int64_t>(begin - start, 0), std::min(end - start, top.size)}, worker);
        }
      });
  return {};
}

Status resize_in_own_type(const KernelCall& call, Resizer& resizer) {
  const Tensor& y = call.output();
  return share_entries(
      call.context, resizer, call.input(0), y.count(),
      [&](const Resizer& own, const std::byte* from, int64_t start, Interval entries, size_t) {
        own.write(0, from, y.as<std::byte>() + (start + entries.first) * own.axes[0].to_bytes,
                  entries.first, entries.last);
      });
}

/// Widens all of x, which is usually the smaller, and rounds the result a few entries at a time.
Status resize_bytes(const KernelCall& call, Resizer& resizer) {
  KernelContext& context = call.context;
  constexpr Int8Parameters whole_numbers{.is_signed = true};
  const Tensor& x = call.input(0);
  const Tensor wide{
      .element = ElementType::f32, .data = context.scratch<float>(x.count()), .shape = x.shape};
  const Axis& top = resizer.axes[0];
  const int64_t step = std::min(entries_at_once(top), top.size);
  const int64_t width = top.to_bytes / resizer.element_bytes;
  PerWorker<float> pieces;
  if (wide.data == nullptr || !pieces.allocate(context, step * width)) {
    return Status::out_of_memory();
  }
  if (!context.only_measures) {
    simd::dequantize[context.cpu](x.as<const uint8_t>(), whole_numbers, wide.as<float>(),
                                  x.count());
  }
  const auto write = [&](const Resizer& own, const std::byte* from, int64_t start, Interval entries,
                         size_t worker) {
    for (int64_t first = entries.first; first < entries.last; first += step) {
      const int64_t last = std::min(first + step, entries.last);
      own.write(0, from, reinterpret_cast<std::byte*>(pieces[worker]), first, last);
      simd::quantize[context.cpu](pieces[worker], whole_numbers,
                                  call.output().as<uint8_t>() + (start + first) * width,
                                  (last - first) * width);
    }
  };
  return share_entries(context, resizer, wide, call.output().count(), write);
}

Status run_resize(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const bool rounds = call.attributes.flag("rounds");
  const ElementType element = rounds ? ElementType::f32 : x.element;
  Resizer resizer{
      call.context.cpu, static_cast<int64_t>(size_of(element)),
      call.attributes.choice<Coordinates>("coordinates") == Coordinates::tf_crop_and_resize};
  const float extrapolation = call.attributes.real("extrapolation");
  convert_row(ElementType::f32, &extrapolation, element, &resizer.extrapolation, 1);
  PITH_TRY(plan(call, resizer));
  if (!resizer.axes.empty()) return (rounds ? resize_bytes : resize_in_own_type)(call, resizer);
  if (!call.context.only_measures) std::memcpy(call.output().data, x.data, x.bytes());
  return {};
}

}  // namespace

const Kernel kernels::resize{resize_shape, run_resize, Kernel::takes_scratch};

}  // namespace pith::runtime
