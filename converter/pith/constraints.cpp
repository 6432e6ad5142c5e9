#include "tools/cli/contents/size_needs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "runtime_stub/model/input_sizes.h"

namespace pith::cli {
namespace {

using Model = runtime::LoadedModel;

std::string axis_text(const Model& model, uint64_t input, uint64_t axis) {
  return fmt::format("{}[{}]", input < model.inputs.size() ? model.inputs[input].name : "?", axis);
}

/// The values that a program leaves, as formulas. It stops where the program is malformed.
std::vector<std::string> formulas(const Model& model, std::span<const int64_t> program) {
  constexpr std::array forms = {"",
                                "",
                                "({} + {})",
                                "{} * {}",
                                "floor({} / {})",
                                "min({}, {})",
                                "max({}, {})",
                                "broadcast({}, {})",
                                "({} = {})",
                                "({} < {})",
                                "({} ? {} : {})"};
  std::vector<std::string> stack;
  while (!program.empty() && static_cast<uint64_t>(program[0]) < forms.size()) {
    const auto step = static_cast<SizeStep>(program[0]);
    const size_t length = step == SizeStep::constant ? 2 : step == SizeStep::dimension ? 3 : 1;
    const size_t arity = length > 1 ? 0 : step == SizeStep::select ? 3 : 2;
    if (program.size() < length || stack.size() < arity) break;
    std::array<std::string, 3> operands;
    std::move(stack.end() - arity, stack.end(), operands.begin());
    stack.resize(stack.size() - arity);
    stack.push_back(length == 2   ? std::to_string(program[1])
                    : length == 3 ? axis_text(model, program[1], program[2])
                                  : fmt::format(fmt::runtime(forms[program[0]]), operands[0],
                                                operands[1], operands[2]));
    program = program.subspan(length);
  }
  for (std::string& text : stack) {
    if (text.starts_with('(') && text.ends_with(')') && text.find(") * ") == std::string::npos) {
      text = text.substr(1, text.size() - 2);
    }
  }
  return stack;
}

std::vector<Shape> smallest_shapes(const Model& model) {
  std::vector<Shape> shapes;
  for (const Model::Port& input : model.inputs) shapes.emplace_back(input.least_sizes);
  return shapes;
}

/// The demands that read one axis and no other, or just some axes of one name. Those are most often
/// equal, and are described as if they were.
struct LoneAxis {
  bool allows(int64_t size, std::vector<Shape>& shapes) const {
    for (const auto [input, axis] : axes) shapes[input][axis] = size;
    return std::ranges::all_of(demands, [&](auto* demand) { return is_met(*demand, shapes); });
  }

  std::vector<Model::InputAxis> axes;
  std::vector<const Model::ShapeConstraint*> demands;
};

/// Empty unless the demand is one of a `LoneAxis`.
std::vector<Model::InputAxis> lone_axis_of(const Model& model, const Model::ShapeConstraint& demand,
                                           std::span<const Shape> shapes) {
  std::vector<Model::InputAxis> axes = axes_read_by(demand, shapes);
  const auto is_like_first = [&](Model::InputAxis axis) {
    return are_namesakes(model, axis, axes[0]);
  };
  if (!std::ranges::all_of(axes, is_like_first)) axes.clear();
  return axes;
}

std::vector<LoneAxis> lone_axes(const Model& model, std::span<const Shape> shapes) {
  std::vector<LoneAxis> all;
  for (const Model::ShapeConstraint& demand : model.demands) {
    const std::vector<Model::InputAxis> axes = lone_axis_of(model, demand, shapes);
    if (axes.empty()) continue;
    auto lone = std::ranges::find_if(
        all, [&](const LoneAxis& other) { return std::ranges::is_permutation(other.axes, axes); });
    if (lone == all.end()) lone = all.insert(lone, {axes});
    lone->demands.push_back(&demand);
  }
  return all;
}

/// Empty where every size from 1 up works.
std::string working_sizes(const LoneAxis& lone, std::vector<Shape> shapes) {
  constexpr int64_t all_tried = 520;
  constexpr int64_t far = int64_t{1} << 24;
  const auto works = [&](int64_t size) { return lone.allows(size, shapes); };
  std::vector<SizeRange> runs;
  for (int64_t size = 1; size <= all_tried; ++size) {
    if (!works(size)) continue;
    if (runs.empty() || runs.back().most != size - 1) runs.push_back({size});
    runs.back().most = size;
  }
  if (runs.empty()) return fmt::format("is more than {}", all_tried);
  if (runs.size() == 1 && runs[0].most == all_tried) {
    if (works(far)) return runs[0].least > 1 ? fmt::format("is at least {}", runs[0].least) : "";
    runs[0].most = *std::ranges::partition_point(std::views::iota(all_tried, far), works) - 1;
  }
  constexpr size_t most_runs = 4;
  std::vector<std::string> texts;
  for (const auto [least, most] : runs | std::views::take(most_runs)) {
    texts.push_back(least == most ? std::to_string(least) : fmt::format("{}..{}", least, most));
  }
  std::string text = fmt::format("is {}", fmt::join(texts, " or "));
  if (runs.size() <= most_runs) return text;
  const int64_t unit = runs[3].most - runs[2].most;
  const auto multiples = std::views::iota(int64_t{1}, all_tried / unit + 1);
  const bool has_unit = std::ranges::all_of(multiples, [&](int64_t k) { return works(k * unit); });
  return text + " and so on" + (has_unit ? fmt::format(", such as any multiple of {}", unit) : "");
}

/// Many demands only rule out empty tensors or unequal sizes of one name, which is not worth a
/// reader's time.
bool refuses_usual_sizes(const Model& model, const Model::ShapeConstraint& demand,
                         std::vector<Shape> shapes) {
  constexpr std::array<int64_t, 7> usual = {1, 2, 7, 32, 45, 224, 5000};
  const std::vector<Model::InputAxis> axes = axes_read_by(demand, shapes);
  for (size_t trial = 0; trial < usual.size() * usual.size(); ++trial) {
    for (const Model::InputAxis axis : axes) {
      const auto is_namesake = [&](Model::InputAxis other) {
        return are_namesakes(model, axis, other);
      };
      const size_t first = std::ranges::find_if(axes, is_namesake) - axes.begin();
      shapes[axis.input][axis.axis] = usual[(trial + trial / usual.size() * first) % usual.size()];
    }
    if (!is_met(demand, shapes)) return true;
  }
  return false;
}

std::string first_value(const Model& model, const Model::State& state) {
  const Model::Port& input = model.inputs[state.input];
  if (input.default_constant != runtime::no_value) return "its default";
  if (state.initial_shape.empty() && !input.sizes.empty()) return "what the app sets";
  return fmt::format("zeros [{}]", fmt::join(formulas(model, state.initial_shape), ","));
}

}  // namespace

std::vector<DemandReport> describe_demands(const Model& model) {
  const std::vector<Shape> shapes = smallest_shapes(model);
  std::vector<DemandReport> reports;
  for (const LoneAxis& lone : lone_axes(model, shapes)) {
    const std::string sizes = working_sizes(lone, shapes);
    if (sizes.empty()) continue;
    reports.push_back({axis_text(model, lone.axes[0].input, lone.axes[0].axis) + " " + sizes,
                       lone.demands.front()->origin});
  }
  for (const auto& [first, second] : model.equal_axes) {
    reports.push_back({axis_text(model, first.input, first.axis) + " = " +
                       axis_text(model, second.input, second.axis)});
  }
  for (const Model::ShapeConstraint& demand : model.demands) {
    if (!lone_axis_of(model, demand, shapes).empty()) continue;
    if (!refuses_usual_sizes(model, demand, shapes)) continue;
    reports.push_back(
        {fmt::to_string(fmt::join(formulas(model, demand.program), " or ")), demand.origin});
  }
  return reports;
}

std::vector<StateReport> describe_states(const Model& model) {
  std::vector<StateReport> reports;
  for (const Model::State& state : model.states) {
    reports.push_back({model.outputs[state.output].name, model.inputs[state.input].name,
                       first_value(model, state)});
    if (state.grows()) reports.back().growing_axis = state.growing_axis;
  }
  return reports;
}

std::optional<std::vector<Shape>> largest_shapes(const Model& model) {
  std::vector<Shape> shapes;
  for (const Model::Port& input : model.inputs) {
    const auto is_open = [](int64_t most) { return most < 0 || most > limits::tensor_bytes; };
    if (!input.has_rank || input.type.container != Container::tensor ||
        std::ranges::any_of(input.most_sizes, is_open)) {
      return std::nullopt;
    }
    shapes.emplace_back(input.most_sizes);
  }
  constexpr int64_t most_steps = 4096;
  // Single axes go first, so that their namesakes can follow them down.
  std::vector<LoneAxis> lones = lone_axes(model, shapes);
  std::ranges::stable_partition(lones, [](const LoneAxis& lone) { return lone.axes.size() == 1; });
  for (const LoneAxis& lone : lones) {
    int64_t size = limits::tensor_bytes;
    for (const auto [input, axis] : lone.axes) size = std::min(size, shapes[input][axis]);
    const int64_t last = std::max<int64_t>(size - most_steps, 0);
    while (!lone.allows(size, shapes) && size > last) --size;
  }
  for (const auto& [first, second] : model.equal_axes) {
    shapes[second.input][second.axis] = shapes[first.input][first.axis];
  }
  return shapes;
}

}  // namespace pith::cli
