#include "optimizer/ir/interface.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_program.h"

namespace pith {
namespace {

/// They are checked whenever a shape changes. Any others are left to the run.
constexpr size_t most_demands = 256;

Type as_shown(Type type, const Module& module, size_t Module::State::* port, size_t index) {
  const auto state = std::ranges::find(module.states, index, port);
  if (state != module.states.end() && state->growing_axis && type.ranked()) {
    const auto first = type.shape->begin();
    std::rotate(first, first + 1, first + *state->growing_axis + 1);
  }
  return type;
}

/// Visits each size of a tensor input that is not a number.
void for_each_open_axis(const Module& module, FunctionRef<void(Size, InputAxis)> visit) {
  for (uint32_t input = 0; input < module.inputs.size(); ++input) {
    const Type type = input_type(module, input);
    for (uint32_t axis = 0; type.is_tensor() && type.ranked() && axis < type.rank(); ++axis) {
      if (!type.size(axis).is_constant()) visit(type.size(axis), {input, axis});
    }
  }
}

/// Reads sizes that are taken to be equal from one axis, the first that has any of them.
class InputPrograms {
 public:
  explicit InputPrograms(const Module& module) {
    for_each_open_axis(module, [&](Size size, InputAxis at) {
      axes_.emplace(relied_twin(size).expression(), OperandAxis{at.input, at.axis});
    });
  }

  std::optional<std::vector<int64_t>> compile(std::span<const Size> sizes) const {
    return compile_sizes(sizes, [&](Size size) -> std::optional<OperandAxis> {
      const auto found = axes_.find(relied_twin(size).expression());
      return found != axes_.end() ? std::optional(found->second) : std::nullopt;
    });
  }

  bool compares_equals(Size truth) const {
    const std::optional<SizeOperation> last = last_operation(truth);
    return last && last->step == SizeStep::equal &&
           compile({&last->operands[0], 1}) == compile({&last->operands[1], 1});
  }

 private:
  std::unordered_map<const SizeExpression*, OperandAxis> axes_;
};

}  // namespace

Type input_type(const Module& module, size_t index) {
  return as_shown(module.body().argument(index).type, module, &Module::State::input, index);
}

Type output_type(const Module& module, size_t index) {
  return as_shown(module.body().results()[index]->type, module, &Module::State::output, index);
}

std::vector<std::pair<InputAxis, InputAxis>> equal_input_sizes(const Module& module) {
  std::vector<std::pair<InputAxis, InputAxis>> pairs;
  std::unordered_map<const SizeExpression*, InputAxis> first_axes;
  for_each_open_axis(module, [&](Size size, InputAxis here) {
    const auto [first, is_new] = first_axes.emplace(relied_twin(size).expression(), here);
    if (!is_new) pairs.emplace_back(first->second, here);
  });
  return pairs;
}

std::optional<std::vector<int64_t>> program_over_inputs(const Module& module,
                                                        std::span<const Size> sizes) {
  std::unordered_map<const SizeExpression*, OperandAxis> axes;
  for_each_open_axis(module, [&](Size size, InputAxis at) {
    axes.emplace(size.expression(), OperandAxis{at.input, at.axis});
  });
  return compile_sizes(sizes, [&](Size size) -> std::optional<OperandAxis> {
    const auto found = axes.find(size.expression());
    return found != axes.end() ? std::optional(found->second) : std::nullopt;
  });
}

std::vector<Demand> find_demands(const Module& module) {
  const InputPrograms programs(module);
  const auto is_sure = [&](Size truth) { return truth == 1 || programs.compares_equals(truth); };
  std::vector<Demand> demands;
  std::set<std::vector<int64_t>> seen;
  for (const Node* node : module.body().nodes()) {
    for (const Alternatives& ways : open_requirements(*node)) {
      // Arithmetic on data might wrap, which a program's does not.
      if (std::ranges::any_of(ways, involves_data) || std::ranges::any_of(ways, is_sure)) continue;
      const auto program = programs.compile(ways);
      if (!program || !seen.insert(*program).second) continue;
      demands.push_back(
          {*program, std::string(node->origins.empty() ? name_of(node->op()) : node->origins[0])});
      if (demands.size() == most_demands) return demands;
    }
  }
  return demands;
}

}  // namespace pith
