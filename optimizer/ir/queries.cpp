#include "optimizer/ir/queries.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "optimizer/ir/contents.h"

namespace pith {

std::optional<std::vector<Size>> contents_of(const Value& value) {
  if (value.constant() == nullptr) return value.contents;
  if (!can_have_contents(value.type)) return std::nullopt;
  const std::vector<int64_t> integers = value.constant()->integers();
  return std::vector<Size>(integers.begin(), integers.end());
}

std::optional<std::vector<int64_t>> constant_integers(const Value* value) {
  if (value == nullptr || value->constant() == nullptr || is_real(value->element())) return {};
  return value->constant()->integers();
}

std::optional<std::vector<int64_t>> constant_axes(const Value* axes, size_t rank) {
  auto list = constant_integers(axes);
  if (!list) return std::nullopt;
  const auto count = static_cast<int64_t>(rank);
  for (int64_t& axis : *list) {
    if (axis < -count || axis >= count) return std::nullopt;
    if (axis < 0) axis += count;
  }
  return list;
}

std::optional<Constant> splat_of(const Value& value) {
  const Value* source = &value;
  for (const Node* node = source->producer(); node != nullptr; node = source->producer()) {
    const bool repeats = node->op() == Op::expand || node->op() == Op::tile;
    const bool rearranges = node->has(trait::view) || node->op() == Op::transpose;
    if ((!repeats && !rearranges) || node->input(0).element() != value.element()) break;
    source = &node->input(0);
  }
  const Constant* constant = source->constant();
  if (constant == nullptr || !constant->is_uniform()) return std::nullopt;
  uint64_t element = 0;
  constant->read(0, 1, &element);
  return Constant::copy(constant->element(), {}, &element);
}

bool is_splat(const Value& value, double number) {
  const std::optional<Constant> splat = splat_of(value);
  return splat && splat->real(0) == number;
}

bool is_shape_neutral(const Value& other, const Value& value) {
  if (other.type.has_rank(0) || &other == &value) return true;
  if (!other.type.ranked() || !value.type.ranked() || other.type.rank() > value.type.rank()) {
    return false;
  }
  return std::equal(other.type.shape->rbegin(), other.type.shape->rend(),
                    value.type.shape->rbegin(),
                    [](Size theirs, Size ours) { return theirs == 1 || theirs == ours; });
}

std::vector<int64_t> consecutive(int64_t first, int64_t count) {
  std::vector<int64_t> numbers(std::max<int64_t>(count, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<int64_t> moving_axis(int64_t rank, int64_t from, int64_t to) {
  std::vector<int64_t> permutation = consecutive(0, rank);
  std::erase(permutation, from);
  permutation.insert(permutation.begin() + to, from);
  return permutation;
}

std::vector<int64_t> full_permutation(const Attributes& attributes, size_t rank) {
  const auto given = attributes.integers("permutation");
  std::vector<int64_t> permutation(rank);
  std::iota(permutation.rbegin(), permutation.rend(), 0);
  std::ranges::transform(given, permutation.begin(),
                         [&](int64_t axis) { return axis < 0 ? axis + std::ssize(given) : axis; });
  return permutation;
}

std::optional<std::vector<int64_t>> permutation_of(const Node& transpose) {
  const Type& result = transpose.output().type;
  if (!result.ranked()) return std::nullopt;
  return full_permutation(transpose.attributes(), result.rank());
}

bool is_ranked(const Node& node) {
  const auto ranked = [](const Value* value) {
    return value == nullptr || (value->type.is_tensor() && value->type.ranked());
  };
  return std::ranges::all_of(node.inputs(), ranked) && std::ranges::all_of(node.outputs(), ranked);
}

bool is_fixed_or_absent(const Value* value) {
  return value == nullptr || value->type.fixed_shape();
}

bool has_fixed_shapes(const Node& node) {
  return std::ranges::all_of(node.inputs(), is_fixed_or_absent) &&
         std::ranges::all_of(node.outputs(), is_fixed_or_absent);
}

bool has_constant_operands(const Node& node, size_t first) {
  return std::ranges::all_of(node.inputs().subspan(first), [](const Value* value) {
    return value == nullptr || value->constant() != nullptr;
  });
}

int64_t axis_of(const Node& node) {
  return node.input(0).type.from_front(node.attributes().integer("axis"));
}

bool is_pure(const Node& node) {
  if (node.has(trait::impure)) return false;
  for (const Region* region : node.regions()) {
    for (const Node* inner = region->first(); inner != region->last(); inner = inner->next()) {
      if (!is_pure(*inner)) return false;
    }
  }
  return true;
}

bool is_dead(const Node& node) {
  const auto is_unused = [](const Value* output) { return output->uses().empty(); };
  return std::ranges::all_of(node.outputs(), is_unused) && is_pure(node);
}

bool is_visible(const Value& value, const Node& node) {
  if (value.constant() != nullptr) return true;
  const Node* user = &node;
  while (user != nullptr && user->parent() != value.region()) user = user->parent()->owner();
  return user != nullptr && (value.producer() == nullptr || value.producer()->is_before(*user));
}

Values captures(const Region& region) {
  Values list;
  std::unordered_set<const Value*> seen;
  walk(region, [&](const Node& node) {
    for (Value* input : node.inputs()) {
      const bool outer =
          input != nullptr && input->constant() == nullptr && !region.contains(input->region());
      if (outer && seen.insert(input).second) list.push_back(input);
    }
  });
  return list;
}

}  // namespace pith
