#include "converter/states.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "converter/names.h"
#include "optimizer/error.h"

namespace pith {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// A name's words, without those that say on which side of a run it stands.
std::string stem_of(std::string_view name) {
  constexpr std::string_view sides[] = {"past", "present",  "in",    "out",    "input", "output",
                                        "prev", "previous", "next",  "new",    "old",   "init",
                                        "last", "initial",  "final", "updated"};
  std::string text = lower_case(name);
  if (const size_t at = text.find("key_values"); at != std::string::npos) text.erase(at, 10);
  std::string stem;
  for (auto first = text.begin(); first != text.end();) {
    const auto end = std::find_if_not(first, text.end(), [](uint8_t c) { return std::isalnum(c); });
    const std::string_view word(first, end);
    if (std::ranges::count(sides, word) == 0) stem += word;
    first = end == text.end() ? end : end + 1;
  }
  return stem.empty() && mentions(name, {"past", "present"}) ? "cache" : stem;
}

/// Also as "h0" or "h", and "hn".
bool are_namesakes(const std::string& output, const std::string& input) {
  if (output.empty() || input.empty()) return false;
  if (output == input || output == input + "n") return true;
  return input.ends_with('0') && output == input.substr(0, input.size() - 1) + "n";
}

bool can_carry(const Type& output, const Type& input) {
  return input.is_tensor() && input.ranked() && compatible(output, input);
}

/// The input's name for an output's, if the first pattern matches that.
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
  const Type& from = module.body().results()[state.output]->type;
  const Type& to = module.body().argument(state.input).type;
  if (!can_carry(from, to)) {
    throw Error(ErrorKind::usage,
                "the output '{}', a {}, cannot become the input '{}', a {}. A state is a tensor of "
                "a known rank, and an axis that grows must not be pinned",
                output, to_string(from), input, to_string(to));
  }
  module.states.push_back(state);
}

/// The first size of an input that is no state, and that passes a test.
std::optional<Size> find_given_size(const Module& module,
                                    FunctionRef<bool(Size, size_t axis)> test) {
  for (const Value* input : module.body().arguments()) {
    const Type& type = input->type;
    if (std::ranges::count(module.states, input->index(), &Module::State::input) > 0) continue;
    for (size_t axis = 0; type.is_tensor() && type.ranked() && axis < type.rank(); ++axis) {
      if (test(type.size(axis), axis)) return type.size(axis);
    }
  }
  return std::nullopt;
}

bool is_joined_along(const Value& value, int64_t axis) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const int64_t joined =
        use.user->op() == Op::concat ? use.user->attributes().integer("axis") : INT64_MAX;
    return joined == axis || joined == axis - std::ssize(*value.type.shape);
  });
}

/// Whether it is sure to be empty on some way through any branches, which is how exporters say that
/// a step has nothing new.
bool has_empty_form(const Value& value) {
  if (value.type.ranked() && value.type.count() == 0) return true;
  if (const Node* copy = value.producer(Op::identity)) return has_empty_form(copy->input(0));
  const Node* choice = value.producer(Op::if_);
  return choice != nullptr && std::ranges::any_of(choice->regions(), [&](const Region* branch) {
           return !branch->fails() && has_empty_form(*branch->results()[value.index()]);
         });
}

/// docs/state.md gives these rules.
Size initial_size(const Module& module, const Value& state, size_t axis) {
  const Size size = state.type.size(axis);
  const std::string_view name = name_of(size);
  if (size.is_constant()) return size;
  if (is_joined_along(state, axis)) return 0;
  for (const Use& use : state.uses()) {
    if (use.user->op() != Op::concat) continue;
    for (const Value* part : use.user->inputs()) {
      const auto is_beside = [&](Size other, size_t) {
        return part->type.has_rank(state.type.rank()) && part->type.size(axis) == other;
      };
      if (const std::optional<Size> beside = find_given_size(module, is_beside)) return *beside;
    }
  }
  const auto is_namesake = [&](Size other, size_t) {
    return !name.empty() && name_of(other) == name;
  };
  if (const std::optional<Size> namesake = find_given_size(module, is_namesake)) return *namesake;
  const auto open =
      state.type.rank() - std::ranges::count_if(*state.type.shape, &Size::is_constant);
  const bool is_batch =
      mentions(name, {"batch"}) || (open == 1 && !mentions(name, {"len", "seq", "past"}));
  if (!is_batch) return 0;
  return find_given_size(module, [](Size, size_t at) { return at == 0; }).value_or(1);
}

}  // namespace

Pairs likely_states(const Module& module) {
  std::vector<std::string> stems;
  for (const Module::Input& input : module.inputs) stems.push_back(stem_of(input.name));
  Pairs pairs;
  for (size_t output = 0; output < module.output_names.size(); ++output) {
    const std::string stem = stem_of(module.output_names[output]);
    for (size_t input = 0; input < stems.size(); ++input) {
      if (!are_namesakes(stem, stems[input]) ||
          !can_carry(module.body().results()[output]->type, module.body().argument(input).type)) {
        continue;
      }
      pairs.emplace_back(module.output_names[output], module.inputs[input].name);
      stems[input].clear();
      break;
    }
  }
  return pairs;
}

void pair_states(Module& module, const StateOptions& options) {
  for (const auto& [output, input] : named_pairs(module, options)) add_state(module, output, input);
  if (options.automatic) {
    for (const auto& [output, input] : likely_states(module)) add_state(module, output, input);
    if (module.states.empty()) {
      throw Error(ErrorKind::usage, "--state auto finds no pair; name them as OUTPUT=INPUT");
    }
  }
  std::ranges::sort(module.states, {}, &Module::State::input);
  for (Module::State& state : module.states) {
    const Value& input = module.body().argument(state.input);
    for (size_t axis = 0; axis < input.type.rank(); ++axis) {
      state.initial_shape.push_back(initial_size(module, input, axis));
    }
    state.ignores_empty = has_empty_form(*module.body().results()[state.output]);
    const Module::Input& port = module.inputs[state.input];
    for (const auto& [axis, range] : port.ranges) {
      if (state.initial_shape[axis] != 0 || range.least == 0 || port.default_value) continue;
      throw Error(ErrorKind::usage,
                  "the state '{}' starts empty, so the range of its axis {} must start at 0",
                  port.name, axis);
    }
  }
}

}  // namespace pith
