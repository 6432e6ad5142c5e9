#include "runtime_stub/kernels/shape_rule.h"

#include <algorithm>
#include <string_view>

namespace pith::runtime {
namespace {

[[gnu::cold]] std::string fill_in(std::string_view message,
                                  std::initializer_list<ShapeRule::Argument> arguments) {
  std::string text;
  for (const ShapeRule::Argument& argument : arguments) {
    const size_t gap = message.find("{}");
    if (gap == std::string_view::npos) break;
    text.append(message.substr(0, gap)).append(argument.to_string());
    message.remove_prefix(gap + 2);
  }
  return text.append(message);
}

int64_t number(size_t count) { return static_cast<int64_t>(count); }

}  // namespace

std::string ShapeRule::Argument::to_string() const {
  if (element_) return name_of(*element_);
  return sizes_ != nullptr ? pith::to_string(*sizes_) : pith::to_string(size_);
}

void ShapeRule::stop() {
  if (running()) state_ = State::stopped;
}

bool ShapeRule::require(Condition condition, const char* message,
                        std::initializer_list<Argument> arguments) {
  if (!running() || condition.holds()) return running();
  if (condition.fails() || condition.truth().is_invalid()) {
    state_ = State::failed;
    failure_ = fill_in(message, arguments);
  } else {
    await(condition);
  }
  return running();
}

bool ShapeRule::has_rank(size_t operand) {
  Sizes sizes;
  return find_shape(operand, sizes);
}

Sizes ShapeRule::shape(size_t operand) {
  Sizes sizes;
  if (!find_shape(operand, sizes)) stop();
  return sizes;
}

Sizes ShapeRule::shape(size_t operand, size_t rank) {
  Sizes sizes;
  if (find_shape(operand, sizes)) {
    require(sizes.size() == rank, "operand {} has the shape {}, but needs {} axes",
            {number(operand), sizes, number(rank)});
  }
  if (!require(rank <= limits::rank, "{} axes are beyond the limit", {number(rank)})) {
    sizes.resize(std::min(rank, 2 * limits::rank), 1);
    return sizes;
  }
  while (sizes.size() < rank) sizes.push_back(unknown());
  return sizes;
}

Sizes ShapeRule::integers(size_t operand) {
  Sizes values;
  require(is_integer(element(operand)), "operand {} must hold integers, not {}",
          {number(operand), element(operand)});
  const Size count = product(shape(operand));
  if (!count.is_constant()) stop();
  if (require(less_equal(count, 2 * limits::rank), "a list of {} sizes is beyond the limit",
              {count})) {
    read_integers(operand, static_cast<size_t>(count.value()), values);
  }
  return values;
}

void ShapeRule::set_shape(size_t result, const Sizes& shape) {
  require(shape.size() <= limits::rank, "a result of {} axes is beyond the limit of {}",
          {number(shape.size()), number(limits::rank)});
  for (const Size size : shape) {
    require(less_equal(0, size), "the result would have the shape {}", {shape});
  }
  if (running()) store_shape(result, shape);
}

bool ShapeRule::require_element(size_t operand, std::initializer_list<ElementType> allowed) {
  return require(!has(operand) || std::ranges::find(allowed, element(operand)) != allowed.end(),
                 "operand {} cannot be of type {}",
                 {number(operand), has(operand) ? element(operand) : ElementType::none});
}

bool ShapeRule::require_same_elements(size_t first) {
  for (size_t operand = first + 1; operand < operand_count(); ++operand) {
    if (!has(operand)) continue;
    require(element(operand) == element(first), "operands of types {} and {} do not mix",
            {element(first), element(operand)});
  }
  return running();
}

std::optional<size_t> ShapeRule::axis(int64_t axis, size_t rank) {
  const int64_t count = number(rank);
  if (!require(-count <= axis && axis < count, "there is no axis {} among {}", {axis, count})) {
    return std::nullopt;
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::optional<Shape> ShapeRule::axes(size_t operand, size_t rank) {
  const Sizes values = integers(operand);
  if (!std::ranges::all_of(values, &Size::is_constant)) stop();
  if (!require(values.size() <= limits::rank, "the list {} is too long", {values})) return {};
  Shape list;
  for (const Size value : values) {
    const int64_t entry = number(axis(value.value(), rank).value_or(0));
    require(std::ranges::find(list, entry) == list.end(), "axis {} is given twice", {entry});
    list.push_back(entry);
  }
  return running() ? std::optional(list) : std::nullopt;
}

Size ShapeRule::same(Size a, Size b, const char* what) {
  if (const Condition agree = equal(a, b); running() && agree.fails()) {
    require(agree, (std::string(what) + " differ: {} and {}").c_str(), {a, b});
  } else if (running() && !agree.holds()) {
    await(agree);
  }
  return b.is_constant() ? b : a;
}

Sizes ShapeRule::broadcast(const Sizes& a, const Sizes& b) {
  const Sizes& shorter = a.size() < b.size() ? a : b;
  Sizes result = a.size() < b.size() ? b : a;
  Size* size = result.end() - shorter.size();
  for (const Size other : shorter) {
    if (*size != other && other != 1) {
      const bool clash =
          equal(*size, 1).fails() && equal(other, 1).fails() && equal(*size, other).fails();
      if (require(!clash, "the shapes {} and {} do not broadcast", {a, b}) && *size != 1) {
        await_broadcast(*size, other);
      }
      *size = pith::broadcast(*size, other);
    }
    ++size;
  }
  return result;
}

}  // namespace pith::runtime
