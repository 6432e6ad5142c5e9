// Attention and rotary embedding. One rule finds the core of attention, and the others let it take
// over what surrounds it, so they also serve the attention that a model asks for by name.
#include <algorithm>
#include <cmath>

#include "optimizer/ir/inference.h"
#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"
#include "optimizer/rules/formulas.h"

namespace pith {
namespace {

constexpr std::array<std::string_view, 3> by_token_flags{"q_by_token", "k_by_token", "v_by_token"};

/// Returns `value` without the positive number that it was multiplied by, which goes into `scale`.
Value& unscaled(Value& value, double& scale) {
  const Affine affine = Affine::of(value);
  if (affine.offset != 0 || affine.factor <= 0 ||
      !std::isnormal(static_cast<float>(scale * affine.factor))) {
    return value;
  }
  scale *= affine.factor;
  return *affine.x;
}

/// What softmax is applied to: `softcap(scale * product)`, with masks.
struct Scores {
  /// Where the scores stay, and are not replaced by the filling.
  struct Kept {
    Value& emit(Builder& builder) const {
      return is_inverted ? builder.emit(Op::not_, {condition}) : *condition;
    }

    Value* condition;
    bool is_inverted;
  };

  static std::optional<Scores> of(Value& value, int masks_left = 2) {
    const Node* node = value.producer();
    if (node == nullptr || value.uses().size() != 1) return std::nullopt;
    if (node->op() != Op::add && node->op() != Op::select) {
      std::optional<Scores> scores = unmasked(value);
      return scores ? scores : scaled_after_filling(value, masks_left);
    }
    for (size_t side = 0; side < 2 && masks_left > 0; ++side) {
      const std::span<Value* const> parts = node->inputs().last(2);
      std::optional<Scores> scores = of(*parts[side], masks_left - 1);
      if (!scores) continue;
      Value& other = *parts[1 - side];
      if (node->op() == Op::add) {
        scores->addends.push_back(&other);
        scores->fills_first = !scores->kept.empty();
        return scores;
      }
      const std::optional<Constant> filling = splat_of(other);
      if (!filling || !(filling->real(0) < HUGE_VAL)) continue;
      const bool widens =
          !is_shape_neutral(other, *parts[side]) && !is_shape_neutral(other, node->input(0));
      if (widens || (!scores->kept.empty() && scores->filling != filling->real(0))) continue;
      scores->kept.push_back({&node->input(0), side == 1});
      scores->filling = static_cast<float>(filling->real(0));
      return scores;
    }
    return std::nullopt;
  }

  static std::optional<Scores> scaled_after_filling(Value& value, int masks_left) {
    double factor = 1;
    Value& inner = unscaled(value, factor);
    if (inner.producer(Op::select) == nullptr) return std::nullopt;
    std::optional<Scores> scores = of(inner, masks_left);
    if (!scores || !scores->addends.empty() || scores->softcap != 0) return std::nullopt;
    scores->scale *= factor;
    scores->filling *= static_cast<float>(factor);
    const bool fits =
        std::isnormal(static_cast<float>(scores->scale)) && scores->filling < HUGE_VAL;
    return fits ? scores : std::nullopt;
  }

  static std::optional<Scores> unmasked(Value& value) {
    Scores scores;
    Value* inner = &unscaled(value, scores.scale);
    if (const Node* tanh = activation_of(*inner, Activation::tanh)) {
      scores.softcap = scores.scale;
      inner = &unscaled(tanh->input(0), scores.scale);
    }
    scores.product = inner->producer(Op::matmul);
    if (scores.product == nullptr || inner->uses().size() != 1) return std::nullopt;
    return scores;
  }

  /// Adds the operands `mask` and `keep`, with their attributes.
  void emit_masks(Builder& builder, Values& operands, Attributes& attributes) const {
    Value* sum = addends.empty() ? nullptr : addends[0];
    if (addends.size() > 1) sum = &builder.emit(Op::add, addends);
    if (kept.empty()) return operands.push_back(sum);

    Kept all = kept[0];
    if (kept.size() > 1) {
      all = {&builder.emit(Op::and_, {kept[0].emit(builder), kept[1].emit(builder)}), false};
    }
    if (sum == nullptr && std::isinf(filling)) return operands.push_back(&all.emit(builder));
    operands.push_back(sum);
    operands.push_back(all.condition);
    attributes = attributes.with(
        {{"fill", filling}, {"keep_inverted", all.is_inverted}, {"fills_first", fills_first}});
  }

  const Node* product = nullptr;
  double scale = 1;
  double softcap = 0;
  /// These two have at most two entries together.
  Values addends;
  std::vector<Kept> kept;
  float filling = 0;
  bool fills_first = false;
};

/// Returns the x of `select(is_nan(x), 0, x)`, with which PyTorch clears wholly masked rows.
Value* behind_nan_guard(const Value& value) {
  const Node* select = value.producer(Op::select);
  if (select == nullptr || number_operand(*select, 1) != 0) return nullptr;
  const Node* test = select->input(0).producer(Op::is_nan);
  return test != nullptr && &test->input(0) == &select->input(2) ? &test->input(0) : nullptr;
}

Value& swap_last_axes(Builder& builder, Value& x, bool swapped) {
  Permutation permutation = identity_permutation(x.type.rank());
  std::iter_swap(permutation.end() - 2, permutation.end() - 1);
  return swapped ? builder.transpose(x, permutation) : x;
}

// matmul(softmax(matmul(q, k') * scale + mask), v) -> attention(q, k, v, mask)
bool fuse_attention(Node& root, Rewriter& rewriter) {
  const Type& result = root.output().type;
  if (result.element != ElementType::f32 || !result.ranked()) return false;
  const int64_t rank = std::ssize(*result.shape);
  if (rank < 2 || rank > 4 || root.attributes().flag("transpose_a")) return false;
  Value* guarded = behind_nan_guard(root.input(0));
  const Node* softmax = (guarded != nullptr ? *guarded : root.input(0)).producer(Op::softmax);
  if (softmax == nullptr || root.input(0).uses().size() != 1 ||
      (guarded != nullptr && guarded->uses().size() != 2)) {
    return false;
  }
  const int64_t axis = softmax->attributes().integer("axis");
  std::optional<Scores> scores = Scores::of(softmax->input(0));
  if (!scores || (axis != -1 && axis != rank - 1)) return false;

  const Node& product = *scores->product;
  Values operands{unscaled(product.input(0), scores->scale),
                  unscaled(product.input(1), scores->scale), root.input(1)};
  const std::array swapped{product.attributes().flag("transpose_a"),
                           !product.attributes().flag("transpose_b"),
                           root.attributes().flag("transpose_b")};
  for (size_t index = 0; index < operands.size(); ++index) {
    if (!operands[index]->type.has_rank(rank)) return false;
    operands[index] = &swap_last_axes(rewriter, *operands[index], swapped[index]);
  }

  const std::vector<int64_t> missing_axes = identity_permutation(4 - rank);
  for (Value*& operand : operands) operand = &rewriter.unsqueeze(*operand, missing_axes);
  Attributes attributes = {{"scale", static_cast<float>(scores->scale)},
                           {"softcap", static_cast<float>(scores->softcap)},
                           {"zero_nan_weights", guarded != nullptr}};
  scores->emit_masks(rewriter, operands, attributes);
  Value& attention = rewriter.emit(Op::attention, operands, attributes);
  rewriter.replace(root, rewriter.squeeze(attention, missing_axes));
  return true;
}

bool swaps_heads_and_tokens(const Node* transpose) {
  return transpose != nullptr && permutation_of(*transpose) == std::vector<int64_t>{0, 2, 1, 3};
}

Attributes toggled(const Attributes& attributes, std::string_view flag) {
  return attributes.with({{flag, !attributes.flag(flag)}});
}

/// Returns a mask without its expansion, if the other operands bring the same sizes about.
Value& unexpanded_mask(const Node& attention, size_t operand) {
  Value& mask = attention.input(operand);
  const Node* expand = mask.producer(Op::expand);
  const auto is_ranked = [](const Value* value) {
    return value == nullptr || value->type.ranked();
  };
  if (expand == nullptr || !std::ranges::all_of(attention.inputs(), is_ranked)) return mask;
  Values operands = attention.inputs();
  operands[operand] = &expand->input(0);
  if (!is_ranked(operands[operand])) return mask;
  // The values' length must come about too, and the result does not show it.
  const auto last_size = [](const Type& type) { return type.rank() > 0 ? type.size(-1) : 1; };
  const auto length = [&](size_t index) {
    return operands[index]->type.size(attention.attributes().flag(by_token_flags[index]) ? 1 : 2);
  };
  if (last_size(operands[operand]->type) != last_size(mask.type) && length(1) != length(2))
    return mask;
  const Operation without{Op::attention, attention.attributes(), operands,
                          attention.module().sizes()};
  return same_shape(infer(without)[0].type, attention.output().type) ? *operands[operand] : mask;
}

// attention(transpose(q) * c, k, v, expand(mask)) -> attention(q, k, v, mask), for each operand
bool absorb_attention_operands(Node& attention, Rewriter& rewriter) {
  Values operands = attention.inputs();
  Attributes attributes = attention.attributes();
  double scale = attributes.real("scale");
  for (size_t index = 0; index < by_token_flags.size(); ++index) {
    if (index < 2) operands[index] = &unscaled(*operands[index], scale);
    if (const Node* transpose = operands[index]->producer(Op::transpose);
        swaps_heads_and_tokens(transpose)) {
      operands[index] = &transpose->input(0);
      attributes = toggled(attributes, by_token_flags[index]);
    }
  }
  for (size_t index = 3; index < operands.size(); ++index) {
    if (operands[index] == nullptr) continue;
    operands[index] = &unexpanded_mask(attention, index);
    // One mask may be what brings about the sizes that the other drops.
    if (operands[index] != &attention.input(index)) break;
  }
  if (std::ranges::equal(operands, attention.inputs())) return false;
  attributes.set({"scale", static_cast<float>(scale)});
  rewriter.replace(attention, rewriter.emit(Op::attention, operands, attributes));
  return true;
}

// transpose(attention(q, k, v)) -> attention(q, k, v)
bool absorb_attention_result(Node& transpose, Rewriter& rewriter) {
  const Node* attention = transpose.input(0).producer(Op::attention);
  if (attention == nullptr || attention->output().only_user() != &transpose ||
      !swaps_heads_and_tokens(&transpose)) {
    return false;
  }
  rewriter.replace(transpose, rewriter.emit(Op::attention, attention->inputs(),
                                            toggled(attention->attributes(), "result_by_token")));
  return true;
}

// attention(rotary(transpose(q), cos, sin), k, v) -> attention(transpose(rotary(q, ...)), k, v)
bool rotate_before_transpose(Node& rotary, Rewriter& rewriter) {
  const Node* user = rotary.output().only_user();
  const Node* transpose = rotary.input(0).producer(Op::transpose);
  if (user == nullptr || user->op() != Op::attention || !swaps_heads_and_tokens(transpose)) {
    return false;
  }
  Values operands{transpose->input(0)};
  for (Value* table : rotary.inputs().subspan(1)) {
    // A table that serves all heads only changes its shape.
    if (!table->type.has_rank(4) || table->type.size(1) != 1) return false;
    operands.push_back(&rewriter.unsqueeze(rewriter.squeeze(*table, {1}), {2}));
  }
  Value& rotated = rewriter.emit(Op::rotary, operands, rotary.attributes());
  rewriter.replace(rotary, rewriter.emit(Op::transpose, {rotated}, transpose->attributes()));
  return true;
}

/// Returns the x of `reshape(expand(x))`, if that only repeats each entry of `heads` in a row.
Value* behind_repetition(const Value& value, int64_t heads) {
  const Node* reshape = value.producer(Op::reshape);
  const Node* expand = reshape != nullptr ? reshape->input(0).producer(Op::expand) : nullptr;
  if (expand == nullptr || !value.type.has_rank(4) || !expand->output().type.has_rank(5)) return {};
  Value& x = expand->input(0);
  if (!x.type.has_rank(5) || x.type.size(heads + 1) != 1) return nullptr;
  const Type& expanded = expand->output().type;
  if (expanded.size(heads + 1).value() < 1) return nullptr;
  for (int64_t axis = 0; axis < 4; ++axis) {
    const int64_t own = axis > heads ? axis + 1 : axis;
    const Size copies = axis == heads ? expanded.size(heads + 1) : 1;
    if (x.type.size(own) != expanded.size(own) ||
        x.type.size(own) * copies != value.type.size(axis)) {
      return nullptr;
    }
  }
  return &x;
}

// attention(q, repeat(k), repeat(v)) -> attention(q, k, v)
bool share_attention_heads(Node& attention, Rewriter& rewriter) {
  Values operands = attention.inputs();
  std::optional<Size> shared;
  for (const size_t index : {1, 2}) {
    const int64_t heads = attention.attributes().flag(by_token_flags[index]) ? 2 : 1;
    Value* x = behind_repetition(*operands[index], heads);
    if (x == nullptr || (shared && *shared != x->type.size(heads))) return false;
    // One head of queries would broadcast against the repeated ones.
    const Size queries =
        operands[0]->type.size(attention.attributes().flag(by_token_flags[0]) ? 2 : 1);
    if (queries != operands[index]->type.size(heads) && !less(1, queries).holds()) return false;
    shared = x->type.size(heads);
    operands[index] = &rewriter.squeeze(*x, {heads + 1});
  }
  rewriter.replace(attention, rewriter.emit(Op::attention, operands, attention.attributes()));
  return true;
}

/// Whether `value` is the first or second half of x's last axis.
bool is_half(const Value& value, const Value& x, int64_t half) {
  const Node* slice = value.producer(Op::slice);
  if (slice == nullptr || &slice->input(0) != &x || !value.type.ranked()) return false;
  const int64_t width = x.type.size(-1).value();
  const auto starts = constant_integers(&slice->input(1));
  const Value* steps = slice->optional_input(4);
  return constant_axes(slice->optional_input(3), x.type.rank()) ==
             std::vector{std::ssize(*x.type.shape) - 1} &&
         (steps == nullptr || is_splat(*steps, 1)) && starts && width > 0 &&
         value.type.size(-1) * 2 == width &&
         (starts->front() == half * width / 2 || starts->front() == half * width / 2 - width);
}

/// Returns the x of `concat(-x[half:], x[:half])`.
Value* behind_turn(const Value& value) {
  const Node* concat = value.producer(Op::concat);
  if (concat == nullptr || concat->inputs().size() != 2 || !value.type.ranked()) return nullptr;
  const int64_t axis = concat->attributes().integer("axis");
  const Affine first = Affine::of(concat->input(0));
  const Node* second = concat->input(1).producer(Op::slice);
  if (second == nullptr || first.factor != -1 || first.offset != 0) return nullptr;
  Value& x = second->input(0);
  const bool turns = x.type.ranked() && (axis == -1 || axis == std::ssize(*x.type.shape) - 1) &&
                     is_half(*first.x, x, 1) && is_half(second->output(), x, 0);
  return turns ? &x : nullptr;
}

// x * cos + concat(-x[half:], x[:half]) * sin -> rotary(x, cos, sin)
bool fuse_rotary(Node& add, Rewriter& rewriter) {
  if (add.output().element() != ElementType::f32) return false;
  for (const size_t side : {0, 1}) {
    const Node* straight = add.input(side).producer(Op::mul);
    const Node* turned = add.input(1 - side).producer(Op::mul);
    if (straight == nullptr || turned == nullptr) continue;
    for (const size_t place : {0, 1}) {
      Value* x = behind_turn(turned->input(place));
      if (x == nullptr || std::ranges::count(straight->inputs(), x) == 0) continue;
      Value& sin = turned->input(1 - place);
      Value& cos = straight->input(&straight->input(0) == x ? 1 : 0);
      const auto is_table = [&](const Value& table) {
        return table.type.ranked() && table.type.rank() > 0 &&
               table.type.size(-1) == x->type.size(-1);
      };
      if (!is_table(cos) || !is_table(sin)) continue;
      rewriter.replace(add, rewriter.emit(Op::rotary, {x, cos, sin}));
      return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Rule> attention_rules() {
  return {
      rule("fuse-attention", "matmul(softmax(matmul(q, k') * scale + mask), v) -> attention",
           {Op::matmul}, fuse_attention, Phase::fuse, Tier::rounding),
      rule("absorb-attention-operands",
           "attention(transpose(q) * c, k, v, expand(mask)) -> attention(q, k, v, mask)",
           {Op::attention}, absorb_attention_operands, Phase::fuse, Tier::rounding),
      rule("absorb-attention-result", "transpose(attention(q, k, v)) -> attention(q, k, v)",
           {Op::transpose}, absorb_attention_result, Phase::fuse),
      rule("rotate-before-transpose",
           "attention(rotary(transpose(q))) -> attention(transpose(rotary(q)))", {Op::rotary},
           rotate_before_transpose, Phase::fuse),
      rule("share-attention-heads", "attention(q, repeat(k), repeat(v)) -> attention(q, k, v)",
           {Op::attention}, share_attention_heads, Phase::fuse, Tier::rounding),
      rule("fuse-rotary", "x * cos + concat(-x[half:], x[:half]) * sin -> rotary(x, cos, sin)",
           {Op::add}, fuse_rotary, Phase::fuse, Tier::rounding),
  };
}

}  // namespace pith
