#include "converter/steps/causal_masks.h"

#include <algorithm>
#include <ranges>

#include "optimizer/errors/error.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/masks.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

constexpr size_t mask_operand = 3;

bool is_symbol(Size size) { return !size.is_constant() && !last_operation(size); }

/// The pairs of a query and a key, by cases. The first three cover them all.
class Pairs {
 public:
  enum class Key : uint8_t { cached, new_and_seen, future, own };

  static std::optional<Pairs> of(const Node& attention) {
    if (!is_ranked(attention)) return std::nullopt;
    const auto by_head = [&](const Value& value, std::string_view by_token) {
      std::vector<Size> shape = *value.type.shape;
      if (attention.attributes().flag(by_token)) std::swap(shape[1], shape[2]);
      return shape;
    };
    std::vector<Size> scores = by_head(attention.output(), "result_by_token");
    const Size added = scores[2];
    scores[3] = by_head(attention.input(1), "k_by_token")[2];
    const Size past = scores[3] - added;
    const bool is_plain = (added == 1 || is_symbol(added)) && (past == 0 || is_symbol(past)) &&
                          past != added && by_head(attention.input(0), "q_by_token")[2] == added;
    return is_plain ? std::optional(Pairs(attention, std::move(scores))) : std::nullopt;
  }

  /// Whether the masks hide all such keys.
  bool are_hidden(Key key) const { return !occurs(key) || masks_hide(attention_, reader(key)); }

  /// Whether they leave the scores of all such keys as they are.
  bool are_untouched(Key key) const { return !occurs(key) || masks_leave(attention_, reader(key)); }

  /// A query that is left no key at all would take the mean of them, and so of the future ones too.
  bool is_future_unseen() const {
    return !occurs(Key::future) || masks_hide(attention_, reader(Key::future), reader(Key::own));
  }

 private:
  /// Reads the masks at one pair, which stands for all of its case.
  struct Reader {
    std::optional<Element> operator()(const Value& mask) const {
      return Elements(sizes, assumed).broadcast_at(mask, index, scores);
    }

    SizeAlgebra& sizes;
    const std::vector<Size>& scores;
    Index index;
    std::map<SizeKey, Size> assumed;
  };

  Pairs(const Node& attention, std::vector<Size> scores)
      : attention_(attention),
        scores_(std::move(scores)),
        added_(scores_[2]),
        past_(scores_[3] - added_) {}

  bool occurs(Key key) const {
    return (key != Key::cached || past_ != 0) && (key != Key::future || added_ != 1);
  }

  Reader reader(Key key) const {
    SizeAlgebra& sizes = attention_.module().sizes();
    const auto any = [&] { return added_ == 1 ? Size(0) : sizes.dimension(); };
    const Size earlier = any();
    const Size gap = key == Key::own ? 0 : any();
    Index index = {sizes.dimension(), sizes.dimension(), earlier + gap, past_ + earlier};
    Size last = index[2];
    std::map<SizeKey, Size> assumed;
    if (key == Key::cached) {
      index[3] = sizes.dimension();
      assumed[past_.expression()] = index[3] + 1 + sizes.dimension();
    } else if (key == Key::future) {
      last = earlier + 1 + gap;
      index[2] = earlier;
      index[3] = past_ + last;
    }
    if (added_ != 1) assumed[added_.expression()] = last + 1 + sizes.dimension();
    return {sizes, scores_, std::move(index), std::move(assumed)};
  }

  const Node& attention_;
  /// [batch, heads, queries, keys]
  std::vector<Size> scores_;
  Size added_;
  Size past_;
};

bool is_just_causal(const Node& attention) {
  using enum Pairs::Key;
  const std::optional<Pairs> pairs = Pairs::of(attention);
  return pairs && hides_future(attention) && pairs->are_untouched(cached) &&
         pairs->are_untouched(new_and_seen);
}

void drop_masks(Node& attention) {
  const Attributes attributes = attention.attributes().with({{"causal", true},
                                                             {"mask_hides", false},
                                                             {"fill", 0.0F},
                                                             {"keep_inverted", false},
                                                             {"fills_first", false}});
  Value& causal =
      Builder(attention).emit(Op::attention, attention.inputs().first(mask_operand), attributes);
  // A mask may be what brings the batch about.
  if (!same_shape(causal.type, attention.output().type)) return;
  causal.name = attention.output().name;
  attention.output().replace_uses_with(causal);
}

void erase_dead(const Region& region) {
  const std::vector<Node*> nodes = region.nodes();
  for (Node* node : nodes | std::views::reverse) {
    if (is_dead(*node)) {
      node->erase();
      continue;
    }
    for (const Region* nested : node->regions()) erase_dead(*nested);
  }
}

}  // namespace

bool hides_future(const Node& attention) {
  const std::optional<Pairs> pairs = Pairs::of(attention);
  return pairs && (attention.attributes().flag("causal") || pairs->is_future_unseen());
}

void refuse_blind_attention(const Module& module) {
  walk(module.body(), [](const Node& node) {
    using enum Pairs::Key;
    const std::optional<Pairs> pairs = node.op() == Op::attention ? Pairs::of(node) : std::nullopt;
    if (pairs && pairs->are_hidden(cached) && pairs->are_hidden(new_and_seen)) {
      throw Error(ErrorKind::usage,
                  "--tokens-only makes a mask of ones, but with it an attention sees no token. "
                  "Convert without the flag if the model's ones mark padding");
    }
  });
}

void replace_causal_masks(Module& module) {
  walk(module.body(), [&](Node& node) {
    if (node.op() != Op::attention || node.inputs().size() <= mask_operand) return;
    // A NaN gets through a mask that is added to it.
    const Value* mask = node.optional_input(mask_operand);
    if (module.math == Math::exact && mask != nullptr && is_real(mask->element())) return;
    if (is_just_causal(node)) drop_masks(node);
  });
  erase_dead(module.body());
}

}  // namespace pith
