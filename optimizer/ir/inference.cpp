#include "optimizer/ir/inference.h"

#include <algorithm>
#include <stdexcept>

#include "optimizer/errors/error.h"
#include "optimizer/ir/container_types.h"
#include "optimizer/ir/contents.h"
#include "optimizer/ir/queries.h"
#include "optimizer/ir/size_hints.h"
#include "runtime_stub/catalog/catalog.h"

namespace pith {
namespace {

class SymbolicShapes : public runtime::ShapeRule {
 public:
  explicit SymbolicShapes(const Operation& operation)
      : ShapeRule(operation.attributes), operation_(operation) {
    const ElementType first = has(0) ? element(0) : ElementType::none;
    results.assign(info(operation.op).results, {Type{first}});
  }

  size_t operand_count() const override { return operation_.operands.size(); }
  bool has(size_t operand) const override {
    return operand < operand_count() && operation_.operands[operand] != nullptr;
  }
  ElementType element(size_t operand) const override {
    return operation_.operands[operand]->element();
  }
  void set_element(size_t result, ElementType element) override {
    results[result].type.element = element;
  }
  Size unknown() override { return operation_.sizes.dimension(); }

  std::vector<Inferred> results;

 private:
  bool find_shape(size_t operand, Sizes& shape) override {
    const Type& type = operation_.operands[operand]->type;
    if (type.ranked()) shape.append(*type.shape);
    return type.ranked();
  }

  void read_integers(size_t operand, size_t count, Sizes& integers) override {
    Value& value = *operation_.operands[operand];
    if (const auto numbers = constant_integers(&value)) {
      for (const int64_t number : *numbers) integers.push_back(number);
      return;
    }
    if (!value.contents) value.contents = unknown_contents(value.type, operation_.sizes);
    if (value.contents) integers.append(*value.contents);
    while (integers.size() < count) integers.push_back(operation_.sizes.datum());
  }

  /// A result exists only where its operator's requirements are met, so its type may use them. They
  /// say nothing of other values, since the operator may be in a region that does not run.
  void await(Condition condition) override {
    const std::optional<SizeOperation> test = last_operation(condition.truth());
    if (!test || test->step != SizeStep::equal) return;
    equalities_.emplace_back(test->operands[0], test->operands[1]);
    equalities_.emplace_back(test->operands[1], test->operands[0]);
  }

  Size best_spelling(Size size) const {
    for (const auto& [one, other] : equalities_) {
      if (one == size && is_better_spelling(other, size)) size = other;
    }
    return operation_.sizes.as_dimension(size);
  }

  void store_shape(size_t result, const Sizes& sizes) override {
    Type& type = results[result].type;
    type.shape.emplace();
    for (const Size size : sizes) type.shape->push_back(best_spelling(size));
    const std::optional<Shape> fixed = type.fixed_shape();
    require(!fixed || is_within_limits(type.element, *fixed),
            "a result of the shape {} is beyond the limit on a tensor's size", {sizes});
  }

  const Operation& operation_;
  std::vector<std::pair<Size, Size>> equalities_;
};

class RequirementList final : public SymbolicShapes {
 public:
  using SymbolicShapes::SymbolicShapes;

  std::vector<Alternatives> requirements;

 private:
  void await(Condition condition) override { requirements.push_back({condition.truth()}); }

  void await_broadcast(Size a, Size b) override {
    Alternatives ways = {equal(a, b).truth(), equal(a, 1).truth(), equal(b, 1).truth()};
    std::erase(ways, Size(0));
    requirements.push_back(std::move(ways));
  }
};

void check_operand_list(const Operation& operation) {
  const OperatorInfo& row = info(operation.op);
  bool fits = row.takes(operation.operands.size());
  for (size_t index = 0; index < operation.operands.size(); ++index) {
    fits = fits && (operation.operands[index] != nullptr || row.optional_operands.contains(index));
  }
  if (!fits) throw TypeError("{} cannot take this list of operands", row.name());
}

std::vector<Inferred> apply_shape_rule(const Operation& operation) {
  for (const Value* operand : operation.operands) {
    if (operand != nullptr && !operand->type.is_tensor()) {
      throw TypeError("an operand is a {}, not a tensor", to_string(operand->type));
    }
  }
  const runtime::Kernel* kernel = runtime::find_kernel(operation.op);
  if (kernel == nullptr) {
    throw std::logic_error(std::string(name_of(operation.op)) + " has no shape rule");
  }
  SymbolicShapes rule(operation);
  kernel->shape(rule);
  if (rule.failed()) throw TypeError("{}", rule.failure());
  return std::move(rule.results);
}

std::vector<Inferred> infer_if(const Node& node) {
  const Region& first = node.region(node.region(0).fails() ? 1 : 0);
  const Region& second = node.region(node.region(1).fails() ? 0 : 1);
  std::vector<Inferred> results;
  for (size_t index = 0; index < first.results().size(); ++index) {
    const Value& a = *first.results()[index];
    const Value& b = *second.results()[index];
    const auto contents = a.type == b.type ? contents_of(a) : std::nullopt;
    results.push_back({join(a.type, b.type, node.module().sizes()),
                       contents == contents_of(b) ? contents : std::nullopt});
  }
  return results;
}

/// A size of the state is either the same throughout, or a symbol of the body's own.
std::vector<Inferred> infer_loop(const Node& node) {
  constexpr size_t first_state = 2;
  std::vector<Inferred> results;
  for (size_t index = first_state; index < node.inputs().size(); ++index) {
    const Type& within = node.region().argument(index - 1).type;
    results.push_back({join(node.input(index).type, within, node.module().sizes())});
  }
  return results;
}

/// Takes over those of `news` that say something.
bool refine_sizes(std::optional<std::vector<Size>>& sizes,
                  const std::optional<std::vector<Size>>& news, SizeAlgebra::Mark mark) {
  if (!news) return false;
  if (!sizes) {
    sizes = news;
    return true;
  }
  bool changed = false;
  for (size_t index = 0; index < std::min(sizes->size(), news->size()); ++index) {
    Size& size = (*sizes)[index];
    const Size fresh = (*news)[index];
    if (size == fresh || size.is_constant() || involves_symbol_since(fresh, mark)) continue;
    size = fresh;
    changed = true;
  }
  return changed;
}

}  // namespace

Operation Operation::of(const Node& node) {
  return {node.op(), node.attributes(), node.inputs(), node.module().sizes()};
}

std::vector<Inferred> infer(const Operation& operation) {
  check_operand_list(operation);
  if (has(operation.op, trait::container)) return {{infer_container_type(operation)}};
  if (operation.op == Op::identity) {
    return {{operation.operands[0]->type, contents_of(*operation.operands[0])}};
  }
  std::vector<Inferred> results = apply_shape_rule(operation);
  if (results.size() == 1) results[0].contents = infer_contents(operation, results[0].type);
  return results;
}

std::vector<Inferred> infer(const Node& node) {
  if (node.op() == Op::if_) return infer_if(node);
  if (node.op() == Op::loop) return infer_loop(node);
  if (runtime::find_kernel(node.op()) != nullptr) return infer(Operation::of(node));
  std::vector<Inferred> results;
  for (const Value* output : node.outputs()) results.push_back({output->type});
  return results;
}

std::vector<Alternatives> open_requirements(const Node& node) {
  const runtime::Kernel* kernel = runtime::find_kernel(node.op());
  if (kernel == nullptr || node.has(trait::container) || node.op() == Op::identity ||
      has_fixed_shapes(node)) {
    return {};
  }
  const Operation operation = Operation::of(node);
  RequirementList rule(operation);
  kernel->shape(rule);
  return std::move(rule.requirements);
}

bool refine(Value& value, const Inferred& known, SizeAlgebra::Mark mark) {
  if (value.constant() != nullptr || !compatible(value.type, known.type)) return false;
  if (!value.type.is_tensor()) return false;
  const bool shape_changed = refine_sizes(value.type.shape, known.type.shape, mark);
  return refine_sizes(value.contents, known.contents, mark) || shape_changed;
}

}  // namespace pith
