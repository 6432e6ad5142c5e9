#include "converter/steps/causal_masks.h"

#include <algorithm>
#include <ranges>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/elements.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

constexpr size_t mask_operand = 3;
constexpr size_t keep_operand = 4;

/// Exporters write the lowest float for -Inf. A score that far below another has no weight at all.
bool is_hiding(double score) { return score <= -1e30; }

bool is_symbol(Size size) { return !size.is_constant() && !last_operation(size); }

/// The pairs of a query and a key, in three cases that cover them all.
class Pairs {
 public:
  enum class Key : uint8_t { cached, new_and_seen, future };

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

  /// Whether the masks hide all such keys, or else leave all their scores as they are.
  bool are_all(Key key, bool hidden) const {
    SizeAlgebra& sizes = attention_.module().sizes();
    const Size added = scores_[2];
    const Size past = scores_[3] - added;
    if ((key == Key::cached && past == 0) || (key == Key::future && added == 1)) return true;

    const auto any = [&] { return added == 1 ? Size(0) : sizes.dimension(); };
    const Size earlier = any();
    const Size gap = any();
    Index index = {sizes.dimension(), sizes.dimension(), earlier + gap, past + earlier};
    Size last = index[2];
    std::map<SizeKey, Size> assumed;
    if (key == Key::cached) {
      index[3] = sizes.dimension();
      assumed[past.expression()] = index[3] + 1 + sizes.dimension();
    } else if (key == Key::future) {
      last = earlier + 1 + gap;
      index[2] = earlier;
      index[3] = past + last;
    }
    if (added != 1) assumed[added.expression()] = last + 1 + sizes.dimension();
    Elements elements(sizes, std::move(assumed));
    return hidden ? is_hidden(elements, index) : is_untouched(elements, index);
  }

 private:
  Pairs(const Node& attention, std::vector<Size> scores)
      : attention_(attention), scores_(std::move(scores)) {}

  bool keeps(Elements& elements, const Index& index, bool kept) const {
    const bool truth = kept != attention_.attributes().flag("keep_inverted");
    return elements.broadcast_at(attention_.input(keep_operand), index, scores_) ==
           Element(Size(truth ? 1 : 0));
  }

  bool is_untouched(Elements& elements, const Index& index) const {
    if (attention_.optional_input(keep_operand) && !keeps(elements, index, true)) return false;
    const Value* mask = attention_.optional_input(mask_operand);
    return mask == nullptr || elements.broadcast_at(*mask, index, scores_) ==
                                  (is_real(mask->element()) ? Element(0.0) : Element(Size(1)));
  }

  bool is_hidden(Elements& elements, const Index& index) const {
    if (attention_.optional_input(keep_operand) != nullptr) {
      if (!is_hiding(attention_.attributes().real("fill"))) return false;
      if (keeps(elements, index, false)) return true;
    }
    const Value* mask = attention_.optional_input(mask_operand);
    return mask != nullptr && hides(*mask, elements, index);
  }

  /// A bias beside the mask may be any.
  bool hides(const Value& mask, Elements& elements, const Index& index) const {
    if (const std::optional<Element> element = elements.broadcast_at(mask, index, scores_)) {
      const double* term = std::get_if<double>(&*element);
      return term != nullptr ? is_hiding(*term) : *element == Element(Size(0));
    }
    const Node* sum = mask.producer(Op::add);
    return sum != nullptr && std::ranges::any_of(sum->inputs(), [&](const Value* term) {
             return hides(*term, elements, index);
           });
  }

  const Node& attention_;
  /// [batch, heads, queries, keys]
  std::vector<Size> scores_;
};

bool is_just_causal(const Node& attention) {
  using enum Pairs::Key;
  const std::optional<Pairs> pairs = Pairs::of(attention);
  return pairs && hides_future(attention) && pairs->are_all(cached, false) &&
         pairs->are_all(new_and_seen, false);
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
  return pairs &&
         (attention.attributes().flag("causal") || pairs->are_all(Pairs::Key::future, true));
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
