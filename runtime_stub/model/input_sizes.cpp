#include "runtime_stub/model/input_sizes.h"

#include <algorithm>
#include <cinttypes>
#include <string_view>

#include "runtime_stub/kernels/movement/size_program.h"

namespace pith::runtime {
namespace {

using InputAxis = LoadedModel::InputAxis;

constexpr StatusCode invalid = StatusCode::invalid_input;

bool is_in_range(const LoadedModel::Port& port, size_t axis, int64_t size) {
  const int64_t most = port.most_sizes[axis];
  return size >= port.least_sizes[axis] && (size <= most || most == LoadedModel::Port::unknown);
}

/// Tries other sizes for one axis and the namesakes that equal it, while the others stay as they
/// are.
class AxisSearch {
 public:
  AxisSearch(const LoadedModel& model, std::span<const Shape> shapes, InputAxis axis)
      : port_(model.inputs[axis.input]), shapes_(shapes.begin(), shapes.end()), axis_(axis) {
    const int64_t given = shapes[axis.input][axis.axis];
    for (const LoadedModel::ShapeConstraint& constraint : model.constraints) {
      const size_t before = moving_.size();
      for (const InputAxis read : axes_read_by(constraint, shapes)) {
        const bool moves =
            shapes[read.input][read.axis] == given && are_namesakes(model, axis, read);
        if (moves) moving_.push_back(read);
      }
      if (moving_.size() > before) demands_.push_back(&constraint);
    }
  }

  /// Says what would work instead. Empty if nothing near would.
  std::string advice() {
    const int64_t given = shapes_[axis_.input][axis_.axis];
    const std::optional<int64_t> unit = working_unit(given);
    const std::optional<int64_t> below = nearest(given, -unit.value_or(1));
    const std::optional<int64_t> above = nearest(given, unit.value_or(1));
    if (!below && !above) return {};
    std::string text = "Instead of " + to_string(given) + " at axis " + to_string(axis_.axis) +
                       " of '" + port_.name + "', use ";
    if (unit) text += "a multiple of " + to_string(*unit) + " such as ";
    if (below) text += to_string(*below) + (above ? " or " : "");
    return (above ? text + to_string(*above) : text) + ".";
  }

 private:
  static constexpr int64_t most_steps = 2048;

  bool meets_demands(int64_t size) {
    for (const auto [input, axis] : moving_) shapes_[input][axis] = size;
    return std::ranges::all_of(demands_,
                               [&](auto* constraint) { return is_met(*constraint, shapes_); });
  }

  /// The first multiple of `step` that works, going that way.
  std::optional<int64_t> nearest(int64_t from, int64_t step) {
    const int64_t stride = std::abs(step);
    int64_t size = from / stride * stride + (step > 0 ? stride : 0);
    for (int64_t tries = 0; tries < most_steps && size > 0; ++tries, size += step) {
      const bool allowed = axis_.axis >= port_.sizes.size() || is_in_range(port_, axis_.axis, size);
      if (allowed && meets_demands(size)) return size;
    }
    return std::nullopt;
  }

  /// The least number whose multiples around a size all work, while the size is none of them.
  std::optional<int64_t> working_unit(int64_t size) {
    constexpr int64_t largest_unit = 512;
    constexpr int64_t multiples_tried = 8;
    for (int64_t unit = 2; unit <= largest_unit; ++unit) {
      const int64_t first = std::max<int64_t>(size / unit, 1);
      int64_t good = 0;
      while (good < multiples_tried && meets_demands((first + good) * unit)) ++good;
      if (good < multiples_tried) continue;
      // Any unit would do above a lower bound.
      const int64_t far = (first + multiples_tried) * unit;
      for (int64_t other = far - unit; other < far; ++other) {
        if (!meets_demands(other)) return unit;
      }
      break;
    }
    return std::nullopt;
  }

  const LoadedModel::Port& port_;
  std::vector<Shape> shapes_;
  InputAxis axis_;
  std::vector<InputAxis> moving_;
  std::vector<const LoadedModel::ShapeConstraint*> demands_;
};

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
    const std::string sentence = AxisSearch(model, shapes, *axis).advice();
    advice.append(sentence.empty() ? "" : " ").append(sentence);
  }
  return Status::error(invalid, "the model cannot take%s, because of %s.%s", given.c_str(),
                       first.origin, advice.c_str());
}

Status check_demands(const LoadedModel& model, std::span<const Shape> shapes) {
  for (const LoadedModel::ShapeConstraint& constraint : model.constraints) {
    if (!is_met(constraint, shapes)) return refusal(model, shapes, constraint);
  }
  return {};
}

Status check_ranges(const LoadedModel::Port& port, const Shape& shape) {
  if (port.type.container != Container::tensor) return {};
  for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
    if (is_in_range(port, axis, shape[axis])) continue;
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
  return model.constraints.empty() ? Status() : model.parts.check_demands(model, shapes);
}

void parts::constraints(Parts& parts) { parts.check_demands = check_demands; }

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
