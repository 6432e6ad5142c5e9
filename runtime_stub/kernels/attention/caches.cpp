// The operators that keep a KV cache: they narrow its entries, add some, and drop old ones.
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/kernels/attention/entries.h"
#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/system/overflow.h"

namespace pith::runtime {
namespace {

using enum ElementType;

void recode_shape(ShapeRule& rule) {
  const ElementType to = rule.attributes().choice<ElementType>("to");
  rule.require_element(0, {f32, f16, i8});
  rule.require(to == f32 || to == f16 || to == i8, "a cache cannot be of {}", {to});
  rule.set_element(0, to);
  Sizes shape = rule.shape(0);
  if (!rule.require(!shape.empty(), "a scalar has no entries")) return;
  const Size width = shape.back() - entry_padding(rule.element(0));
  rule.require(less_equal(0, width), "an entry of 8 bits lacks its scale");
  shape.back() = width + entry_padding(to);
  rule.set_shape(0, shape);
}

/// A session also calls this for a state's ports, with no attributes.
Status run_recode(const KernelCall& call) {
  const Tensor& x = call.input(0);
  const Tensor& y = call.output();
  const int64_t width = x.shape.back() - entry_padding(x.element);
  if (width > cache_entry::most_width) {
    return Status::error(StatusCode::invalid_input,
                         "a narrow cache cannot have entries of %" PRId64 " channels", width);
  }
  const int64_t entries = element_count(x.shape.range(0, x.rank() - 1));
  alignas(64) std::array<float, cache_entry::most_width> row;
  take_overflow();
  for (int64_t i = 0; i < entries; ++i) {
    read_entry(call.context.cpu, x, i * x.shape.back(), row.data(), width);
    write_entry(call.context.cpu, y, i * y.shape.back(), row.data(), width);
  }
  if (y.element != f16 || !take_overflow()) return {};
  return Status::error(StatusCode::overflow,
                       "a key or value is beyond 65504, the largest half float; convert the model "
                       "with --cache int8, or without --cache");
}

namespace operand {
enum : uint8_t { cache, rows, held, added, positions };
}

void extend_shape(ShapeRule& rule) {
  rule.require_element(operand::rows, {rule.element(operand::cache)});
  for (const size_t counts : {operand::held, operand::added}) rule.require_element(counts, {i64});
  const int64_t axis = rule.attributes().integer("axis");
  if (!rule.require(axis == 0 || axis == 2, "a cache has no entries along axis {}", {axis})) return;
  Sizes result = rule.shape(operand::cache, 4);
  const Sizes rows = rule.shape(operand::rows, 4);
  for (int64_t other = 0; other < 4; ++other) {
    if (other == axis) continue;
    result[other] = rule.same(result[other], rows[other], "sizes of the cache and the new entries");
  }
  result[axis] = rule.shape(operand::positions, 1)[0];
  rule.set_shape(0, result);
}

/// One call of extend_cache.
class Extension {
 public:
  explicit Extension(const KernelCall& call)
      : call_(call),
        cache_(call.input(operand::cache)),
        rows_(call.input(operand::rows)),
        axis_(call.attributes.integer("axis")),
        batch_(cache_.shape[axis_ == 0 ? 1 : 0]),
        past_(cache_.shape[axis_] + cache_.dropped),
        length_(call.input(operand::positions).count()) {}

  Status run() const {
    Shape shape = cache_.shape;
    shape[axis_] = length_;
    Tensor& result = call_.output();
    bool appends = axis_ == 0 && length_ == past_ + rows_.shape[0];
    bool restarts = true;
    PITH_TRY(check_counts());
    for (int64_t entry = 0; entry < batch_; ++entry) {
      appends &= held(entry) == past_ && added(entry) == rows_.shape[0];
      restarts &= held(entry) == 0;
    }
    result.dropped = restarts ? 0 : cache_.dropped;
    if (result.dropped > 0) PITH_TRY(check_window());
    shape[axis_] -= result.dropped;
    if (appends) {
      PITH_TRY(call_.context.extend(result, shape, cache_));
      std::copy_n(rows_.as<std::byte>(), rows_.bytes(), result.as<std::byte>() + cache_.bytes());
      return {};
    }
    PITH_TRY(call_.context.allocate(result, shape));
    if (result.count() > 0) gather(result);
    return {};
  }

 private:
  int64_t count_of(size_t operand, int64_t entry) const {
    const Tensor& counts = call_.input(operand);
    return counts.as<int64_t>()[counts.count() == 1 ? 0 : entry];
  }
  int64_t held(int64_t entry) const { return count_of(operand::held, entry); }
  int64_t added(int64_t entry) const { return count_of(operand::added, entry); }

  Status check_counts() const {
    for (const size_t counts : {operand::held, operand::added}) {
      const int64_t count = call_.input(counts).count();
      if (count == 1 || count == batch_) continue;
      return Status::error(StatusCode::invalid_input,
                           "%" PRId64 " lengths do not suit a batch of %" PRId64, count, batch_);
    }
    for (int64_t entry = 0; entry < batch_; ++entry) {
      const int64_t old = held(entry);
      const int64_t fresh = added(entry);
      if (0 <= old && old <= past_ && 0 <= fresh && fresh <= rows_.shape[axis_] &&
          old + fresh <= length_) {
        continue;
      }
      return Status::error(StatusCode::invalid_input,
                           "the sequence lengths are out of range: they speak of %" PRId64
                           " past and %" PRId64 " new tokens, but the cache holds %" PRId64
                           ", the run brings %" PRId64 " and the total is %" PRId64,
                           old, fresh, past_, rows_.shape[axis_], length_);
    }
    return {};
  }

  Status check_window() const {
    const int64_t window = std::max<int64_t>(call_.attributes.integer("window"), 1);
    for (int64_t entry = 0; entry < batch_; ++entry) {
      if (axis_ == 0 && held(entry) - cache_.dropped >= window - 1) continue;
      return Status::error(StatusCode::invalid_input,
                           "the sequence cannot go on from token %" PRId64
                           ": its sliding window has dropped the first %" PRIu32,
                           held(entry), cache_.dropped);
    }
    return {};
  }

  /// Copies a piece at a time: a token's heads where the tokens come first, and else one head's.
  void gather(const Tensor& result) const {
    const int64_t lines = axis_ == 0 ? batch_ : batch_ * result.shape[1];
    const int64_t piece = static_cast<int64_t>(result.bytes()) / lines / result.shape[axis_];
    for (int64_t line = 0; line < lines; ++line) {
      const auto place = [&](const Tensor& tensor, int64_t token) {
        const int64_t index = axis_ == 0 ? token * lines + line : line * tensor.shape[2] + token;
        return tensor.as<std::byte>() + index * piece;
      };
      const int64_t entry = line / (lines / batch_);
      const int64_t old = held(entry) - result.dropped;
      const int64_t end = old + added(entry);
      for (int64_t token = 0; token < result.shape[axis_]; ++token) {
        if (token < end) {
          std::memcpy(place(result, token),
                      token < old ? place(cache_, token) : place(rows_, token - old), piece);
        } else {
          std::memset(place(result, token), 0, piece);
        }
      }
    }
  }

  const KernelCall& call_;
  const Tensor& cache_;
  const Tensor& rows_;
  int64_t axis_;
  int64_t batch_;
  /// These two count dropped entries too.
  int64_t past_;
  int64_t length_;
};

Status run_extend(const KernelCall& call) { return Extension(call).run(); }

void slide_shape(ShapeRule& rule) {
  rule.require_element(1, {i64});
  const int64_t window = rule.attributes().integer("window");
  rule.require(0 < window && window <= limits::tensor_bytes, "a window cannot span {}", {window});
  const Sizes shape = rule.shape(0);
  if (rule.require(!shape.empty(), "a scalar has no entries")) rule.set_shape(0, shape);
}

/// Keeps some spare entries before the window, so that a few tokens can be taken back. It moves the
/// entries only when there are twice as many spare ones.
Status run_slide(const KernelCall& call) {
  const Tensor& cache = call.input(0);
  const int64_t window = call.attributes.integer("window");
  const int64_t spare = std::max<int64_t>(window / 16, 16);
  int64_t end = cache.shape[0] + cache.dropped;
  if (const Tensor* ends = call.optional_input(1)) {
    for (const int64_t own : std::span(ends->as<int64_t>(), ends->count())) {
      end = std::clamp<int64_t>(own, 0, end);
    }
  }
  const int64_t surplus = end - cache.dropped - window - spare;
  Tensor& result = call.output();
  if (surplus < spare || end > UINT32_MAX) return call.context.extend(result, cache.shape, cache);

  Shape shape = cache.shape;
  shape[0] -= surplus;
  PITH_TRY(call.context.allocate(result, shape));
  result.dropped = cache.dropped + static_cast<uint32_t>(surplus);
  std::copy_n(cache.as<std::byte>() + (cache.bytes() - result.bytes()), result.bytes(),
              result.as<std::byte>());
  return {};
}

void length_shape(ShapeRule& rule) {
  rule.set_element(0, u8);
  const Sizes shape = rule.shape(0);
  if (rule.require(!shape.empty(), "a scalar has no entries")) rule.set_shape(0, {shape[0], 0});
}

Status run_length(const KernelCall& call) {
  const Tensor& cache = call.input(0);
  return call.context.allocate(call.output(), {cache.shape[0] + cache.dropped, 0});
}

}  // namespace

const Kernel kernels::recode_cache{recode_shape, run_recode};
const Kernel kernels::extend_cache{extend_shape, run_extend};
const Kernel kernels::slide_cache{slide_shape, run_slide};
const Kernel kernels::cache_length{length_shape, run_length};

}  // namespace pith::runtime
