#include "converter/pith/constraints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "runtime_stub/model/size_set.h"

namespace pith {
namespace {

using runtime::SizeSet;

/// An input, and an axis of it.
using Axis = std::pair<size_t, size_t>;

/// A bound beyond this size is not worth a reader's time.
constexpr int64_t largest_described = int64_t{1} << 30;

/// Returns the sizes of all the inputs' axes.
std::map<Axis, Size> input_sizes(const Module& module) {
  std::map<Axis, Size> sizes;
  for (size_t input = 0; input < module.inputs.size(); ++input) {
    const Type type = input_type(module, input);
    for (size_t axis = 0; type.ranked() && axis < type.rank(); ++axis) {
      sizes[{input, axis}] = type.size(axis);
    }
  }
  return sizes;
}

std::string label_of(const Module& module, Axis axis) {
  return fmt::format("{}[{}]", module.inputs[axis.first].name, axis.second);
}

/// Returns the values that a program leaves, or none if it is malformed.
Sizes run(std::span<const int64_t> program, const std::map<Axis, Size>& sizes,
          std::set<Axis>* read = nullptr) {
  const auto size_at = [&](size_t input, size_t axis) -> std::optional<Size> {
    if (!sizes.contains({input, axis})) return std::nullopt;
    if (read != nullptr) read->insert({input, axis});
    return sizes.at({input, axis});
  };
  Sizes values;
  return run_size_program(program, size_at, values) ? values : Sizes();
}

/// Spells a size as a formula, in which each symbol is the first axis that has it.
struct Formulas {
  std::string of(Size size, bool is_operand = false) const {
    if (size.is_constant() || size.is_invalid()) return to_string(size);
    const auto axis = std::ranges::find(sizes, size, &std::pair<const Axis, Size>::second);
    if (axis != sizes.end()) return label_of(module, axis->first);
    const std::optional<SizeOperation> last = last_operation(size);
    if (!last) return "?";
    const auto infix = [&](Size a, std::string_view sign, Size b) {
      const std::string text = fmt::format("{} {} {}", of(a), sign, of(b));
      return is_operand ? "(" + text + ")" : text;
    };
    const auto opposite = last_operation(1 - size);
    if (opposite && (opposite->step == SizeStep::less || opposite->step == SizeStep::equal)) {
      return infix(opposite->operands[0],
                   opposite->step == SizeStep::less ? ">=" : "!=", opposite->operands[1]);
    }
    const Size a = last->operands[0];
    const Size b = last->operands[1];
    switch (last->step) {
      case SizeStep::add: return less(b, 1).holds() ? infix(a, "-", 0 - b) : infix(a, "+", b);
      case SizeStep::mul: return fmt::format("{} * {}", of(a, true), of(b, true));
      case SizeStep::floor_div: return fmt::format("floor({} / {})", of(a, true), of(b, true));
      case SizeStep::equal: return infix(a, "=", b);
      case SizeStep::less: return infix(a, "<", b);
      default: break;
    }
    return fmt::format("{}({})",
                       *alternative(alternatives_of<SizeStep>, static_cast<int>(last->step)),
                       list(last->operands, ", "));
  }

  std::string list(std::span<const Size> all, std::string_view separator) const {
    const auto spell = [this](Size size) { return of(size); };
    return fmt::to_string(fmt::join(all | std::views::transform(spell), separator));
  }

  const Module& module;
  const std::map<Axis, Size>& sizes;
};

/// The constraints, solved as far as they are on one axis, or on some axes of one name.
struct Solution {
  struct Unknown {
    std::set<Axis> axes;
    std::string origin;
    SizeSet sizes;
  };

  Solution(const std::map<Axis, Size>& sizes, std::span<const ShapeConstraint> constraints) {
    for (const ShapeConstraint& constraint : constraints) {
      std::set<Axis> axes;
      if (run(constraint.program, sizes, &axes).empty() || axes.empty()) continue;
      const std::string_view name = name_of(sizes.at(*axes.begin()));
      const auto is_namesake = [&](Axis axis) { return name_of(sizes.at(axis)) == name; };
      const bool has_one =
          axes.size() == 1 || (!name.empty() && std::ranges::all_of(axes, is_namesake));
      if (!has_one || !solve(axes, constraint)) others.push_back(&constraint);
    }
  }

  bool solve(const std::set<Axis>& axes, const ShapeConstraint& constraint) {
    auto unknown = std::ranges::find(unknowns, axes, &Unknown::axes);
    if (unknown == unknowns.end())
      unknown = unknowns.insert(unknown, {axes, "", {1, limits::tensor_bytes}});
    const int64_t before = unknown->sizes.count(1, largest_described);
    const auto none_given = [](size_t, size_t) { return std::optional<int64_t>(); };
    if (!unknown->sizes.restrict_to(constraint.program, none_given)) return false;
    const bool narrows = unknown->sizes.count(1, largest_described) < before;
    if (narrows && unknown->origin.empty()) unknown->origin = constraint.origin;
    return true;
  }

  std::vector<Unknown> unknowns;
  std::vector<const ShapeConstraint*> others;
};

/// Returns the last size of the run of members that starts at `first`.
int64_t end_of_run(const SizeSet& sizes, int64_t first) {
  const auto is_unbroken = [&](int64_t last) { return sizes.count(first, last) > last - first; };
  const auto lasts = std::views::iota(first, std::max(first, largest_described) + 1);
  return first + (std::ranges::partition_point(lasts, is_unbroken) - lasts.begin()) - 1;
}

/// Describes the sizes that work, or returns an empty text if all do.
std::string working_sizes(const SizeSet& sizes) {
  constexpr size_t most_runs = 4;
  const std::optional<int64_t> least = sizes.at_least(1);
  if (!least) return "is 0";
  std::vector<std::string> runs;
  std::optional<int64_t> first = least;
  while (first && runs.size() < most_runs) {
    const int64_t last = end_of_run(sizes, *first);
    const bool is_endless = last >= largest_described;
    if (is_endless && *first == 1) return "";
    runs.push_back(is_endless       ? fmt::format("at least {}", *first)
                   : *first == last ? std::to_string(last)
                                    : fmt::format("{}..{}", *first, last));
    first = is_endless ? std::nullopt : sizes.at_least(last + 1);
  }
  std::string text = fmt::format("is {}", fmt::join(runs, " or "));
  if (!first) return text;
  text += " and so on";
  const int64_t most = *sizes.at_most(limits::tensor_bytes);
  if (most < largest_described) text += fmt::format(" up to {}", most);
  if (const std::optional<int64_t> unit = sizes.unit()) {
    text += fmt::format(", such as any multiple of {}", *unit);
    if (*least > *unit) text += fmt::format(" from {} on", *least);
  }
  return text;
}

/// Gives each name, and each open axis without one, a symbol that is no less than it must be.
std::map<Axis, Size> with_lower_bounds(const std::map<Axis, Size>& sizes, const Solution& solution,
                                       SizeAlgebra& algebra) {
  std::map<Axis, Size> bounded = sizes;
  std::map<std::string_view, Size> named;
  for (auto& [axis, size] : bounded) {
    if (size.is_constant()) continue;
    int64_t least = 1;
    for (const Solution::Unknown& unknown : solution.unknowns) {
      if (unknown.axes.contains(axis))
        least = std::max(least, unknown.sizes.at_least(1).value_or(1));
    }
    const std::string_view name = name_of(size);
    size = algebra.dimension({}, least);
    if (!name.empty()) size = named.emplace(name, size).first->second;
  }
  return bounded;
}

}  // namespace

std::vector<StoredModel::Constraint> describe_constraints(
    const Module& module, std::span<const ShapeConstraint> constraints) {
  const std::map<Axis, Size> sizes = input_sizes(module);
  const Solution solution(sizes, constraints);
  std::vector<StoredModel::Constraint> described;
  const auto add = [&](std::string condition, const std::string& origin) {
    if (std::ranges::count(described, condition, &StoredModel::Constraint::condition) > 0) return;
    described.push_back({std::move(condition), origin});
  };
  for (const auto& [axes, origin, working] : solution.unknowns) {
    const std::string text = working_sizes(working);
    if (!text.empty()) add(label_of(module, *axes.begin()) + " " + text, origin);
  }

  SizeAlgebra algebra;
  const std::map<Axis, Size> bounded = with_lower_bounds(sizes, solution, algebra);
  for (const ShapeConstraint* constraint : solution.others) {
    std::vector<Size> ways;
    std::ranges::remove_copy(run(constraint->program, bounded), std::back_inserter(ways), Size(0));
    if (ways.empty() || std::ranges::any_of(ways, &Size::is_constant)) continue;
    add(Formulas{module, bounded}.list(ways, " or "), constraint->origin);
  }
  return described;
}

std::vector<StoredModel::State> describe_states(const Module& module) {
  const std::map<Axis, Size> sizes = input_sizes(module);
  std::vector<StoredModel::State> states;
  for (const Module::State& state : module.states) {
    const Module::Input& input = module.inputs[state.input];
    std::string start =
        fmt::format("zeros [{}]", Formulas{module, sizes}.list(state.initial_shape, ","));
    if (state.initial_shape.empty() && sizes.contains({state.input, 0}))
      start = "what the app sets";
    if (input.default_value) start = "its default";
    states.push_back({module.output_names[state.output], input.name, start, state.growing_axis});
    if (state.port_element) {
      states.back().narrow_element = module.body().argument(state.input).element();
    }
    if (state.window > 0) states.back().window = state.window;
  }
  return states;
}

}  // namespace pith
