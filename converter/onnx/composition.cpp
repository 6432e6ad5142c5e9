#include "converter/onnx/composition.h"

#include <algorithm>
#include <map>

#include "optimizer/errors/error.h"

namespace pith {

Composition::Composition(std::span<const Stage> stages, size_t main) {
  const auto name_of = [&](Port output) { return stages[output.stage].outputs[output.index]; };
  std::map<std::string, Port> given;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const auto& [label, wanted, results] = stages[stage];
    const auto namesake = [&](const std::string& input) {
      return std::ranges::find(outputs, input, name_of);
    };
    const bool by_position = stage >= main && !outputs.empty() &&
                             std::ranges::all_of(wanted, [&](const std::string& input) {
                               return namesake(input) == outputs.end();
                             });
    if (by_position && wanted.empty()) {
      throw Error(ErrorKind::usage, "'{}' has no input to join to", label);
    }

    std::vector<Port> taken;
    for (size_t index = 0; index < wanted.size(); ++index) {
      const Port input = {stage, index};
      const auto source = by_position && index == 0 ? outputs.begin() : namesake(wanted[index]);
      if (source != outputs.end()) {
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
      throw Error(ErrorKind::usage, "no input is named as the output '{}' of '{}'", name_of(output),
                  stages[output.stage].name);
    }
    const size_t first = makers.emplace(name_of(output), output.stage).first->second;
    if (first == output.stage) continue;
    throw Error(ErrorKind::usage, "both '{}' and '{}' have an output '{}'", stages[first].name,
                stages[output.stage].name, name_of(output));
  }
}

}  // namespace pith
