#include "converter/state/flow.h"

#include <algorithm>

namespace pith {
namespace {

using ValueSet = std::set<const Value*>;

/// Returns all that can be reached from `start`. `step` adds a value's neighbours to a list.
ValueSet closure(Value& start, void (*step)(const Value&, Values&)) {
  ValueSet reached;
  for (Values pending = {start}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value != nullptr && reached.insert(value).second) step(*value, pending);
  }
  return reached;
}

/// Whether the node's result holds elements of this operand.
bool moves(const Node& node, size_t operand) {
  if (node.op() == Op::concat) return true;
  if (node.op() == Op::extend_cache) return operand < 2;
  if (node.op() == Op::select) return operand > 0;
  return operand == 0 && (node.has(trait::moves) || node.op() == Op::cast);
}

void add_branch_results(const Value& result, Values& list) {
  for (const Region* branch : result.producer()->regions()) {
    if (!branch->fails()) list.push_back(branch->results()[result.index()]);
  }
}

void add_copies(const Value& value, Values& list) {
  for (const auto [user, operand] : value.uses()) {
    const Node* owner = user->op() == Op::yield ? user->parent()->owner() : nullptr;
    if (owner != nullptr && owner->op() == Op::if_) list.push_back(&owner->output(operand));
    if (moves(*user, operand)) list.push_back(&user->output());
  }
}

void add_sources(const Value& value, Values& list) {
  const Node* node = value.producer();
  if (node == nullptr) return;
  if (node->op() == Op::if_) return add_branch_results(value, list);
  for (size_t operand = 0; operand < node->inputs().size(); ++operand) {
    if (moves(*node, operand)) list.push_back(node->optional_input(operand));
  }
}

void add_ingredients(const Value& value, Values& list) {
  const Node* node = value.producer();
  if (node == nullptr || node->has(trait::shape_only)) return;
  if (node->op() == Op::if_) return add_branch_results(value, list);
  list.insert(list.end(), node->inputs().begin(), node->inputs().end());
  for (const Region* body : node->regions()) {
    list.insert(list.end(), body->results().begin(), body->results().end());
  }
}

bool is_counter(Value& output, const Value& input) {
  const Node* sum = forms_of(output).front()->producer(Op::add);
  const bool is_small =
      input.type.count() == 1 || (input.type.rank() == 1 && is_integer(input.element()));
  if (sum == nullptr || !is_small || std::ranges::count(sum->inputs(), &input) != 1) return false;
  const ValueSet behind = closure(sum->input(&sum->input(0) == &input ? 1 : 0), add_ingredients);
  return std::ranges::none_of(input.region()->arguments(),
                              [&](const Value* any) { return behind.contains(any); });
}

/// Returns the tie that one use of an input's copy makes with an output that has these sources.
Tie tie_through(Use use, const ValueSet& sources) {
  constexpr size_t first_cell_state = 4;
  constexpr size_t first_loop_state = 2;
  const auto [node, operand] = use;
  const auto is_source = [&](size_t result) { return sources.contains(&use.user->output(result)); };
  if ((node->op() == Op::lstm || node->op() == Op::gru) && operand >= first_cell_state) {
    return is_source(1 + operand - first_cell_state) ? Tie::cell : Tie::none;
  }
  if (node->op() == Op::loop && operand >= first_loop_state) {
    return is_source(operand - first_loop_state) ? Tie::loop : Tie::none;
  }
  if (node->op() == Op::extend_cache) return is_source(0) ? Tie::queue : Tie::none;
  if (node->op() != Op::concat) return Tie::none;
  if (is_source(0)) return Tie::queue;
  for (const Value* part : node->inputs()) {
    if (part != &node->input(operand) && sources.contains(part)) return Tie::delay;
  }
  return Tie::none;
}

}  // namespace

Values forms_of(Value& value) {
  Values forms;
  for (Values pending = {value}; !pending.empty();) {
    Value& next = *pending.back();
    pending.pop_back();
    const size_t before = pending.size();
    if (const Node* copy = next.producer(Op::identity)) pending.push_back(&copy->input(0));
    if (next.producer(Op::if_) != nullptr) add_branch_results(next, pending);
    if (pending.size() == before) forms.push_back(&next);
  }
  return forms;
}

bool has_empty_form(Value& value) {
  return std::ranges::any_of(forms_of(value),
                             [](auto* form) { return form->type.is_surely_empty(); });
}

Tie PortFlow::tie(size_t output, size_t input) {
  Value& result = *body_.results()[output];
  Value& argument = body_.argument(input);
  if (!copies_.contains(input)) copies_[input] = closure(argument, add_copies);
  if (!sources_.contains(output)) sources_[output] = closure(result, add_sources);
  Tie surest = is_counter(result, argument) ? Tie::counter : Tie::none;
  for (const Value* copy : copies_[input]) {
    for (const Use use : copy->uses())
      surest = std::max(surest, tie_through(use, sources_[output]));
  }
  // A delay that also depends on its input is a skip connection.
  return surest == Tie::delay && depends(output, input) ? Tie::none : surest;
}

bool PortFlow::depends(size_t output, size_t input) const {
  return closure(*body_.results()[output], add_ingredients).contains(&body_.argument(input));
}

}  // namespace pith
