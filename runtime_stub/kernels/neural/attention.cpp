// Attention, a block of queries at a time, and the rotary embedding that comes before it.
//
// The queries of all the heads that share keys and values go through them together, so those are
// never repeated. Only one block's scores exist at once.
#include <algorithm>
#include <limits>
#include <utility>

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/kernels/neural/multiplier.h"

namespace pith::runtime {
namespace {

using enum ElementType;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Swaps the middle of four axes, or back, where a flag says that they are by token.
template <class List>
List by_head(List list, const Attributes& attributes, std::string_view flag) {
  if (attributes.flag(flag)) std::swap(list[1], list[2]);
  return list;
}

/// How far an operand moves along each axis of a shape of this rank that it broadcasts to.
Shape broadcast_steps(const Shape& shape, size_t rank) {
  Shape steps(rank, 0);
  int64_t step = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    if (size != 1) steps[rank - back] = step;
    step *= size;
  }
  return steps;
}

void require_broadcast_to(ShapeRule& rule, const Sizes& shape, const Sizes& target) {
  const char* message = "the shape {} does not broadcast to {}";
  if (!rule.require(shape.size() <= target.size(), message, {shape, target})) return;
  const Size* wanted = target.end() - shape.size();
  for (const Size size : shape) {
    rule.require(equal(size, 1) | equal(size, *wanted++), message, {shape, target});
  }
}

void attention_shape(ShapeRule& rule) {
  for (size_t operand = 0; operand < 3; ++operand) rule.require_element(operand, {f32});
  rule.require_element(3, {f32, boolean});
  const Attributes& attributes = rule.attributes();
  const Sizes q = by_head(rule.shape(0, 4), attributes, "q_by_token");
  const Sizes k = by_head(rule.shape(1, 4), attributes, "k_by_token");
  const Sizes v = by_head(rule.shape(2, 4), attributes, "v_by_token");
  Size batch = rule.same(q[0], k[0], "the batches of the queries and keys");
  batch = rule.same(batch, v[0], "the batches of the queries and values");
  const Size heads = rule.same(k[1], v[1], "the heads of the keys and values");
  const Size keys = rule.same(k[2], v[2], "the lengths of the keys and values");
  rule.same(q[3], k[3], "the widths of the queries and keys");
  rule.require(equal(floor_div(q[1], max(heads, 1)) * heads, q[1]),
               "{} heads of queries cannot share {} of keys", {q[1], heads});
  rule.set_shape(0, by_head(Sizes{batch, q[1], q[2], v[3]}, attributes, "result_by_token"));
  if (rule.has(3)) require_broadcast_to(rule, rule.shape(3), {batch, q[1], q[2], keys});
}

/// A tensor seen as [batch, heads, length, width].
struct Heads {
  Heads(const Tensor& tensor, const Attributes& attributes, std::string_view flag)
      : data(tensor.as<float>()),
        sizes(by_head(tensor.shape, attributes, flag)),
        steps(by_head(broadcast_steps(tensor.shape, 4), attributes, flag)) {}

  int64_t count() const { return sizes[1]; }
  int64_t length() const { return sizes[2]; }
  int64_t width() const { return sizes[3]; }
  float* row(int64_t batch, int64_t head, int64_t token) const {
    return data + batch * steps[0] + head * steps[1] + token * steps[2];
  }
  Matrix matrix(int64_t batch, int64_t head) const {
    return {row(batch, head, 0), length(), width(), steps[2], 1};
  }

  float* data;
  Shape sizes;
  Shape steps;
};

class Attention {
 public:
  explicit Attention(const KernelCall& call)
      : context_(call.context),
        loops_(simd(call.context.target())),
        multiplier_(call.context),
        q_(call.input(0), call.attributes, "q_by_token"),
        k_(call.input(1), call.attributes, "k_by_token"),
        v_(call.input(2), call.attributes, "v_by_token"),
        y_(call.output(), call.attributes, "result_by_token"),
        mask_(call.optional_input(3)),
        mask_steps_(mask_ != nullptr ? broadcast_steps(mask_->shape, 4) : Shape()),
        scale_(call.attributes.real("scale")),
        softcap_(call.attributes.real("softcap")),
        causal_(call.attributes.flag("causal")),
        zero_masked_rows_(call.attributes.flag("zero_masked_rows")),
        sharing_(q_.count() / k_.count()),
        rows_(sharing_ * q_.length()),
        block_rows_(std::min(rows_, most_rows)),
        packs_(rows_ > most_rows) {}

  Status run() {
    const Matrix keys = k_.matrix(0, 0);
    const Matrix values = v_.matrix(0, 0).transposed();
    if (!packs_) {
      PITH_TRY(multiplier_.prepare(keys));
      PITH_TRY(multiplier_.prepare(values));
    }
    if (!key_panels_.allocate(context_, packs_ ? keys.packed_count() : 0) ||
        !value_panels_.allocate(context_, packs_ ? values.packed_count() : 0) ||
        !packed_head_.allocate(context_, 1) ||
        !vectors_.allocate(context_, block_rows_ * std::max(q_.width(), v_.width())) ||
        !scores_.allocate(context_, block_rows_ * k_.length())) {
      return Status::out_of_memory();
    }
    for (size_t worker = 0; worker < context_.workers(); ++worker) *packed_head_[worker] = -1;

    const int64_t blocks = divide_up(rows_, block_rows_);
    const int64_t cost =
        std::max<int64_t>(block_rows_, 8) * k_.length() * (q_.width() + v_.width());
    const auto task = [&](int64_t item, int64_t end, size_t worker) {
      for (; item < end; ++item) {
        const int64_t first = item % blocks * block_rows_;
        attend(item / blocks, {first, std::min(first + block_rows_, rows_)}, worker);
      }
    };
    context_.parallel_for(q_.sizes[0] * k_.count() * blocks, product_grain(cost), task);
    return {};
  }

 private:
  static constexpr int64_t most_rows = 24;

  struct Query {
    int64_t batch;
    int64_t head;
    int64_t token;
  };

  /// Heads of keys are numbered through the batch. The rows of one go token by token.
  Query query(int64_t key_head, int64_t row) const {
    return {key_head / k_.count(), key_head % k_.count() * sharing_ + row % sharing_,
            row / sharing_};
  }

  int64_t visible_keys(const Query& query) const {
    if (!causal_) return k_.length();
    return std::max<int64_t>(query.token + 1 + k_.length() - q_.length(), 0);
  }

  /// The keys and the transposed values.
  std::pair<Matrix, Matrix> load_head(int64_t key_head, size_t worker) const {
    const Matrix keys = k_.matrix(key_head / k_.count(), key_head % k_.count());
    const Matrix values = v_.matrix(key_head / k_.count(), key_head % k_.count()).transposed();
    if (!packs_) return {keys, values};
    if (std::exchange(*packed_head_[worker], key_head) != key_head) {
      keys.pack(loops_, key_panels_[worker]);
      values.pack(loops_, value_panels_[worker]);
    }
    return {keys.packed_at(key_panels_[worker]), values.packed_at(value_panels_[worker])};
  }

  void attend(int64_t key_head, Interval rows, size_t worker) const {
    const auto [keys, values] = load_head(key_head, worker);
    const int64_t count = rows.size();
    float* vectors = vectors_[worker];
    float* scores = scores_[worker];
    Query queries[most_rows];
    for (int64_t i = 0; i < count; ++i) {
      const Query& at = queries[i] = query(key_head, rows.first + i);
      loops_.mul(q_.row(at.batch, at.head, at.token), 1, &scale_, 0, vectors + i * q_.width(),
                 q_.width());
    }
    const int64_t visible = visible_keys(queries[count - 1]);
    multiplier_.multiply(Matrix::row_major(vectors, count, q_.width()), {0, count}, keys,
                         {0, visible}, {scores}, worker);

    float factors[most_rows];
    for (int64_t i = 0; i < count; ++i) {
      factors[i] = weigh(queries[i], scores + i * k_.length(), visible);
    }
    multiplier_.multiply({scores, count, visible, k_.length(), 1}, {0, count}, values,
                         {0, v_.width()}, {vectors}, worker);
    for (int64_t i = 0; i < count; ++i) {
      float* y = y_.row(queries[i].batch, queries[i].head, queries[i].token);
      if (factors[i] == 0) {
        std::fill_n(y, v_.width(), 0.0F);
      } else {
        loops_.mul(vectors + i * v_.width(), 1, &factors[i], 0, y, v_.width());
      }
    }
  }

  /// Turns `length` scores into weights, and returns the factor that makes their sum 1, or 0 if the
  /// query's result is zero.
  float weigh(const Query& query, float* scores, int64_t length) const {
    const int64_t count = visible_keys(query);
    std::fill(scores + count, scores + length, 0.0F);
    if (softcap_ != 0) {
      loops_.div(scores, 1, &softcap_, 0, scores, count);
      loops_.activate({Activation::tanh}, scores, scores, count);
      loops_.mul(scores, 1, &softcap_, 0, scores, count);
    }
    if (mask_ != nullptr) apply_mask(query, scores, count);
    const float largest = loops_.largest(scores, count);
    if (largest == -infinity) {
      const bool masked =
          std::all_of(scores, scores + count, [](float s) { return s == -infinity; });
      // Without keys, the result is an empty sum.
      if (masked && (zero_masked_rows_ || k_.length() == 0)) return 0;
      return std::numeric_limits<float>::quiet_NaN();
    }
    return 1 / loops_.softmax_terms(scores, largest, scores, count);
  }

  void apply_mask(const Query& query, float* scores, int64_t count) const {
    const int64_t offset =
        query.batch * mask_steps_[0] + query.head * mask_steps_[1] + query.token * mask_steps_[2];
    const int64_t step = mask_steps_[3];
    if (mask_->element == f32) {
      loops_.add(scores, 1, mask_->as<const float>() + offset, step, scores, count);
    } else if (const uint8_t* seen = mask_->as<const uint8_t>() + offset; step != 0) {
      loops_.hide(seen, scores, count);
    } else if (*seen == 0) {
      std::fill_n(scores, count, -infinity);
    }
  }

  KernelContext& context_;
  const Simd& loops_;
  Multiplier multiplier_;
  Heads q_;
  Heads k_;
  Heads v_;
  Heads y_;
  const Tensor* mask_;
  Shape mask_steps_;
  float scale_;
  float softcap_;
  bool causal_;
  bool zero_masked_rows_;
  /// How many heads of queries share one of keys, and how many queries that makes.
  int64_t sharing_;
  int64_t rows_;
  int64_t block_rows_;
  /// Whether a head's keys and values serve several blocks, and so are kept in panels.
  bool packs_;
  PerWorker<float> key_panels_;
  PerWorker<float> value_panels_;
  PerWorker<int64_t> packed_head_;
  /// A block's scaled queries, and later its unnormalized results.
  PerWorker<float> vectors_;
  PerWorker<float> scores_;
};

Status run_attention(const KernelCall& call) { return Attention(call).run(); }

void rotary_shape(ShapeRule& rule) {
  rule.require_element(0, {f32});
  rule.require_same_elements();
  const Sizes x = rule.shape(0);
  if (!rule.require(!x.empty(), "a scalar has no pairs to turn")) return;
  rule.require(equal(floor_mod(x.back(), 2), 0), "a width of {} makes no pairs", {x.back()});
  rule.set_shape(0, x);
  for (size_t operand = 1; operand < 3; ++operand) {
    const Sizes table = rule.shape(operand);
    rule.same(x.back(), table.empty() ? 1 : table.back(), "the widths of x and of cos or sin");
    require_broadcast_to(rule, table, x);
  }
}

Status run_rotary(const KernelCall& call) {
  const Tensor& input = call.input(0);
  const int64_t width = input.shape.back();
  const Shape cos_steps = broadcast_steps(call.input(1).shape, input.rank());
  const Shape sin_steps = broadcast_steps(call.input(2).shape, input.rank());
  const bool interleaved = call.attributes.flag("interleaved");
  const Simd& loops = simd(call.context.target());
  const auto task = [&](int64_t first, int64_t last, size_t) {
    for (int64_t row = first; row < last; ++row) {
      const float* x = input.as<const float>() + row * width;
      const auto* cos = call.input(1).as<const float>();
      const auto* sin = call.input(2).as<const float>();
      float* y = call.output().as<float>() + row * width;
      int64_t rest = row;
      for (size_t axis = input.rank() - 1; axis-- > 0; rest /= input.shape[axis]) {
        cos += rest % input.shape[axis] * cos_steps[axis];
        sin += rest % input.shape[axis] * sin_steps[axis];
      }
      if (!interleaved) {
        loops.rotate(x, cos, sin, y, width / 2);
        continue;
      }
      for (int64_t i = 0; i < width; i += 2) {
        y[i] = x[i] * cos[i] - x[i + 1] * sin[i];
        y[i + 1] = x[i + 1] * cos[i + 1] + x[i] * sin[i + 1];
      }
    }
  };
  call.context.parallel_for(input.count() / width, streaming_grain(width), task);
  return {};
}

}  // namespace

const Kernel kernels::attention{attention_shape, run_attention};
const Kernel kernels::rotary{rotary_shape, run_rotary};

}  // namespace pith::runtime
