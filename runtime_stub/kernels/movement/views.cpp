// The operators that give their operand's bytes another shape or type, and so need no kernel.
#include <algorithm>

#include "runtime_stub/kernels/indices.h"

namespace pith::runtime {
namespace {

void identity_shape(ShapeRule& rule) { rule.set_shape(0, rule.shape(0)); }

void bitcast_shape(ShapeRule& rule) {
  const auto to = rule.attributes().choice<ElementType>("to");
  rule.set_element(0, to);
  rule.require(size_of(to) == size_of(rule.element(0)), "the types {} and {} differ in size",
               {rule.element(0), to});
  identity_shape(rule);
}

/// Returns the requested sizes, with each 0 replaced by the input's size on that axis.
Sizes with_copied_sizes(ShapeRule& rule, Sizes sizes, const Sizes& input) {
  if (rule.attributes().flag("allow_zero")) return sizes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Condition copied = equal(sizes[axis], 0);
    if (axis >= input.size()) {
      rule.require(!copied, "the shape {} copies an axis that {} lacks", {sizes, input});
    } else if (sizes[axis] != input[axis]) {
      sizes[axis] = select(copied, input[axis], sizes[axis]);
    }
  }
  return sizes;
}

void reshape_shape(ShapeRule& rule) {
  const Sizes requested = rule.integers(1);
  const bool ranked = rule.has_rank(0);
  const Sizes input = ranked ? rule.shape(0) : unknown_sizes(rule, requested.size());
  const Size count = ranked ? product(input) : rule.unknown();
  Sizes result = with_copied_sizes(rule, requested, input);

  // Where one size is surely inferred, no other can be.
  const auto sure = std::ranges::count(requested, Size(-1));
  rule.require(sure <= 1, "the shape {} has more than one -1", {requested});
  const auto is_inferred = [&](size_t axis) {
    return sure == 1 ? Condition(requested[axis] == -1) : equal(requested[axis], -1);
  };
  Sizes given = result;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    given[axis] = select(is_inferred(axis), 1, given[axis]);
  }
  const Size others = product(given);
  const Size rest = others == 0 ? Size(-1) : floor_div(count, others);
  for (size_t axis = 0; axis < result.size(); ++axis) {
    result[axis] = select(is_inferred(axis), rest, result[axis]);
    rule.require(less_equal(0, result[axis]), "{} cannot be reshaped to {}", {input, requested});
  }
  rule.require(equal(product(result), count), "{} cannot be reshaped to {}", {input, requested});
  rule.set_shape(0, result);
}

/// Leaves the rank unknown unless it is known of every size whether it is 1.
void squeeze_all(ShapeRule& rule, const Sizes& input) {
  Sizes result;
  for (const Size size : input) {
    const Condition dropped = equal(size, 1);
    if (dropped.holds()) continue;
    if (!dropped.fails()) return;
    result.push_back(size);
  }
  rule.set_shape(0, result);
}

void squeeze_shape(ShapeRule& rule) {
  const Sizes input = rule.shape(0);
  if (!rule.has(1)) return squeeze_all(rule, input);
  const size_t count = rule.integers(1).size();
  if (!rule.require(count <= input.size(), "{} has too few axes to squeeze", {input})) return;
  if (is_known_late(rule, 1)) return rule.set_shape(0, unknown_sizes(rule, input.size() - count));
  const std::optional<Shape> axes = rule.axes(1, input.size());
  if (!axes) return;
  Sizes result;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    if (std::ranges::find(*axes, axis) == axes->end()) {
      result.push_back(input[axis]);
    } else {
      rule.require(equal(input[axis], 1), "axis {} of {} is not of size 1", {axis, input});
    }
  }
  rule.set_shape(0, result);
}

void unsqueeze_shape(ShapeRule& rule) {
  Sizes result = rule.shape(0);
  const int64_t rank = std::ssize(result) + std::ssize(rule.integers(1));
  if (!rule.require(rank <= int64_t{limits::rank}, "{} axes are beyond the limit", {rank})) return;
  if (is_known_late(rule, 1)) return rule.set_shape(0, unknown_sizes(rule, rank));
  const std::optional<Shape> axes = rule.axes(1, rank);
  if (!axes) return;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::find(*axes, axis) != axes->end()) result.insert(axis, 1);
  }
  rule.set_shape(0, result);
}

}  // namespace

const Kernel kernels::identity{identity_shape, nullptr};
const Kernel kernels::bitcast{bitcast_shape, nullptr};
const Kernel kernels::reshape{reshape_shape, nullptr};
const Kernel kernels::squeeze{squeeze_shape, nullptr};
const Kernel kernels::unsqueeze{unsqueeze_shape, nullptr};

}  // namespace pith::runtime
