#include "optimizer/passes/grow_in_place.h"

#include <algorithm>

#include "optimizer/ir/queries.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

/// Returns the axis along which `result` extends `state`, on some way through any branches.
std::optional<size_t> growth_axis(const Value& result, const Value& state) {
  if (const Node* concat = result.producer(Op::concat); concat && &concat->input(0) == &state) {
    if (concat->inputs().size() == 1) return std::nullopt;
    return axis_of(*concat);
  }
  const Node* choice = result.producer(Op::if_);
  if (choice == nullptr) return std::nullopt;
  for (const Region* branch : choice->regions()) {
    if (branch->fails()) continue;
    if (const auto axis = growth_axis(*branch->results()[result.index()], state)) return axis;
  }
  return std::nullopt;
}

void replace(Node& node, Value& replacement) {
  if (replacement.constant() == nullptr) replacement.name = node.output().name;
  node.output().replace_uses_with(replacement);
  node.erase();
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
    for (Value* view : views_) bypass(*view);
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

  Value& append_instead_of(Node& concat) {
    Builder builder(concat);
    Value& added = builder.concat(concat.inputs().subspan(1), static_cast<int64_t>(axis_));
    Value& rows = builder.transpose(added, to_stored_);
    Value& grown = builder.emit(Op::append, {state_, rows}, {{"several", true}});
    replace(concat, view_of(grown, builder));
    return grown;
  }

  /// Lets those readers of a view that can read the stored value do so.
  void bypass(Value& view) {
    Value& stored = view.producer()->input(0);
    // Each success takes uses off the list, which reorders it.
    for (size_t next = 0; next < view.uses().size();) {
      const Use use = view.uses()[next];
      const bool done =
          use.user->op() == Op::attention ? attend_to(stored, use) : measure(stored, use);
      next = done ? 0 : next + 1;
    }
    if (view.uses().empty()) view.producer()->erase();
  }

  bool attend_to(Value& stored, Use use) const {
    Node& attention = *use.user;
    if (use.operand != 1 && use.operand != 2) return false;
    const std::string_view by_token = use.operand == 1 ? "k_by_token" : "v_by_token";
    Attributes attributes = attention.attributes();
    if (axis_ != (attributes.flag(by_token) ? 1 : 2)) return false;
    attributes.set({by_token, false});
    attributes.set({use.operand == 1 ? "k_cached" : "v_cached", true});
    Values operands = attention.inputs();
    operands[use.operand] = &stored;
    replace(attention, Builder(attention).emit(Op::attention, operands, attributes));
    return true;
  }

  static bool measure(Value& stored, Use use) {
    Node& reader = *use.user;
    if (!reader.has(trait::shape_only) || !reader.output().contents) return false;
    Values sources = reader.inputs();
    std::ranges::replace(sources, &reader.input(use.operand), &stored);
    Builder builder(reader);
    Value* sizes = builder.sizes(*reader.output().contents, sources);
    if (sizes == nullptr) return false;
    replace(reader, reader.output().type.has_rank(0) ? builder.reshape(*sizes, {}) : *sizes);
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
  if (body.fails()) return;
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
