#include "converter/state/states.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "converter/state/first_shapes.h"
#include "converter/state/flow.h"
#include "converter/state/pairing.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Returns the input's name for an output's, if the pattern `from` matches that.
std::optional<std::string> substitute(std::string_view name, std::string_view from,
                                      std::string to) {
  const size_t star = from.find('*');
  if (star == std::string_view::npos) return name == from ? std::optional(to) : std::nullopt;
  const size_t fixed = from.size() - 1;
  if (name.size() < fixed || !name.starts_with(from.substr(0, star)) ||
      !name.ends_with(from.substr(star + 1))) {
    return std::nullopt;
  }
  return to.replace(to.find('*'), 1, name.substr(star, name.size() - fixed));
}

Pairs named_pairs(const Module& module, const StateOptions& options) {
  Pairs pairs;
  for (const auto& [from, to] : options.pairs) {
    const auto stars = std::ranges::count(from, '*');
    if (stars > 1 || stars != std::ranges::count(to, '*')) {
      throw Error(ErrorKind::usage, "--state {}={} needs one * on each side, or none", from, to);
    }
    const size_t before = pairs.size();
    for (const std::string& output : module.output_names) {
      if (const auto input = substitute(output, from, to)) pairs.emplace_back(output, *input);
    }
    if (pairs.size() > before) continue;
    throw Error(ErrorKind::usage, "--state takes OUTPUT=INPUT, and no output is named '{}'", from);
  }
  return pairs;
}

void add_state(Module& module, const std::string& output, const std::string& input) {
  const Module::State state = {
      static_cast<size_t>(std::ranges::find(module.inputs, input, &Module::Input::name) -
                          module.inputs.begin()),
      static_cast<size_t>(std::ranges::find(module.output_names, output) -
                          module.output_names.begin())};
  if (state.input == module.inputs.size()) {
    throw Error(ErrorKind::usage, "--state pairs '{}' with '{}', which is no input", output, input);
  }
  for (const Module::State& other : module.states) {
    if (other.input == state.input && other.output == state.output) return;
    if (other.input != state.input && other.output != state.output) continue;
    throw Error(ErrorKind::usage, "--state pairs '{}' twice",
                other.input == state.input ? input : output);
  }
  if (!can_carry(module, {state.output, state.input})) {
    throw Error(ErrorKind::usage,
                "the output '{}', a {}, cannot become the input '{}', a {}. A state is a tensor of "
                "a known rank, and an axis that grows must stay open",
                output, to_string(module.body().results()[state.output]->type), input,
                to_string(module.body().argument(state.input).type));
  }
  module.states.push_back(state);
}

Pairs names_of(const Module& module, std::span<const PortPair> pairs) {
  Pairs names;
  for (const auto [output, input] : pairs) {
    names.emplace_back(module.output_names[output], module.inputs[input].name);
  }
  return names;
}

/// Spells out the first few.
std::string as_flags(const Pairs& pairs) {
  constexpr size_t most_shown = 4;
  std::vector<std::string> flags;
  for (const auto& [output, input] : pairs | std::views::take(most_shown)) {
    flags.push_back(fmt::format("--state {}={}", output, input));
  }
  return fmt::format("{}{}", fmt::join(flags, " "), pairs.size() > most_shown ? " ..." : "");
}

void add_likely_states(Module& module) {
  const Pairing pairing = find_pairs(module);
  const Pairs settled = names_of(module, pairing.settled);
  if (!pairing.doubtful.empty()) {
    throw Error(ErrorKind::usage,
                "--state auto cannot tell from the graph whether these pairs are state: {}. Add "
                "those that are{}",
                as_flags(names_of(module, pairing.doubtful)),
                settled.empty() ? "" : ". If some are not, replace auto with " + as_flags(settled));
  }
  for (const auto& [output, input] : settled) add_state(module, output, input);
  if (module.states.empty()) {
    throw Error(ErrorKind::usage,
                "--state auto finds no output that carries state to an input. If one does, name "
                "the two as --state OUTPUT=INPUT");
  }
}

[[noreturn]] void refuse_open_axis(const Module& module, const Module::State& state, size_t axis) {
  const std::string& input = module.inputs[state.input].name;
  const Type& type = module.body().argument(state.input).type;
  const std::string_view name = name_of(type.size(axis));
  throw Error(ErrorKind::usage,
              "the graph does not settle how long axis {} of the state '{}', a {}, is at first. "
              "Set it with {}, or give a range that starts there. Or add --state {}={}, and have "
              "the app set the state before the first run",
              axis, input, to_string(type),
              name.empty() ? fmt::format("--shape {}=...", input) : fmt::format("--dim {}=N", name),
              module.output_names[state.output], input);
}

void check_range(const Module& module, const Module::State& state) {
  const Module::Input& port = module.inputs[state.input];
  for (const auto& [axis, range] : port.ranges) {
    if (state.initial_shape[axis] != 0 || range.least == 0 || port.default_value) continue;
    throw Error(ErrorKind::usage,
                "the state '{}' starts empty, so the range of its axis {} must start at 0",
                port.name, axis);
  }
}

/// The first `named` states may stay without a shape, for the app to set.
void set_first_shapes(Module& module, size_t named) {
  const std::vector<FirstShape> shapes = find_first_shapes(module);
  for (size_t index = 0; index < shapes.size(); ++index) {
    Module::State& state = module.states[index];
    const FirstShape& shape = shapes[index];
    if (const auto open = std::ranges::find(shape, std::optional<Size>()); open != shape.end()) {
      if (index >= named) refuse_open_axis(module, state, open - shape.begin());
      continue;
    }
    for (const std::optional<Size>& size : shape) state.initial_shape.push_back(*size);
    check_range(module, state);
  }
}

}  // namespace

Pairs likely_states(const Module& module) { return names_of(module, find_pairs(module).settled); }

void pair_states(Module& module, const StateOptions& options) {
  if (options.empty()) return;
  for (const auto& [output, input] : named_pairs(module, options)) add_state(module, output, input);
  const size_t named = module.states.size();
  if (options.automatic) add_likely_states(module);
  for (Module::State& state : module.states) {
    state.ignores_empty = has_empty_form(*module.body().results()[state.output]);
  }
  set_first_shapes(module, named);
  std::ranges::sort(module.states, {}, &Module::State::input);
}

}  // namespace pith
