// Pads that are merged, dropped, or left to the window that reads them.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/axes.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

/// Returns what a pad fills with, if that is one known number.
std::optional<Constant> filling_of(const Node& pad) {
  if (pad.attributes().choice<PadMode>("mode") != PadMode::constant) return std::nullopt;
  if (const Value* value = pad.optional_input(2)) return splat_of(*value);
  const uint64_t zero = 0;
  return Constant::copy(pad.output().element(), {}, &zero);
}

// pad(x, zeros) -> x
bool drop_pad(Node& pad, Rewriter& rewriter) {
  if (!is_splat(pad.input(1), 0)) return false;
  rewriter.replace(pad, pad.input(0));
  return true;
}

// pad(pad(x, a), b) -> pad(x, a + b)
bool merge_pads(Node& outer, Rewriter& rewriter) {
  const Node* inner = outer.input(0).producer(Op::pad);
  if (inner == nullptr) return false;
  const auto first = PadAmounts::of(*inner);
  const auto second = PadAmounts::of(outer);
  if (!first || !second || first->crops() || second->crops()) return false;
  if (!filling_of(outer) || filling_of(outer) != filling_of(*inner)) return false;
  std::vector<int64_t> pads = first->joined();
  std::ranges::transform(pads, second->joined(), pads.begin(), std::plus());
  rewriter.replace(outer, rewriter.emit(Op::pad, {inner->input(0), rewriter.integers(pads),
                                                  outer.optional_input(2)}));
  return true;
}

/// A pad of the spatial axes that a convolution or a pool reads, perhaps through a transpose.
struct WindowPad {
  static std::optional<WindowPad> of(const Node& window) {
    const Node* transpose = window.input(0).producer(Op::transpose);
    const Node* pad = (transpose != nullptr ? transpose : &window)->input(0).producer(Op::pad);
    if (pad == nullptr || window.attributes().choice<Padding>("padding") != Padding::given) {
      return std::nullopt;
    }
    const auto amounts = PadAmounts::of(*pad);
    const auto filling = filling_of(*pad);
    if (!amounts || amounts->crops() || !filling || !is_real(filling->element())) return {};
    const Permutation order = transpose != nullptr ? *permutation_of(*transpose)
                                                   : identity_permutation(amounts->before.size());
    WindowPad found{&pad->input(0), order, filling->real(0), {}};
    for (const auto& side : {permuted(amounts->before, order), permuted(amounts->after, order)}) {
      if (side.front() != 0 || side.back() != 0) return std::nullopt;
      found.pads.insert(found.pads.end(), side.begin() + 1, side.end() - 1);
    }
    const auto own = window.attributes().integers("pads");
    std::ranges::transform(own, found.pads, found.pads.begin(), std::plus());
    return found;
  }

  void fold_into(Node& window, Rewriter& rewriter, const Attributes& more = {}) const {
    Values operands = window.inputs();
    operands[0] = &rewriter.transpose(*x, order);
    const Attributes attributes = window.attributes().with({{"pads", pads}}).with(more);
    rewriter.replace(window, rewriter.emit(window.op(), operands, attributes));
  }

  Value* x;
  Permutation order;
  double filling;
  /// These include the window's own.
  std::vector<int64_t> pads;
};

bool is_finite_constant(const Value& value) {
  if (!is_real(value.element())) return true;
  return value.element() == ElementType::f32 && value.constant() != nullptr &&
         value.constant()->all_pieces([](std::span<const std::byte> piece) {
           // A view of the source file may be at any alignment.
           std::vector<float> numbers(piece.size() / sizeof(float));
           std::memcpy(numbers.data(), piece.data(), piece.size());
           return std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); });
         });
}

// conv(pad(x, p)) -> conv(x) {pads = p}
// A kernel may skip its own padding, where a padded zero times an infinite weight is NaN.
bool fold_pad_into_conv(Node& conv, Rewriter& rewriter) {
  const auto pad = WindowPad::of(conv);
  if (!pad || pad->filling != 0) return false;
  if (!rewriter.allows(Tier::fast) && !is_finite_constant(conv.input(1))) return false;
  pad->fold_into(conv, rewriter);
  return true;
}

/// Whether the value comes from a relu or the like, fused or not.
bool is_never_negative(const Value& value) {
  const Node* node = value.producer();
  while (node != nullptr && node->op() == Op::transpose) node = node->input(0).producer();
  if (node == nullptr) return false;
  const Attributes& attributes = node->attributes();
  const auto function = attributes.choice<Activation>("activation");
  return function == Activation::relu ||
         (function == Activation::clamp && attributes.real("alpha") >= 0 &&
          attributes.real("beta") >= 0);
}

/// Whether no window of a pool can lie wholly within these pads.
bool always_meets_input(const Node& pool, std::span<const int64_t> pads) {
  const auto window = pool.attributes().integers("window");
  for (size_t axis = 0; axis < window.size(); ++axis) {
    if (pads[axis] + pads[window.size() + axis] >= window[axis]) return false;
  }
  return pool.attributes().integers("dilations").empty();
}

// pool(pad(x, p)) -> pool(x) {pads = p}, where the filling cannot win a maximum or adds nothing
bool fold_pad_into_pool(Node& pool, Rewriter& rewriter) {
  const auto pad = WindowPad::of(pool);
  const Attributes& attributes = pool.attributes();
  // Under `ceil`, a last window may start in the input but not in the pads.
  if (!pad || attributes.flag("ceil") || !always_meets_input(pool, pad->pads)) return false;
  if (pool.op() == Op::max_pool) {
    const bool loses =
        pad->filling == -INFINITY ||
        (pad->filling == 0 && rewriter.allows(Tier::signed_zero) && is_never_negative(*pad->x));
    if (loses) pad->fold_into(pool, rewriter);
    return loses;
  }
  const bool counts_all = attributes.flag("count_pads") || attributes.integers("pads").empty();
  if (pad->filling != 0 || !counts_all) return false;
  pad->fold_into(pool, rewriter, {{"count_pads", true}});
  return true;
}

}  // namespace

std::vector<Rule> padding_rules() {
  return {
      rule("drop-pad", "pad(x, zeros) -> x", {Op::pad}, drop_pad),
      rule("merge-pads", "pad(pad(x, a), b) -> pad(x, a + b)", {Op::pad}, merge_pads),
      rule("fold-pad-into-conv", "conv(pad(x, p)) -> conv(x) {pads = p}", {Op::conv},
           fold_pad_into_conv, Phase::fuse, Tier::rounding),
      rule("fold-pad-into-pool", "pool(pad(x, p)) -> pool(x) {pads = p}",
           {Op::max_pool, Op::average_pool}, fold_pad_into_pool, Phase::fuse, Tier::rounding),
  };
}

}  // namespace pith
