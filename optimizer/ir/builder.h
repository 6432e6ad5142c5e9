// Adds nodes to a region, inferring their types and folding them as it goes.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "optimizer/errors/error.h"
#include "optimizer/ir/graph.h"

namespace pith {

/// An axis of a value, from which a symbolic size can be read at run time.
struct SizeSource {
  Value* value;
  size_t axis;
};

/// Returns the first axis among these values that has this size.
std::optional<SizeSource> find_axis(std::span<Value* const> values, Size size);

/// Throws a `TypeError` unless the value may be one element of this type. `role` names it.
void check_scalar(const Value& value, ElementType element, std::string_view role);

/// Where an operator would surely fail on its operands, these throw a `TypeError` and add nothing.
class Builder {
 public:
  /// Adds at the end of a region.
  explicit Builder(Region& region) : region_(&region) {}
  /// Adds before a node, under its origins.
  explicit Builder(Node& next) : origins(next.origins), region_(next.parent()), next_(&next) {}

  Module& module() const { return region_->module(); }
  Region& region() const { return *region_; }
  /// Returns a builder for a new region that is to belong to a node added here.
  Builder nested() const;

  /// Emits any operator that has a kernel. The results may be constants, with no node behind them.
  Values emit_all(Op op, const Values& operands, Attributes attributes = {});
  Value& emit(Op op, const Values& operands, Attributes attributes = {});
  Values emit_custom(const Values& operands, Attributes attributes, std::span<const Type> results);

  // Constants.

  Value& constant(const Constant& constant) const { return module().constant(constant); }
  /// Returns a constant of rank 0. For an integer type the number must be whole.
  Value& scalar(ElementType element, double number) const;
  /// Returns an i64 of rank 0.
  Value& integer(int64_t number) const;
  /// Returns an i64 vector.
  Value& integers(const std::vector<int64_t>& numbers) const;

  // Shorthands, which add nothing where there is nothing to do.

  Value& cast(Value& x, ElementType to);
  /// Takes every size as it is written, except for one -1.
  Value& reshape(Value& x, const std::vector<int64_t>& shape);
  Value& transpose(Value& x, const std::vector<int64_t>& permutation);
  Value& squeeze(Value& x, const std::vector<int64_t>& axes);
  Value& unsqueeze(Value& x, const std::vector<int64_t>& axes);
  Value& slice(Value& x, int64_t axis, int64_t start, int64_t end = INT64_MAX, int64_t step = 1);
  Value& concat(const Values& parts, int64_t axis);
  /// Returns the sizes of `x` from `start` up to `end`, as an i64 vector.
  Value& shape_of(Value& x, int64_t start = 0, int64_t end = INT64_MAX);

  /// Works these sizes out, as an i64 vector (or scalar), from the axes that `find` offers.
  /// Returns null if those do not suffice.
  Value* sizes(std::span<const Size> sizes, FunctionRef<std::optional<SizeSource>(Size)> find,
               bool scalar = false);
  /// Works them out from the axes of `sources` and of the model's inputs.
  Value* sizes(std::span<const Size> sizes, const Values& sources);

  // Control flow. A region comes from `nested`, and is ended by one of the first two.

  void yield(const Values& results);
  /// Replaces all that the region holds.
  void fail(std::string message);
  /// At most one of the branches may fail.
  Values emit_if(Value& condition, Region& then_branch, Region& else_branch);

  struct Iteration {
    Value* keep_going = nullptr;
    Values state;
    /// Stacked over the iterations, these become further results of the loop, after the state.
    Values rows = {};
  };
  /// Fills a body, given the iteration's number and its state. If it ends the region in `fail`, it
  /// returns only rows, of which only the types matter.
  using LoopBody = FunctionRef<Iteration(Builder& body, Value& iteration, const Values& state)>;
  /// Which sizes of a loop's state were seen to change. Whoever builds one loop many times, as an
  /// enclosing loop makes the importer do, keeps this so that the work does not multiply by depth.
  struct LoopMemory {
    std::vector<Type> widened;
  };

  /// Runs while the iteration's number is below `trip_limit`, if given, and `keep_going` is true.
  /// `body` is called anew, on wider types, until the state's shapes cover every iteration.
  Values emit_loop(Value* trip_limit, Value& keep_going, const Values& state, LoopBody body,
                   LoopMemory* memory = nullptr);

  /// Fills a closed region, given its arguments.
  using ClosedRegion = FunctionRef<void(Builder& inner, const Values& arguments)>;
  /// Builds a region that takes values like these as its arguments.
  Region& closed(const Values& operands, ClosedRegion fill) const;
  /// Emits a closed loop, whose first `carried` operands are its state. Like a `loop`'s body,
  /// `body` may be called several times.
  Values emit_while(const Values& operands, size_t carried, ClosedRegion condition,
                    ClosedRegion body, LoopMemory& memory);

  /// Adds a node as it stands, whose regions are whole, and gives it its results.
  Node& insert(Node& node);

  /// Every new node is given these.
  std::vector<std::string_view> origins;
  bool folding = true;

 private:
  Value& no_rows(const Type& row, const Values& sources);
  void stack_rows(Builder& body, Iteration& iteration, Values& operands);

  Region* region_;
  Node* next_ = nullptr;
};

}  // namespace pith
