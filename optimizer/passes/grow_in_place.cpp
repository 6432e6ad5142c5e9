#include "optimizer/passes/grow_in_place.h"

#include <algorithm>

#include "optimizer/ir/queries.h"
#include "optimizer/passes/cache_uses.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

/// Returns the axis along which `result` extends `state`, on some way through any branches.
std::optional<size_t> growth_axis(const Value& result, const Value& state) {
  if (const Node* concat = result.producer(Op::concat); concat && &concat->input(0) == &state) {
    if (concat->inputs().size() == 1) return std::nullopt;
    return axis_of(*concat);
  }
  if (const Node* node = result.producer(Op::extend_cache); node && &node->input(0) == &state) {
    if (state.type.size(axis_of(*node)).is_constant()) return std::nullopt;
    return axis_of(*node);
  }
  const Node* choice = result.producer(Op::if_);
  if (choice == nullptr) return std::nullopt;
  for (const Region* branch : choice->regions()) {
    if (branch->fails()) continue;
    if (const auto axis = growth_axis(*branch->results()[result.index()], state)) return axis;
  }
  return std::nullopt;
}

/// Returns whether a value is one of the states, or that with further entries.
bool is_cache(const Value& value) {
  const Node* node = value.producer();
  if (node != nullptr) {
    const bool extends = node->op() == Op::concat || node->op() == Op::extend_cache;
    return extends && node->input(0).producer() == nullptr && is_cache(node->input(0));
  }
  const Region* region = value.region();
  return region != nullptr && region->owner() == nullptr &&
         std::ranges::count(region->module().states, value.index(), &Module::State::input) > 0;
}

/// Looks through the casts that attention does not need: those from half floats, and any if it
/// computes on half floats itself.
Value& before_casts(Value& entries, const Node& attention) {
  using enum ElementType;
  const Node* cast = entries.producer(Op::cast);
  if (cast == nullptr) return entries;
  const ElementType from = cast->input(0).element();
  const bool is_needless = from == f16 || (from == f32 && attention.output().element() == f16);
  const bool keeps_floats = entries.element() == f32 || entries.element() == f16;
  return is_needless && keeps_floats ? before_casts(cast->input(0), attention) : entries;
}

/// Returns what a pad puts one last entry of zeros after, as is done for a sink.
Value* before_sink(const Value& entries, bool by_token) {
  const Node* pad = entries.producer(Op::pad);
  if (pad == nullptr || pad->attributes().choice<PadMode>("mode") != PadMode::constant) return {};
  const Value* filler = pad->optional_input(2);
  const bool is_sink = (filler == nullptr || is_splat(*filler, 0)) &&
                       constant_integers(&pad->input(1)) == std::vector<int64_t>{0, 1} &&
                       constant_axes(pad->optional_input(3), 4) == consecutive(by_token ? 1 : 2, 1);
  return is_sink ? &pad->input(0) : nullptr;
}

void erase_unread_copies(Value& value) {
  Node* copy = value.producer();
  if (copy == nullptr || copy->erased() || !is_dead(*copy)) return;
  Value& source = copy->input(0);
  copy->erase();
  erase_unread_copies(source);
}

/// attention(q, cast(pad(k)), cast(pad(v))) -> attention(q, k, v) {sink}
void skip_copies_of_caches(Node& attention) {
  const Values old = attention.inputs();
  Values operands = old;
  Attributes attributes = attention.attributes();
  Value* keys = before_sink(before_casts(*old[1], attention), attributes.flag("k_by_token"));
  Value* values = before_sink(before_casts(*old[2], attention), attributes.flag("v_by_token"));
  if (keys != nullptr && values != nullptr) {
    operands[1] = keys;
    operands[2] = values;
    attributes.set({"sink", true});
  }
  for (const size_t operand : {1, 2}) {
    Value& entries = before_casts(*operands[operand], attention);
    if (is_cache(entries)) operands[operand] = &entries;
  }
  if (operands == old) return;
  replace_node(attention, Builder(attention).emit(Op::attention, operands, attributes));
  for (const size_t operand : {1, 2}) erase_unread_copies(*old[operand]);
}

/// One state's change of layout. A view is a stored value, transposed back for its old readers.
class Growth {
 public:
  Growth(Value& state, size_t axis) : state_(state), axis_(axis) {
    to_stored_ = moving_axis(state.type.rank(), axis, 0);
  }

  void apply(Node& yield, size_t output) {
    old_state_ = &restate(state_, *state_.region()->first());
    store_operand(yield, output);
    for (Value* view : views_) {
      Value& stored = view->producer()->input(0);
      bypass(*view, [&](Use use) {
        return is_attended(use) ? attend_to(stored, use) : reread_sizes(use, stored);
      });
    }
  }

 private:
  Value& view_of(Value& stored, Builder builder) {
    Value& view = builder.transpose(stored, inverse(to_stored_));
    if (&view != &stored) views_.push_back(&view);
    return view;
  }

  /// Declares that a value is in the stored layout now, and returns what its readers get instead.
  Value& restate(Value& value, Node& next) {
    const std::vector uses(value.uses().begin(), value.uses().end());
    if (value.type.ranked()) value.type.shape = permuted(*value.type.shape, to_stored_);
    value.contents.reset();
    Value& view = view_of(value, Builder(next));
    for (const auto [user, operand] : uses) user->set_input(operand, &view);
    return view;
  }

  void store_operand(Node& yield, size_t index) {
    Value& result = yield.input(index);
    if (growth_axis(result, *old_state_) != axis_) {
      yield.set_input(index, &Builder(yield).transpose(result, to_stored_));
    } else if (Node* choice = result.producer(Op::if_)) {
      for (const Region* branch : choice->regions()) {
        if (!branch->fails()) store_operand(*branch->last(), result.index());
      }
      restate(result, *choice->next());
      yield.set_input(index, &result);
    } else {
      yield.set_input(index, &append_instead_of(*result.producer()));
    }
  }

  Value& append_instead_of(Node& node) {
    Builder builder(node);
    Value& grown = node.op() == Op::concat ? appended(node, builder) : extended(node, builder);
    replace_node(node, view_of(grown, builder));
    return grown;
  }

  Value& appended(const Node& concat, Builder& builder) const {
    Value& added = builder.concat(concat.inputs().subspan(1), static_cast<int64_t>(axis_));
    Value& rows = builder.transpose(added, to_stored_);
    return builder.emit(Op::append, {state_, rows}, {{"several", true}});
  }

  Value& extended(const Node& extension, Builder& builder) const {
    Values operands = extension.inputs();
    operands[0] = &state_;
    operands[1] = &builder.transpose(*operands[1], to_stored_);
    return builder.emit(Op::extend_cache, operands, extension.attributes().with({{"axis", 0}}));
  }

  bool attend_to(Value& stored, Use use) const {
    Node& attention = *use.user;
    const std::string_view by_token = use.operand == 1 ? "k_by_token" : "v_by_token";
    Attributes attributes = attention.attributes();
    if (axis_ != (attributes.flag(by_token) ? 1 : 2)) return false;
    attributes.set({by_token, false});
    attributes.set({use.operand == 1 ? "k_cached" : "v_cached", true});
    Values operands = attention.inputs();
    operands[use.operand] = &stored;
    replace_node(attention, Builder(attention).emit(Op::attention, operands, attributes));
    return true;
  }

  Value& state_;
  size_t axis_;
  Permutation to_stored_;
  /// What the graph read as the state before.
  Value* old_state_ = nullptr;
  Values views_;
};

}  // namespace

void grow_states_in_place(Module& module) {
  const Region& body = module.body();
  if (body.fails() || module.states.empty()) return;
  std::vector<Node*> attentions;
  walk(body, [&](Node& node) {
    if (node.op() == Op::attention) attentions.push_back(&node);
  });
  for (Node* attention : attentions) skip_copies_of_caches(*attention);
  for (Module::State& state : module.states) {
    Value& input = body.argument(state.input);
    const auto axis = growth_axis(*body.results()[state.output], input);
    if (!axis) continue;
    if (!state.initial_shape.empty() && !input.type.size(*axis).is_constant()) {
      Size& first_length = state.initial_shape[*axis];
      // Zeros that it must start with, as a convolution's context, are no entries to cut back.
      if (first_length.constant() > 0 && !module.inputs[state.input].default_value) continue;
      first_length = 0;
    }
    state.growing_axis = axis;
    Growth(input, *axis).apply(*body.last(), state.output);
  }
}

}  // namespace pith
