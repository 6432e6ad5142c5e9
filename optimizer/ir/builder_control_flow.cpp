// The part of the builder that makes branches and loops.
#include <algorithm>
#include <utility>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"
#include "optimizer/ir/size_substitution.h"

namespace pith {
namespace {

/// Makes `type`, which a loop's state has in the body, also cover `next`. A size that is not the
/// `initial` one is the body's own symbol, and covers any. Returns whether it had to change.
bool widen(Type& type, const Type& initial, const Type& next, SizeAlgebra& sizes) {
  Type joined = join(type, next, sizes);
  for (size_t axis = 0; joined.ranked() && type.ranked() && axis < type.rank(); ++axis) {
    const Size size = (*type.shape)[axis];
    const bool is_own = type.is_tensor() ? size != (*initial.shape)[axis] : !size.is_constant();
    if (is_own) (*joined.shape)[axis] = size;
  }
  return std::exchange(type, joined) != joined;
}

/// The types that a loop's state has in its body, which widen until they cover every iteration.
struct StateTypes {
  StateTypes(const Values& initial, Builder::LoopMemory* memory, SizeAlgebra& sizes)
      : initial(initial), memory(memory), sizes(sizes) {
    for (const Value* value : initial) {
      all.push_back(value->type);
      if (memory == nullptr || memory->widened.size() != initial.size()) continue;
      const Type& earlier = memory->widened[all.size() - 1];
      if (earlier.element == value->element() && earlier.container == value->type.container) {
        widen(all.back(), value->type, earlier, sizes);
      }
    }
  }

  /// Returns whether they had to change.
  bool widen_to(const Values& next) {
    bool widened = false;
    for (size_t index = 0; index < all.size(); ++index) {
      widened |= widen(all[index], initial[index]->type, next.at(index)->type, sizes);
    }
    if (widened && memory != nullptr) memory->widened = all;
    return widened;
  }

  const Values& initial;
  Builder::LoopMemory* memory;
  SizeAlgebra& sizes;
  std::vector<Type> all;
};

/// Whether working a size out might divide by zero.
bool may_be_undefined(Size size) {
  const std::optional<SizeOperation> last = last_operation(size);
  if (!last) return false;
  if (last->step == SizeStep::floor_div && !equal(last->operands[1], 0).fails()) return true;
  return std::ranges::any_of(last->operands, may_be_undefined);
}

/// Returns the type that a value of a loop's body has in the first iteration, where the state has
/// its `initial` sizes in place of the body's own symbols.
Type at_first(Type type, const Region& body, std::span<Value* const> initial) {
  if (!type.ranked()) return type;
  const auto initial_size = [&](Size symbol) {
    const std::optional<SizeSource> own = find_axis(body.arguments(), symbol);
    if (!own || own->value->index() > initial.size()) return symbol;
    return initial[own->value->index() - 1]->type.size(static_cast<int64_t>(own->axis));
  };
  for (Size& size : *type.shape) {
    if (!may_be_undefined(size)) size = substitute(size, initial_size);
  }
  return type;
}

}  // namespace

void check_scalar(const Value& value, ElementType element, std::string_view role) {
  const Type& type = value.type;
  if (!type.is_tensor() || type.element != element ||
      (type.ranked() && equal(type.count(), 1).fails())) {
    throw TypeError("{} must be one {}, not {}", role, name_of(element), to_string(type));
  }
}

void Builder::yield(const Values& results) { insert(module().make_node(Op::yield, results)); }

void Builder::fail(std::string message) {
  region_->clear();
  insert(module().make_node(Op::fail, {}, {{"message", std::move(message)}}));
}

Values Builder::emit_if(Value& condition, Region& then_branch, Region& else_branch) {
  Node& node = module().make_node(Op::if_, {condition});
  node.add_region(then_branch);
  node.add_region(else_branch);
  try {
    check_scalar(condition, ElementType::boolean, "a branch's condition");
    if (!then_branch.fails() && !else_branch.fails() &&
        then_branch.results().size() != else_branch.results().size()) {
      throw Error(ErrorKind::invalid, "one branch has {} results and the other {}",
                  then_branch.results().size(), else_branch.results().size());
    }
  } catch (const Error&) {
    node.erase();
    throw;
  }
  return insert(node).outputs();
}

/// Returns what a loop that never runs has stacked: no rows, of the row's shape as far as known.
/// The inputs need not suit the body then, so a row's size may be negative or undefined.
Value& Builder::no_rows(const Type& row, const Values& sources) {
  Values shape{integers({0})};
  for (const Size size : row.shape.value_or(std::vector<Size>())) {
    const Size sure = may_be_undefined(size) ? 0 : max(size, 0);
    Value* known = sizes(std::span(&sure, 1), sources);
    shape.push_back(known != nullptr ? known : &integers({0}));
  }
  return emit(Op::expand, {scalar(row.element, 0), concat(shape, 0)});
}

/// Rows are one more piece of state, which each iteration appends to.
void Builder::stack_rows(Builder& body, Iteration& iteration, Values& operands) {
  if (iteration.rows.empty()) return;
  Values sources = captures(body.region());
  for (Value* operand : operands) {
    if (operand != nullptr) sources.push_back(operand);
  }
  const std::vector state(operands.begin() + 2, operands.end());
  for (Value* row : iteration.rows) {
    if (!body.region().contains(row->region())) sources.push_back(row);
    Value& initial = no_rows(at_first(row->type, body.region(), state), sources);
    operands.push_back(&initial);
    Type stacked = row->type;
    if (stacked.ranked())
      stacked.shape->insert(stacked.shape->begin(), module().sizes().dimension());
    Value& rows = body.region().add_argument(join(initial.type, stacked, module().sizes()));
    if (!body.region().fails()) iteration.state.push_back(&body.emit(Op::append, {rows, row}));
  }
}

Values Builder::emit_loop(Value* trip_limit, Value& keep_going, const Values& state, LoopBody body,
                          LoopMemory* memory) {
  if (trip_limit != nullptr) check_scalar(*trip_limit, ElementType::i64, "a loop's trip limit");
  check_scalar(keep_going, ElementType::boolean, "a loop's condition");
  StateTypes types(state, memory, module().sizes());
  while (true) {
    Builder inner = nested();
    Region& region = inner.region();
    try {
      Value& number = region.add_argument(Type::tensor(ElementType::i64, {}));
      Values arguments;
      for (const Type& type : types.all) arguments.push_back(&region.add_argument(type));
      Iteration iteration = body(inner, number, arguments);

      if (!region.fails() && types.widen_to(iteration.state)) {
        region.clear();
        continue;
      }

      Values operands{trip_limit, keep_going};
      operands.insert(operands.end(), state.begin(), state.end());
      stack_rows(inner, iteration, operands);
      if (!region.fails()) {
        check_scalar(*iteration.keep_going, ElementType::boolean, "a loop's condition");
        iteration.state.insert(iteration.state.begin(), iteration.keep_going);
        inner.yield(iteration.state);
      }
      Node& loop = module().make_node(Op::loop, operands);
      loop.add_region(region);
      return insert(loop).outputs();
    } catch (...) {
      region.clear();
      throw;
    }
  }
}

Region& Builder::closed(const Values& operands, ClosedRegion fill) const {
  Builder inner = nested();
  for (const Value* operand : operands) {
    inner.region().add_argument(operand->type).contents = contents_of(*operand);
  }
  fill(inner, inner.region().arguments());
  return inner.region();
}

Values Builder::emit_while(const Values& operands, size_t carried, ClosedRegion condition,
                           ClosedRegion body, LoopMemory& memory) {
  const Values state = std::span(operands).first(carried);
  StateTypes types(state, &memory, module().sizes());
  const auto build = [&](ClosedRegion fill) {
    return &closed(operands, [&](Builder& inner, const Values& arguments) {
      for (size_t index = 0; index < carried; ++index) {
        arguments[index]->type = types.all[index];
        arguments[index]->contents.reset();
      }
      fill(inner, arguments);
    });
  };
  Region* region = build(body);
  for (; !region->fails() && types.widen_to(region->results()); region = build(body)) {
    region->clear();
  }
  Node& node = module().make_node(Op::while_, operands);
  node.add_region(*build(condition));
  node.add_region(*region);
  insert(node);
  for (const Type& type : types.all) node.add_output(type);
  return node.outputs();
}

}  // namespace pith
