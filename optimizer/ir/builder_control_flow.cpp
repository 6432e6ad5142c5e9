// The part of the builder that makes branches and loops.
#include <algorithm>
#include <utility>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

void check_scalar(const Value& value, ElementType element, const char* what) {
  const Type& type = value.type;
  if (!type.is_tensor() || type.element != element ||
      (type.ranked() && equal(type.count(), 1).fails())) {
    throw TypeError("{} must be one {}, not {}", what, name_of(element), to_string(type));
  }
}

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

/// Whether working a size out might divide by zero.
bool may_be_undefined(Size size) {
  const std::optional<SizeOperation> last = last_operation(size);
  if (!last) return false;
  if (last->step == SizeStep::floor_div && !equal(last->operands[1], 0).fails()) return true;
  return std::ranges::any_of(last->operands, may_be_undefined);
}

}  // namespace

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

/// What a loop that never runs has stacked: no rows, of the row's shape as far as that is known.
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
  for (Value* row : iteration.rows) {
    if (!body.region().contains(row->region())) sources.push_back(row);
    Value& initial = no_rows(row->type, sources);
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
  std::vector<Type> types;
  for (const Value* initial : state) {
    types.push_back(initial->type);
    if (memory == nullptr || memory->widened.size() != state.size()) continue;
    const Type& earlier = memory->widened[types.size() - 1];
    if (earlier.element == initial->element() && earlier.container == initial->type.container) {
      widen(types.back(), initial->type, earlier, module().sizes());
    }
  }

  while (true) {
    Builder inner = nested();
    Region& region = inner.region();
    try {
      Value& number = region.add_argument(Type::tensor(ElementType::i64, {}));
      Values arguments;
      for (const Type& type : types) arguments.push_back(&region.add_argument(type));
      Iteration iteration = body(inner, number, arguments);

      bool widened = false;
      for (size_t index = 0; !region.fails() && index < state.size(); ++index) {
        widened |= widen(types[index], state[index]->type, iteration.state.at(index)->type,
                         module().sizes());
      }
      if (widened) {
        if (memory != nullptr) memory->widened = types;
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

}  // namespace pith
