#include "tools/verify/inputs/input_roles.h"

#include <algorithm>
#include <unordered_set>

#include "optimizer/ir/queries.h"

namespace pith::verify {
namespace {

/// Returns the integer that fills a value, if it is small enough for arithmetic on it to be safe.
std::optional<int64_t> integer_splat(const Value& value) {
  const std::optional<Constant> splat = splat_of(value);
  if (!splat || !is_integer(splat->element())) return std::nullopt;
  const int64_t number = splat->integer(0);
  return number > INT32_MIN && number < INT32_MAX ? std::optional(number) : std::nullopt;
}

/// Follows an input through the operators that hand its integers on.
class RoleFinder {
 public:
  InputRole find(const Value& input) {
    reach(input, 0);
    while (!open_.empty()) {
      const auto [value, offset] = open_.back();
      open_.pop_back();
      for (const Use& use : value->uses()) visit(*use.user, use.operand, offset);
    }
    return role_;
  }

 private:
  void reach(const Value& value, int64_t offset) {
    if (seen_.insert(&value).second) open_.emplace_back(&value, offset);
  }

  void index_into(const Type& data, int64_t axis, int64_t offset) {
    role_.bounds.push_back(data.ranked() && data.rank() > 0 ? data.size(axis) - offset : 1);
  }

  void compare(const Node& node, const Value& other, int64_t offset) {
    if (const auto number = integer_splat(other)) {
      role_.boundary_values.insert(*number - offset);
      if (node.op() != Op::equal)
        role_.boundary_values.insert({*number - offset - 1, *number - offset + 1});
    } else if (node.op() != Op::equal && other.type.ranked() && other.type.count() != 1) {
      role_.is_length = true;
    }
  }

  void visit(const Node& node, size_t operand, int64_t offset) {
    switch (node.op()) {
      case Op::gather:
      case Op::gather_elements:
      case Op::scatter_elements:
        if (operand != 1) break;
        return index_into(node.input(0).type, node.attributes().integer("axis"), offset);
      case Op::gather_nd:
      case Op::scatter_nd:
      case Op::roi_align:
        if (operand == 0) break;
        return index_into(node.input(0).type, 0, offset);
      case Op::sequence_at: return index_into({}, 0, offset);
      case Op::equal:
      case Op::less:
      case Op::less_equal: return compare(node, node.input(1 - operand), offset);
      case Op::add:
        return reach(node.output(), offset + integer_splat(node.input(1 - operand)).value_or(0));
      case Op::cast:
        if (is_integer(node.output().element())) return reach(node.output(), offset);
        role_.is_weight = true;
        return;
      case Op::loop:
        if (operand >= 2) reach(node.region().argument(operand - 1), offset);
        return;
      case Op::yield:
        if (const Node* owner = node.parent()->owner();
            owner != nullptr && owner->op() == Op::if_) {
          reach(owner->output(operand), offset);
        }
        return;
      default: break;
    }
    const bool is_data = !info(node.op()).size_operands.contains(operand);
    if (node.has(trait::moves) && is_data) reach(node.output(), offset);
  }

  InputRole role_;
  std::unordered_set<const Value*> seen_;
  /// The values still to visit, each with what has been added to the input on the way.
  std::vector<std::pair<const Value*, int64_t>> open_;
};

}  // namespace

InputRole role_of(const Value& input) {
  InputRole role = RoleFinder().find(input);
  role.is_beside_data = std::ranges::any_of(input.region()->arguments(), [](const Value* other) {
    return !other->type.fixed_shape() || other->type.count().value() > 4;
  });
  return role;
}

}  // namespace pith::verify
