#include "converter/onnx/composition.h"

#include <algorithm>
#include <optional>

#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"

namespace pith {
namespace {

using Port = Composition::Port;
using Stage = Composition::Stage;
using Side = std::vector<std::string> Stage::*;

std::optional<Port> last_named(std::span<const Stage> stages, Side side, const std::string& name) {
  for (size_t stage = stages.size(); stage-- > 0;) {
    const std::vector<std::string>& names = stages[stage].*side;
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index < names.size()) return Port{stage, index};
  }
  return std::nullopt;
}

Port end_of_wire(std::span<const Stage> stages, Side side, const std::string& name) {
  if (const std::optional<Port> port = last_named(stages, side, name)) return *port;
  std::vector<std::string_view> known;
  for (const Stage& stage : stages) {
    known.insert(known.end(), (stage.*side).begin(), (stage.*side).end());
  }
  throw_unknown(side == &Stage::inputs ? "--wire input" : "--wire output", name, known);
}

/// Refuses a wire that would feed nothing.
void check_wire(std::span<const Stage> stages, const std::string& from, const std::string& to) {
  if (stages.size() == 1) {
    throw Error(ErrorKind::usage,
                "--wire needs --prepend or --append. To feed the next run, use --state");
  }
  if (!last_named(stages, &Stage::outputs, from) && last_named(stages, &Stage::inputs, from) &&
      last_named(stages, &Stage::outputs, to)) {
    throw Error(ErrorKind::usage, "the output comes first, as in --wire {}={}", to, from);
  }
  const Port output = end_of_wire(stages, &Stage::outputs, from);
  const Port input = end_of_wire(stages, &Stage::inputs, to);
  if (last_named(stages.first(input.stage), &Stage::outputs, from)) return;
  throw Error(ErrorKind::usage,
              "--wire {}={} leads backwards: '{}', which has that output, does not run before '{}'",
              from, to, stages[output.stage].name, stages[input.stage].name);
}

}  // namespace

Composition::Composition(std::span<const Stage> stages, size_t main, const Wires& wires) {
  for (const auto& [input, output] : wires) check_wire(stages, output, input);

  const auto name_of = [&](Port output) { return stages[output.stage].outputs[output.index]; };
  std::map<std::string, Port> given;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const auto& [label, wanted, results] = stages[stage];
    const auto named_source = [&](const std::string& input) -> std::optional<Port> {
      if (const auto wire = wires.find(input); wire != wires.end()) {
        const auto wired = last_named(stages.first(stage), &Stage::outputs, wire->second);
        if (wired) return wired;
      }
      const auto namesake = std::ranges::find(outputs, input, name_of);
      return namesake == outputs.end() ? std::nullopt : std::optional(*namesake);
    };
    const bool by_position = stage >= main && !outputs.empty() &&
                             std::ranges::none_of(wanted, [&](const std::string& input) {
                               return named_source(input).has_value();
                             });
    if (by_position && wanted.empty()) {
      throw Error(ErrorKind::usage, "'{}' has no input to join to", label);
    }

    std::vector<Port> taken;
    for (size_t index = 0; index < wanted.size(); ++index) {
      const Port input = {stage, index};
      const auto source = by_position && index == 0 ? outputs.front() : named_source(wanted[index]);
      if (source) {
        links.push_back({input, taken.emplace_back(*source), true});
      } else if (const Port first = given.emplace(wanted[index], input).first->second;
                 first.stage != stage) {
        links.push_back({input, first, false});
      } else {
        inputs.push_back(input);
      }
    }

    auto place = std::ranges::find_first_of(outputs, taken);
    for (size_t index = 0; index < results.size(); ++index) {
      place = outputs.insert(place, {stage, index}) + 1;
    }
    std::erase_if(outputs, [&](Port output) { return std::ranges::count(taken, output) > 0; });
  }

  std::map<std::string, size_t> makers;
  for (const Port output : outputs) {
    if (output.stage < main) {
      throw Error(ErrorKind::usage,
                  "no input is named as the output '{0}' of '{1}'. Say which one it feeds, with "
                  "--wire {0}=INPUT",
                  name_of(output), stages[output.stage].name);
    }
    const size_t first = makers.emplace(name_of(output), output.stage).first->second;
    if (first == output.stage) continue;
    throw Error(ErrorKind::usage, "both '{}' and '{}' have an output '{}'", stages[first].name,
                stages[output.stage].name, name_of(output));
  }
}

}  // namespace pith
