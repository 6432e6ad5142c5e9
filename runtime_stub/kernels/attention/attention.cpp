// Attention, and the rotary embedding that comes before it.
#include "runtime_stub/kernels/attention/attention.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <utility>

#include "runtime_stub/kernels/attention/entries.h"
#include "runtime_stub/kernels/walker.h"
#include "runtime_stub/kernels/work.h"

namespace pith::runtime {
namespace {

using enum ElementType;

using Layout = Attention::Layout;

Layout layout_of(const Attributes& attributes, std::string_view by_token,
                 std::string_view cached = {}) {
  if (!cached.empty() && attributes.flag(cached)) return Layout::cached;
  return attributes.flag(by_token) ? Layout::by_token : Layout::by_head;
}

/// Puts four axes into the order batch, heads, length, width. By token, this is its own inverse.
template <class List>
List by_head(List list, Layout layout) {
  if (layout == Layout::by_token) std::swap(list[1], list[2]);
  if (layout == Layout::cached) list = {list[1], list[2], list[0], list[3]};
  return list;
}

/// Returns the sizes of the keys or the values, with a sink's and without any scales.
Sizes entry_sizes(ShapeRule& rule, size_t operand, Layout layout) {
  Sizes sizes = by_head(rule.shape(operand, 4), layout);
  if (rule.attributes().flag("sink")) sizes[2] = sizes[2] + 1;
  if (rule.element(operand) != i8) return sizes;
  sizes[3] = sizes[3] - entry_padding(i8);
  rule.require(less_equal(0, sizes[3]), "an entry of 8 bits lacks its scale");
  return sizes;
}

void attention_shape(ShapeRule& rule) {
  rule.require_element(0, {f32, f16});
  for (const size_t operand : {1, 2}) rule.require_element(operand, {f32, f16, i8});
  rule.require_element(3, {f32, boolean});
  rule.require_element(4, {boolean});
  const Attributes& attributes = rule.attributes();
  const Sizes q = by_head(rule.shape(0, 4), layout_of(attributes, "q_by_token"));
  const Sizes k = entry_sizes(rule, 1, layout_of(attributes, "k_by_token", "k_cached"));
  const Sizes v = entry_sizes(rule, 2, layout_of(attributes, "v_by_token", "v_cached"));
  rule.same(q[3], k[3], "the widths of the queries and keys");
  const Sizes pairs = rule.broadcast({k[0], k[1]}, {v[0], v[1]});
  const Size key_heads = pairs[1];
  const Size heads = select(equal(q[1], 1), key_heads, q[1]);
  // Only the kernel knows how long a cache with a window is.
  const bool windowed = attributes.flag("windowed");
  Sizes scores = rule.broadcast({q[0], heads, q[2], windowed ? 1 : k[2]}, {pairs[0], 1, 1, 1});
  for (const size_t mask : {3, 4}) {
    if (!rule.has(mask)) continue;
    scores = rule.broadcast(scores, rule.has_rank(mask) ? rule.shape(mask) : rule.shape(mask, 4));
  }
  if (!rule.require(scores.size() == 4, "the mask has more than four axes")) return;
  rule.require(equal(floor_div(scores[1], max(key_heads, 1)) * key_heads, scores[1]),
               "{} heads of queries cannot share {} of keys", {scores[1], key_heads});
  if (!windowed) {
    rule.same(scores[3], v[2], "the lengths of the keys and values");
    if (attributes.flag("sink")) rule.same(k[2], v[2], "the lengths of the keys and values");
  }
  scores[3] = v[3];
  rule.set_shape(0, by_head(scores, layout_of(attributes, "result_by_token")));
}

/// Starts the keys, the values and the masks at the first token that neither cache has dropped.
Status align_window(Attention& attention) {
  const auto dropped = [](const Attention::Heads& heads) -> int64_t {
    return heads.layout == Layout::cached ? heads.tensor.dropped : 0;
  };
  const auto whole_length = [&](const Attention::Heads& heads) {
    return by_head(heads.tensor.shape, heads.layout)[2] + dropped(heads);
  };
  const auto mismatch = [&](const char* what, int64_t length) {
    return Status::error(StatusCode::invalid_input,
                         "the %s cover %" PRId64 " tokens, but there are %" PRId64 " keys", what,
                         length, whole_length(attention.k));
  };
  const int64_t length = whole_length(attention.k);
  if (whole_length(attention.v) != length) return mismatch("values", whole_length(attention.v));
  const int64_t first = std::max(dropped(attention.k), dropped(attention.v));
  const int64_t sinks = attention.v.length() - attention.v.stored_length;
  for (Attention::Mask* mask : {&attention.mask, &attention.keep}) {
    if (mask->tensor == nullptr || mask->tensor->rank() == 0) continue;
    const int64_t columns = mask->tensor->shape.back();
    if (columns != 1 && columns != length + sinks) return mismatch("masks", columns - sinks);
    mask->skipped = first;
  }
  for (Attention::Heads* heads : {&attention.k, &attention.v}) {
    heads->skipped = first - dropped(*heads);
    heads->stored_length = length - first;
    heads->sizes[2] = heads->stored_length + sinks;
  }
  return {};
}

Status run_attention(const KernelCall& call) {
  Attention attention(call);
  if (call.attributes.flag("windowed")) PITH_TRY(align_window(attention));
  // With few queries, most lanes of a vector would be idle. With a few more, a long cache still
  // costs more to copy than to read.
  const bool by_rows = attention.queries <= std::clamp<int64_t>(attention.k.length() / 16, 5, 18);
  return (by_rows ? attend_by_rows : attend_by_columns)(attention, call.context);
}

void rotary_shape(ShapeRule& rule) {
  rule.require_element(0, {f32});
  rule.require_same_elements();
  const Sizes x = rule.shape(0);
  if (!rule.require(!x.empty(), "a scalar has no pairs to turn")) return;
  rule.require(equal(floor_mod(x.back(), 2), 0), "a width of {} makes no pairs", {x.back()});
  Sizes result = x;
  for (size_t operand = 1; operand < 3; ++operand) {
    const Sizes table = rule.shape(operand);
    rule.same(x.back(), table.empty() ? 1 : table.back(), "the widths of x and of cos or sin");
    result = rule.broadcast(result, table);
  }
  rule.set_shape(0, result);
}

Status run_rotary(const KernelCall& call) {
  const Tensor& result = call.output();
  const int64_t width = result.shape.back();
  const Shape x_steps = broadcast_strides(call.input(0).shape, result.rank());
  const Shape cos_steps = broadcast_strides(call.input(1).shape, result.rank());
  const Shape sin_steps = broadcast_strides(call.input(2).shape, result.rank());
  const bool interleaved = call.attributes.flag("interleaved");
  const auto rotate = simd::rotate[call.context.cpu];
  const auto task = [&](int64_t first, int64_t last, size_t) {
    for (int64_t row = first; row < last; ++row) {
      const auto* x = call.input(0).as<const float>();
      const auto* cos = call.input(1).as<const float>();
      const auto* sin = call.input(2).as<const float>();
      float* y = result.as<float>() + row * width;
      int64_t rest = row;
      for (size_t axis = result.rank() - 1; axis-- > 0; rest /= result.shape[axis]) {
        const int64_t index = rest % result.shape[axis];
        x += index * x_steps[axis];
        cos += index * cos_steps[axis];
        sin += index * sin_steps[axis];
      }
      if (!interleaved) {
        rotate(x, cos, sin, y, width / 2);
        continue;
      }
      for (int64_t i = 0; i < width; i += 2) {
        y[i] = x[i] * cos[i] - x[i + 1] * sin[i];
        y[i + 1] = x[i + 1] * cos[i + 1] + x[i] * sin[i + 1];
      }
    }
  };
  call.context.parallel_for(result.count() / width, streaming_grain(width), task);
  return {};
}

}  // namespace

Attention::Heads::Heads(const Tensor& tensor, Layout layout)
    : tensor(tensor),
      layout(layout),
      sizes(by_head(tensor.shape, layout)),
      steps(by_head(broadcast_strides(tensor.shape, 4), layout)) {
  sizes[3] -= entry_padding(tensor.element);
}

CacheEntries Attention::Heads::entries(int64_t head, Interval tokens) const {
  const std::byte* first =
      tensor.as<std::byte>() + index(find(head, tokens.first)) * tensor.element_size();
  return {tensor.element, first, steps[2], tokens.size(), width()};
}

void Attention::Heads::read(CpuFeatures cpu, const Query& at, float* row) const {
  if (at.token < stored_length) return read_entry(cpu, tensor, index(at), row, width());
  std::fill_n(row, width(), 0.0F);
}

Attention::Mask::Mask(const Tensor* tensor)
    : tensor(tensor), steps(tensor != nullptr ? broadcast_strides(tensor->shape, 4) : Shape()) {}

Attention::Attention(const KernelCall& call)
    : context(call.context),
      q(call.input(0), layout_of(call.attributes, "q_by_token")),
      k(call.input(1), layout_of(call.attributes, "k_by_token", "k_cached")),
      v(call.input(2), layout_of(call.attributes, "v_by_token", "v_cached")),
      y(call.output(), layout_of(call.attributes, "result_by_token")),
      mask(call.optional_input(3)),
      keep(call.optional_input(4)),
      fill(call.attributes.real("fill")),
      keep_inverted(call.attributes.flag("keep_inverted")),
      fills_first(call.attributes.flag("fills_first")),
      scale(call.attributes.real("scale")),
      softcap(call.attributes.real("softcap")),
      causal(call.attributes.flag("causal")),
      // Without keys, the result is an empty sum.
      zero_masked_rows(call.attributes.flag("zero_masked_rows") || v.length() == 0),
      zero_nan_weights(call.attributes.flag("zero_nan_weights")),
      mask_hides(call.attributes.flag("mask_hides")) {
  // An axis that is broadcast has a step of 0, so it only needs its full size.
  const int64_t heads = k.count() == 1 ? v.count() : k.count();
  q.sizes = {y.sizes[0], y.count(), y.length(), q.width()};
  k.stored_length = v.stored_length = v.length();
  const int64_t length = v.length() + (call.attributes.flag("sink") ? 1 : 0);
  k.sizes = {y.sizes[0], heads, length, k.width()};
  v.sizes = {y.sizes[0], heads, length, v.width()};
  key_heads = y.sizes[0] * heads;
  sharing = y.count() / heads;
  queries = sharing * y.length();
}

void Attention::load_queries(int64_t key_head, Interval some, Query* places, float* vectors) const {
  const int64_t first_head = key_head % k.count() * sharing;
  Query at{key_head / k.count(), first_head + some.first % sharing, some.first / sharing};
  for (int64_t i = 0; i < some.size(); ++i) {
    places[i] = at;
    q.read(context.cpu, at, vectors + i * q.width());
    if (++at.head == first_head + sharing) at = {at.batch, first_head, at.token + 1};
  }
  simd::mul[context.cpu](vectors, 1, &scale, 0, vectors, some.size() * q.width());
}

int64_t Attention::visible_keys(const Query& query) const {
  return causal ? std::max<int64_t>(query.token + 1 + k.length() - q.length(), 0) : k.length();
}

void Attention::cap(float* scores, int64_t count) const {
  if (softcap == 0) return;
  simd::div[context.cpu](scores, 1, &softcap, 0, scores, count);
  simd::activate[context.cpu]({Activation::tanh}, scores, scores, count);
  simd::mul[context.cpu](scores, 1, &softcap, 0, scores, count);
}

void Attention::apply_masks(FunctionRef<void()> add,
                            FunctionRef<void(const Mask&, bool, float)> replace) const {
  if (keep.tensor != nullptr && fills_first) replace(keep, keep_inverted, fill);
  if (mask.tensor != nullptr) mask.tensor->element == f32 ? add() : replace(mask, false, hidden);
  if (keep.tensor != nullptr && !fills_first) replace(keep, keep_inverted, fill);
}

void Attention::add_terms(const float* terms, int64_t step, float* scores, int64_t count) const {
  simd::add[context.cpu](scores, 1, terms, step, scores, count);
  for (int64_t i = 0; mask_hides && i < count; ++i) {
    if (terms[i * step] == hidden) scores[i] = hidden;
  }
}

void Attention::store_result(const Query& query, float* weighted, float sum) const {
  const int64_t width = v.width();
  // Weights of zero still bring out a NaN or an infinity among the values.
  if (zero_nan_weights && std::isnan(sum)) {
    std::fill_n(weighted, width, 0);
    const int64_t head = query.batch * v.count() + query.head / sharing;
    static constexpr std::array<float, 64> zeros = {};
    for (int64_t key = 0; key < v.stored_length; key += std::ssize(zeros)) {
      const Interval some = {key, std::min(key + std::ssize(zeros), v.stored_length)};
      simd::weigh_values[context.cpu](v.entries(head, some), zeros.data(), weighted, 1, 0);
    }
  } else if (sum != 0) {
    const float factor = 1 / sum;
    simd::mul[context.cpu](weighted, 1, &factor, 0, weighted, width);
  } else if (!zero_nan_weights) {
    std::fill_n(weighted, width, zero_masked_rows ? 0 : std::numeric_limits<float>::quiet_NaN());
  }
  write_entry(context.cpu, y.tensor, y.index(query), weighted, width);
}

int64_t Attention::grain_for(int64_t count) const {
  return product_grain(std::max<int64_t>(count, 8) * k.length() * (q.width() + v.width()));
}

const Kernel kernels::attention{attention_shape, run_attention, Kernel::takes_scratch};
const Kernel kernels::rotary{rotary_shape, run_rotary};

}  // namespace pith::runtime
