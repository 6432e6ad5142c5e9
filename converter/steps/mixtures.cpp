#include "converter/steps/mixtures.h"

#include <algorithm>
#include <set>

#include "converter/steps/places.h"
#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

Value& before_reshapes(Value& value) {
  const Node* node = value.producer();
  return node != nullptr && is_reshape(*node) ? before_reshapes(node->input(0)) : value;
}

/// Returns the node that gives a value, if it applies this operator along this axis.
const Node* along(const Value& value, Op op, int64_t axis) {
  const Node* node = value.producer(op);
  return node != nullptr && is_ranked(*node) && axis_of(*node) == axis ? node : nullptr;
}

/// Whether the loop takes each entry of `chosen` once. They are below `count`.
bool visits_each(const Node& loop, const Value& expert, Value& chosen, Size count) {
  const Node* pick = along(expert, Op::gather, 0);
  const Node* busy = pick != nullptr ? pick->input(0).producer(Op::unique) : nullptr;
  return busy != nullptr && is_ranked(*busy) && &pick->input(0) == &busy->output() &&
         &pick->input(1) == &loop.region().argument(0) && busy->input(0).type.has_rank(1) &&
         &before_reshapes(busy->input(0)) == &before_reshapes(chosen) &&
         loop.optional_input(0) != nullptr &&
         contents_of(loop.input(0)) == std::vector{min(busy->output().type.size(0), count)} &&
         is_splat(loop.input(1), 1) && is_splat(*loop.region().results()[0], 1);
}

/// Follows the rows that one expert takes back to where they were gathered.
class ExpertRows {
 public:
  /// `found` is the `non_zero` of the expert's shares.
  ExpertRows(const Region& body, const Node& found, const Value& expert)
      : body_(body), found_(found), expert_(expert) {}

  /// Whether each row follows from the expert's number and the sources' rows for its token.
  bool stay_apart(Value& rows) {
    if (!seen_.insert(&rows).second) return true;
    const Node* node = rows.producer();
    if (node == nullptr || !body_.contains(node->parent()) || !is_ranked(*node)) return false;
    if (node->op() == Op::if_) return stay_apart_in(*node, rows.index());
    if (along(rows, Op::gather, 0) != nullptr && node->input(1).type.has_rank(1) &&
        &before_reshapes(node->input(1)) == &found_.output()) {
      if (&node->input(0) == &found_.input(0)) return true;
      sources.push_back(&node->input(0));
      return !body_.contains(node->input(0).region());
    }
    const std::optional<Places> places = operand_places(*node, {0, found_.output().type.size(1)});
    for (size_t index = 0; places && index < places->size(); ++index) {
      Value* operand = node->optional_input(index);
      const std::optional<Place>& place = (*places)[index];
      if (place ? place->axis != 0 || !stay_apart(*operand)
                : operand != nullptr && operand->constant() == nullptr) {
        return false;
      }
    }
    return places.has_value();
  }

  Values sources;

 private:
  bool stay_apart_in(const Node& choice, size_t result) {
    const Node* test = choice.input(0).producer(Op::less);
    return test != nullptr && &test->input(0) == &expert_ && has_constant_operands(*test, 1) &&
           std::ranges::all_of(choice.regions(), [&](const Region* side) {
             return !side->fails() && stay_apart(*side->results()[result]);
           });
  }

  const Region& body_;
  const Node& found_;
  const Value& expert_;
  std::set<const Value*> seen_;
};

}  // namespace

std::optional<Values> mixture_sources(const Node& loop) {
  if (loop.op() != Op::loop || loop.outputs().size() != 1 || loop.region().fails() ||
      !is_pure(loop)) {
    return std::nullopt;
  }
  const Region& body = loop.region();
  const Node* sum = body.results()[1]->producer(Op::scatter_nd);
  if (sum == nullptr || &sum->input(0) != &body.argument(1) || !sum->input(1).type.has_rank(2) ||
      sum->input(1).type.size(1) != 1 ||
      sum->attributes().choice<Combine>("combine") != Combine::add) {
    return std::nullopt;
  }
  const Node* found = before_reshapes(sum->input(1)).producer(Op::non_zero);
  if (found == nullptr || !found->input(0).type.has_rank(1)) return std::nullopt;
  const Node* column = along(found->input(0), Op::gather, 1);
  const Node* table =
      column != nullptr ? along(column->input(0), Op::scatter_elements, 1) : nullptr;
  if (table == nullptr || !table->input(0).type.has_rank(2) || !is_splat(table->input(0), 0) ||
      !visits_each(loop, column->input(1), table->input(1), table->input(0).type.size(1))) {
    return std::nullopt;
  }
  ExpertRows rows(body, *found, column->input(1));
  if (!rows.stay_apart(sum->input(2))) return std::nullopt;
  rows.sources.insert(rows.sources.end(), {&loop.input(2), &table->input(1), &table->input(2)});
  return rows.sources;
}

}  // namespace pith
