// The heads of detectors: regions, their suppression, and how exporters put them back in order.
#include <algorithm>

#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

constexpr int64_t all_rows = INT64_MAX;

/// Returns where a slice ends along axis 0, if it only takes rows from the front up to there.
/// Returns nothing if it leaves that axis alone.
std::optional<int64_t> end_of_rows(const Node& slice) {
  if (!has_constant_operands(slice, 1)) return all_rows;
  const std::vector<int64_t> starts = *constant_integers(&slice.input(1));
  const auto axes = constant_axes(slice.optional_input(3), slice.input(0).type.rank())
                        .value_or(consecutive(0, std::ssize(starts)));
  const auto index = std::ranges::find(axes, 0) - axes.begin();
  if (index == std::ssize(axes)) return std::nullopt;
  const int64_t end = slice.input(2).constant()->integer(index);
  const auto steps = constant_integers(slice.optional_input(4));
  return starts[index] >= 0 && end >= 0 && (!steps || (*steps)[index] > 0) ? end : all_rows;
}

/// Whether each row of the result comes from the same row of the first operand.
bool keeps_rows(const Node& node) {
  if (node.outputs().size() != 1 || !is_ranked(node) || node.output().type.rank() == 0)
    return false;
  const bool same_count = node.output().type.size(0) == node.input(0).type.size(0);
  switch (node.op()) {
    case Op::gather: return axis_of(node) != 0;
    case Op::slice: return !end_of_rows(node);
    case Op::cast: return true;
    case Op::squeeze: return same_count && node.optional_input(1) != nullptr;
    case Op::reshape:
      return same_count && constant_integers(&node.input(1)) == std::vector<int64_t>{-1};
    default: return false;
  }
}

/// Returns how many rows from the front are all that the graph reads of a value.
int64_t rows_read(const Value& value) {
  int64_t most = 0;
  for (const auto [user, operand] : value.uses()) {
    const Node* owner = user->parent()->owner();
    if (user->op() == Op::yield && owner != nullptr && owner->op() == Op::if_) {
      most = std::max(most, rows_read(owner->output(operand)));
    } else if (operand == 0 && keeps_rows(*user)) {
      most = std::max(most, rows_read(user->output()));
    } else if (operand == 0 && user->op() == Op::slice && is_ranked(*user)) {
      most = std::max(most, *end_of_rows(*user));
    } else {
      return all_rows;
    }
  }
  return most;
}

// slice(non_max_suppression(boxes, scores, limit), 0, k) -> the same with a limit of k
bool limit_suppression(Node& suppression, Rewriter& rewriter) {
  const auto limit = constant_integers(suppression.optional_input(2));
  const int64_t rows = rows_read(suppression.output());
  if (!limit || limit->size() != 1 || limit->front() <= rows) return false;
  suppression.set_input(2, &rewriter.integer(rows));
  return true;
}

// scatter_elements(x, expand(i), u), with one index for each row of u -> scatter_nd(x, i, u)
Results scatter_whole_rows(const Match& match) {
  const Node* expand = match.node.input(1).producer(Op::expand);
  if (expand == nullptr || axis_of(match.node) != 0 || match.rank() == 1) return {};
  const Formula rows = match[1].with(expand->input(0));
  if (!rows.type().has_rank(match.rank())) return {};
  for (int64_t axis = 1; axis < match.rank(); ++axis) {
    const Size size = match.x().size(axis);
    if (rows.type().size(axis) != 1 || match[1].type().size(axis) != size) return {};
  }
  const Formula indices = rows.reshape({rows.size(0), 1}).expand({match[2].size(0), 1});
  return {match[0].apply(Op::scatter_nd, {indices.cast(ElementType::i64), match[2]},
                         {{"combine", match.attributes.choice<Combine>("combine")}})};
}

}  // namespace

std::vector<Rule> detection_rules() {
  return {
      rule("expand-roi-align", "roi_align(x, regions) -> blends of gathered pixels, in pieces",
           {Op::roi_align}, expand_roi_align),
      rule("limit-suppression", "slice(non_max_suppression, 0, k) -> the same with a limit of k",
           {Op::non_max_suppression}, limit_suppression),
      rule("expand-suppression", "non_max_suppression -> one for each class, of sorted candidates",
           {Op::non_max_suppression}, expand_suppression),
      rule("scatter-whole-rows", "scatter_elements(x, expand(i), u) -> scatter_nd(x, i, u)",
           {Op::scatter_elements}, scatter_whole_rows),
  };
}

}  // namespace pith::litert
