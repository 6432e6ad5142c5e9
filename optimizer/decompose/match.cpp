#include "optimizer/decompose/match.h"

namespace pith {

Formula Match::sizes(const std::vector<Size>& sizes) const {
  Values sources = node.inputs();
  std::erase(sources, nullptr);
  Value* computed = builder.sizes(sizes, sources);
  if (computed == nullptr) throw TypeError("the sizes {} are out of reach", to_string(sizes));
  return {builder, *computed};
}

Formula Match::again(const Values& operands, const Attributes& changes) const {
  return {builder, builder.emit(node.op(), operands, attributes.with(changes))};
}

Formula Match::on(const Formula& first, const Attributes& changes) const {
  Values operands = node.inputs();
  operands[0] = &first.value();
  return again(operands, changes);
}

Rule rule(std::string_view name, std::string_view summary, Roots roots,
          Results (*formulas)(const Match&)) {
  return rule(name, summary, std::move(roots), [formulas](Node& node, Rewriter& rewriter) {
    if (!is_ranked(node)) return false;
    Values results;
    for (const Formula& result : formulas({node, node.attributes(), rewriter})) {
      results.push_back(&result.value());
    }
    if (!results.empty()) rewriter.replace(node, results);
    return !results.empty();
  });
}

Formula words(const Formula& x) { return x.cast(ElementType::i32); }

Formula word_list(const Formula& like, const std::vector<int64_t>& numbers) {
  return words(like.integers(numbers));
}

Formula clamped(const Formula& x, const Formula& low, const Formula& high) {
  return minimum(maximum(x, low), high);
}

Formula length(const Formula& x, int64_t axis, ElementType element) {
  return x.size(axis).reshape({}).cast(element);
}

Formula along(const Formula& vector, int64_t axis, int64_t rank) {
  std::vector<int64_t> others = consecutive(0, rank);
  std::erase(others, axis);
  return vector.unsqueeze(others);
}

Formula reversed(const Formula& x, int64_t axis) {
  return x.with(x.builder().slice(x, axis, -1, INT64_MIN, -1));
}

Formula swap_axes(const Formula& x, int64_t a, int64_t b) {
  std::vector<int64_t> permutation = consecutive(0, std::ssize(*x.type().shape));
  std::swap(permutation[a], permutation[b]);
  return x.transpose(permutation);
}

Formula transposed_matrix(const Formula& x) { return x.transpose({1, 0}); }

}  // namespace pith
