#include "optimizer/ir/builder.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "optimizer/ir/folding.h"
#include "optimizer/ir/inference.h"
#include "optimizer/ir/queries.h"
#include "optimizer/ir/size_program.h"

namespace pith {
namespace {

void add_results(Node& node, std::vector<Inferred> results) {
  for (Inferred& result : results) {
    node.add_output(std::move(result.type)).contents = std::move(result.contents);
  }
}

}  // namespace

std::optional<SizeSource> find_axis(std::span<Value* const> values, Size size) {
  for (Value* value : values) {
    if (!value->type.is_tensor() || !value->type.ranked()) continue;
    const std::vector<Size>& shape = *value->type.shape;
    if (const auto axis = std::ranges::find(shape, size); axis != shape.end()) {
      return SizeSource{value, static_cast<size_t>(axis - shape.begin())};
    }
  }
  return std::nullopt;
}

Builder Builder::nested() const {
  Builder inner(module().make_region(*region_));
  inner.origins = origins;
  inner.folding = folding;
  return inner;
}

Values Builder::emit_all(Op op, const Values& operands, Attributes attributes) {
  if (const auto wrong = canonicalize(op, attributes)) {
    throw std::logic_error(std::string(name_of(op)) + " cannot have this " + std::string(*wrong));
  }
  Values present = operands;
  while (!present.empty() && present.back() == nullptr) present.pop_back();
  const Operation operation{op, attributes, present, module().sizes()};
  std::vector<Inferred> results = infer(operation);
  if (const auto constants = folding ? fold(operation, results, module()) : std::nullopt) {
    // A weight keeps its label through whatever is done to it.
    std::string& name = constants->front()->name;
    if (name.empty() && !present.empty()) name = present[0]->name;
    return *constants;
  }
  Node& node = module().make_node(op, present, std::move(attributes));
  node.origins = origins;
  node.move_to(*region_, next_);
  add_results(node, std::move(results));
  return node.outputs();
}

Value& Builder::emit(Op op, const Values& operands, Attributes attributes) {
  return *emit_all(op, operands, std::move(attributes)).front();
}

Values Builder::emit_custom(const Values& operands, Attributes attributes,
                            std::span<const Type> results) {
  Node& node = insert(module().make_node(Op::custom, operands, std::move(attributes)));
  for (const Type& type : results) node.add_output(type);
  return node.outputs();
}

Node& Builder::insert(Node& node) {
  node.origins = origins;
  node.move_to(*region_, next_);
  try {
    add_results(node, infer(node));
  } catch (const Error&) {
    node.erase();
    throw;
  }
  return node;
}

Value& Builder::scalar(ElementType element, double number) const {
  return constant(Constant::of_reals(element, {}, std::array{number}));
}

Value& Builder::integer(int64_t number) const {
  return constant(Constant::of<int64_t>({}, {number}));
}

Value& Builder::integers(const std::vector<int64_t>& numbers) const {
  return constant(Constant::of({std::ssize(numbers)}, numbers));
}

Value& Builder::cast(Value& x, ElementType to) {
  return x.element() == to ? x : emit(Op::cast, {x}, {{"to", to}});
}

Value& Builder::reshape(Value& x, const std::vector<int64_t>& shape) {
  if (const auto fixed = x.type.fixed_shape(); fixed && std::ranges::equal(*fixed, shape)) return x;
  const bool has_zero = std::ranges::find(shape, 0) != shape.end();
  return emit(Op::reshape, {x, integers(shape)}, {{"allow_zero", has_zero}});
}

Value& Builder::transpose(Value& x, const std::vector<int64_t>& permutation) {
  bool moves = x.type.ranked() && x.type.rank() != permutation.size();
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) moves |= permutation[axis] != axis;
  return moves ? emit(Op::transpose, {x}, {{"permutation", permutation}}) : x;
}

Value& Builder::squeeze(Value& x, const std::vector<int64_t>& axes) {
  return axes.empty() ? x : emit(Op::squeeze, {x, integers(axes)});
}

Value& Builder::unsqueeze(Value& x, const std::vector<int64_t>& axes) {
  return axes.empty() ? x : emit(Op::unsqueeze, {x, integers(axes)});
}

Value& Builder::slice(Value& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (start == 0 && end == INT64_MAX && step == 1) return x;
  return emit(Op::slice, {x, integers({start}), integers({end}), integers({axis}),
                          step != 1 ? &integers({step}) : nullptr});
}

Value& Builder::concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? *parts[0] : emit(Op::concat, parts, {{"axis", axis}});
}

Value& Builder::shape_of(Value& x, int64_t start, int64_t end) {
  return emit(Op::shape, {x}, {{"start", start}, {"end", end}});
}

Value* Builder::sizes(std::span<const Size> sizes,
                      FunctionRef<std::optional<SizeSource>(Size)> find, bool scalar) {
  if (std::ranges::all_of(sizes, &Size::is_constant)) {
    std::vector<int64_t> numbers;
    for (const Size size : sizes) numbers.push_back(size.value());
    return scalar ? &integer(numbers[0]) : &integers(numbers);
  }
  Values sources;
  const auto program = compile_sizes(sizes, [&](Size size) -> std::optional<OperandAxis> {
    const std::optional<SizeSource> source = find(size);
    if (!source) return std::nullopt;
    const size_t operand = std::ranges::find(sources, source->value) - sources.begin();
    if (operand == sources.size()) sources.push_back(source->value);
    return OperandAxis{operand, source->axis};
  });
  if (!program) return nullptr;
  return &emit(Op::sizes, sources, {{"program", *program}, {"scalar", scalar}});
}

Value* Builder::sizes(std::span<const Size> sizes, const Values& sources) {
  return this->sizes(sizes, [&](Size size) {
    const std::optional<SizeSource> nearby = find_axis(sources, size);
    return nearby ? nearby : find_axis(module().body().arguments(), size);
  });
}

}  // namespace pith
