#include "converter/pith/size_ranges.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime_stub/base/tensor.h"
#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/model/size_set.h"

namespace pith {
namespace {

using runtime::LoadedModel;
using InputAxis = LoadedModel::InputAxis;

constexpr int64_t no_end = INT64_MAX;

bool contains(const std::vector<InputAxis>& axes, InputAxis axis) {
  return std::ranges::count(axes, axis) > 0;
}

/// Returns an axis and all that must equal it.
std::vector<InputAxis> axes_equal_to(const LoadedModel& model, InputAxis axis) {
  std::vector<InputAxis> equal = {axis};
  for (size_t next = 0; next < equal.size(); ++next) {
    for (const auto& [a, b] : model.equal_axes) {
      if (a == equal[next] && !contains(equal, b)) equal.push_back(b);
      if (b == equal[next] && !contains(equal, a)) equal.push_back(a);
    }
  }
  return equal;
}

std::string name_of(const LoadedModel& model, InputAxis at) {
  const LoadedModel::Port& port = model.inputs[at.input];
  const std::string name = port.size_names[at.axis];
  return name.empty() ? fmt::format("{}[{}]", port.name, at.axis) : name;
}

}  // namespace

SizeRanges::SizeRanges(const LoadedModel& model) : model_(model) {
  std::vector<InputAxis> added;
  for (uint32_t input = 0; input < model.inputs.size(); ++input) {
    const LoadedModel::Port& port = model.inputs[input];
    shapes_.emplace_back(port.sizes);
    if (!port.has_rank || is_sequence(port.type.container)) {
      missing_.emplace_back(port.name);
      continue;
    }
    for (uint32_t axis = 0; axis < port.sizes.size(); ++axis) {
      if (port.sizes[axis] != LoadedModel::Port::unknown || contains(added, {input, axis}))
        continue;
      const std::vector<InputAxis> equal = axes_equal_to(model, {input, axis});
      added.insert(added.end(), equal.begin(), equal.end());
      add_axes(equal);
    }
  }
}

void SizeRanges::add_axes(const std::vector<InputAxis>& equal) {
  Variable variable = {equal, 0, no_end};
  for (const auto [input, axis] : equal) {
    const LoadedModel::Port& port = model_.inputs[input];
    const int64_t most = std::max(port.sizes[axis], port.most_sizes[axis]);
    variable.least = std::max({variable.least, port.sizes[axis], port.least_sizes[axis]});
    if (most != LoadedModel::Port::unknown) variable.most = std::min(variable.most, most);
  }
  if (variable.most == no_end) bound_by_constraints(variable);
  if (variable.most == no_end) {
    std::string name = name_of(model_, equal.front());
    if (std::ranges::count(missing_, name) == 0) missing_.push_back(std::move(name));
    return;
  }
  variable.most = std::min(variable.most, limits::tensor_bytes);
  variable.least = std::min(variable.least, variable.most);
  const auto namesake = std::ranges::find_if(variables_, [&](const Variable& other) {
    return other.least == variable.least && other.most == variable.most &&
           are_namesakes(model_, other.axes.front(), equal.front());
  });
  if (namesake == variables_.end()) return variables_.push_back(variable);
  namesake->axes.insert(namesake->axes.end(), equal.begin(), equal.end());
}

/// An export may leave open a size that only one number suits, such as the width of a cache's
/// heads.
void SizeRanges::bound_by_constraints(Variable& variable) const {
  const auto is_own = [&](InputAxis axis) { return contains(variable.axes, axis); };
  const auto unknown = [](size_t, size_t) { return std::optional<int64_t>(); };
  std::vector<Shape> shapes;
  for (const LoadedModel::Port& port : model_.inputs) shapes.emplace_back(port.sizes);
  runtime::SizeSet sizes(variable.least, limits::tensor_bytes);
  for (const LoadedModel::ShapeConstraint& constraint : model_.constraints) {
    const std::vector<InputAxis> read = axes_read_by(constraint, shapes);
    if (!read.empty() && std::ranges::all_of(read, is_own))
      sizes.restrict_to(constraint.program, unknown);
  }
  const std::optional<int64_t> only = sizes.at_least(0);
  if (only && only == sizes.at_most(limits::tensor_bytes)) variable.least = variable.most = *only;
}

std::vector<Shape> SizeRanges::shapes_at(const Point& point) const {
  std::vector<Shape> shapes = shapes_;
  for (size_t i = 0; i < point.size(); ++i) {
    for (const auto [input, axis] : variables_[i].axes) shapes[input][axis] = point[i];
  }
  return shapes;
}

bool SizeRanges::meet_constraints(Point& point, size_t first) const {
  // What one variable needs may change what suits an earlier one, so there are two rounds.
  for (size_t turn = 0;; ++turn) {
    const std::vector<Shape> shapes = shapes_at(point);
    const auto holds = [&](const auto& constraint) { return is_met(constraint, shapes); };
    if (std::ranges::all_of(model_.constraints, holds)) return true;
    if (turn == 2 * point.size()) return false;
    solve_for((first + turn) % point.size(), point);
  }
}

/// Passes over a constraint that this variable cannot meet by itself.
void SizeRanges::solve_for(size_t variable, Point& point) const {
  const Variable& unknown = variables_[variable];
  const std::vector<Shape> shapes = shapes_at(point);
  const auto moves = [&](InputAxis axis) { return contains(unknown.axes, axis); };
  const auto given = [&](size_t input, size_t axis) -> std::optional<int64_t> {
    if (input >= shapes.size() || axis >= shapes[input].size()) return 0;
    if (moves({static_cast<uint32_t>(input), static_cast<uint32_t>(axis)})) return std::nullopt;
    return shapes[input][axis];
  };
  runtime::SizeSet sizes(unknown.least, unknown.most);
  for (const LoadedModel::ShapeConstraint& constraint : model_.constraints) {
    if (std::ranges::none_of(axes_read_by(constraint, shapes), moves)) continue;
    runtime::SizeSet fewer = sizes;
    if (fewer.restrict_to(constraint.program, given) && fewer.at_least(0)) sizes = std::move(fewer);
  }
  const std::optional<int64_t> below = sizes.at_most(point[variable]);
  point[variable] = below ? *below : sizes.at_least(point[variable]).value_or(point[variable]);
}

}  // namespace pith
