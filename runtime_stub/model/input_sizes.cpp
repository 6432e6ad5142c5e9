#include "runtime_stub/model/input_sizes.h"

#include <algorithm>
#include <cinttypes>
#include <string_view>

#include "runtime_stub/model/size_set.h"

namespace pith::runtime {
namespace {

using InputAxis = LoadedModel::InputAxis;

constexpr StatusCode invalid = StatusCode::invalid_input;

/// Says which sizes would work for one axis and the namesakes that equal it, while the others stay
/// as they are. Returns nothing if none would.
std::string advice_on(const LoadedModel& model, std::span<const Shape> shapes, InputAxis axis) {
  const LoadedModel::Port& port = model.inputs[axis.input];
  const int64_t given = shapes[axis.input][axis.axis];
  const auto moves = [&](InputAxis other) {
    return shapes[other.input][other.axis] == given && are_namesakes(model, axis, other);
  };
  const auto size_at = [&](size_t input, size_t index) -> std::optional<int64_t> {
    if (input >= shapes.size() || index >= shapes[input].size()) return 0;
    if (moves({static_cast<uint32_t>(input), static_cast<uint32_t>(index)})) return std::nullopt;
    return shapes[input][index];
  };
  const bool is_bounded = port.has_rank && port.most_sizes[axis.axis] != LoadedModel::Port::unknown;
  SizeSet sizes(
      is_bounded ? std::max<int64_t>(port.least_sizes[axis.axis], 1) : 1,
      std::min(is_bounded ? port.most_sizes[axis.axis] : INT64_MAX, limits::tensor_bytes));
  for (const LoadedModel::ShapeConstraint& constraint : model.constraints) {
    if (std::ranges::none_of(axes_read_by(constraint, shapes), moves)) continue;
    if (!sizes.restrict_to(constraint.program, size_at) && !is_met(constraint, shapes)) return {};
  }
  const int64_t unit = sizes.unit().value_or(1);
  std::optional<int64_t> below = sizes.at_most(given - 1);
  std::optional<int64_t> above = sizes.at_least(given + 1);
  if (below) below = *below / unit * unit;
  if (above) above = (*above + unit - 1) / unit * unit;
  for (std::optional<int64_t>* size : {&below, &above}) {
    if (*size && sizes.at_least(**size) != *size) size->reset();
  }
  if (!below && !above) return {};
  std::string text = " Instead of " + to_string(given) + " at axis " + to_string(axis.axis) +
                     " of '" + port.name + "', use ";
  if (unit > 1) text += "a multiple of " + to_string(unit) + " such as ";
  if (below) text += to_string(*below) + (above ? " or " : "");
  return (above ? text + to_string(*above) : text) + ".";
}

[[gnu::cold]] Status refusal(const LoadedModel& model, std::span<const Shape> shapes,
                             const LoadedModel::ShapeConstraint& first) {
  constexpr size_t most_axes = 4;
  std::vector<InputAxis> axes;
  for (const LoadedModel::ShapeConstraint& constraint : model.constraints) {
    if (is_met(constraint, shapes)) continue;
    for (const InputAxis axis : axes_read_by(constraint, shapes)) {
      if (axes.size() < most_axes && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
  }
  std::string given;
  std::string advice;
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (std::ranges::find(axes, axis->input, &InputAxis::input) == axis) {
      given.append(given.empty() ? " input '" : " and input '");
      given.append(model.inputs[axis->input].name).append("' of the shape ");
      given.append(to_string(shapes[axis->input]));
    }
    advice += advice_on(model, shapes, *axis);
  }
  return Status::error(invalid, "the model cannot take%s, because of %s.%s", given.c_str(),
                       first.origin, advice.c_str());
}

Status check_ranges(const LoadedModel::Port& port, const Shape& shape) {
  if (port.type.container != Container::tensor) return {};
  for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
    const int64_t most = port.most_sizes[axis];
    const bool is_too_large = shape[axis] > most && most != LoadedModel::Port::unknown;
    if (shape[axis] >= port.least_sizes[axis] && !is_too_large) continue;
    return Status::error(invalid, "input '%s' has the shape %s, but the model expects %s",
                         port.name, to_string(shape).c_str(), describe(port).c_str());
  }
  return {};
}

}  // namespace

bool fits(const LoadedModel::Port& port, ElementType element, const Shape& shape) {
  const auto allows = [](int64_t fixed, int64_t size) {
    return fixed == LoadedModel::Port::unknown || fixed == size;
  };
  return element == port.type.element &&
         (!port.has_rank || std::ranges::equal(port.sizes, shape, allows));
}

Status check_input_sizes(const LoadedModel& model, std::span<const Shape> shapes) {
  for (size_t i = 0; i < shapes.size(); ++i) PITH_TRY(check_ranges(model.inputs[i], shapes[i]));
  for (const auto& [first, second] : model.equal_axes) {
    const int64_t first_size = shapes[first.input][first.axis];
    const int64_t second_size = shapes[second.input][second.axis];
    if (first_size == second_size) continue;
    const LoadedModel::Port& port = model.inputs[first.input];
    return Status::error(invalid,
                         "axis %" PRIu32 " of input '%s' has the size %" PRId64 " and axis %" PRIu32
                         " of input '%s' %" PRId64 ", but the model expects both to be '%s'",
                         first.axis, port.name, first_size, second.axis,
                         model.inputs[second.input].name, second_size, port.size_names[first.axis]);
  }
  for (const LoadedModel::ShapeConstraint& constraint : model.constraints) {
    if (!is_met(constraint, shapes)) return refusal(model, shapes, constraint);
  }
  return {};
}

bool run_on_inputs(std::span<const int64_t> program, std::span<const Shape> shapes, Sizes& values) {
  const auto size_at = [&](size_t input, size_t axis) -> std::optional<Size> {
    if (input >= shapes.size() || axis >= shapes[input].size()) return std::nullopt;
    return shapes[input][axis];
  };
  return run_size_program(program, size_at, values);
}

bool is_met(const LoadedModel::ShapeConstraint& constraint, std::span<const Shape> shapes) {
  Sizes alternatives;
  return !run_on_inputs(constraint.program, shapes, alternatives) ||
         std::ranges::any_of(alternatives, [](Size truth) { return truth != 0; });
}

bool are_namesakes(const LoadedModel& model, InputAxis a, InputAxis b) {
  const auto name_of = [&](InputAxis at) -> std::string_view {
    const std::vector<const char*>& names = model.inputs[at.input].size_names;
    return at.axis < names.size() ? names[at.axis] : "";
  };
  return a == b || (!name_of(a).empty() && name_of(a) == name_of(b));
}

std::vector<InputAxis> axes_read_by(const LoadedModel::ShapeConstraint& constraint,
                                    std::span<const Shape> shapes) {
  std::vector<InputAxis> axes;
  const auto note = [&](size_t input, size_t axis) -> std::optional<Size> {
    if (input >= shapes.size() || axis >= shapes[input].size()) return std::nullopt;
    const InputAxis read = {static_cast<uint32_t>(input), static_cast<uint32_t>(axis)};
    if (std::ranges::count(axes, read) == 0) axes.push_back(read);
    return shapes[input][axis];
  };
  Sizes values;
  run_size_program(constraint.program, note, values);
  return axes;
}

}  // namespace pith::runtime
