#include "optimizer/ir/interface.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_program.h"
#include "schema/cache_entry.h"

namespace pith {
namespace {

/// They are checked whenever a shape changes. Any others are left to the run.
constexpr size_t most_constraints = 256;

Type as_shown(Type type, const Module& module, size_t Module::State::* port, size_t index) {
  const auto state = std::ranges::find(module.states, index, port);
  if (state == module.states.end()) return type;
  const bool has_scales = state->port_element && type.element == ElementType::i8;
  type.element = state->port_element.value_or(type.element);
  if (!type.ranked() || type.rank() == 0) return type;
  if (has_scales) type.shape->back() = type.shape->back() - cache_entry::scale_bytes;
  if (state->growing_axis) {
    const auto first = type.shape->begin();
    std::rotate(first, first + 1, first + *state->growing_axis + 1);
  }
  return type;
}

/// Compiles sizes into programs that read the inputs' shapes.
class InputPrograms {
 public:
  explicit InputPrograms(const Module& module) {
    for (size_t input = 0; input < module.inputs.size(); ++input) {
      const Type type = input_type(module, input);
      for (size_t axis = 0; type.is_tensor() && type.ranked() && axis < type.rank(); ++axis) {
        const Size size = (*type.shape)[axis];
        if (!size.is_constant()) axes_.emplace(size.expression(), OperandAxis{input, axis});
      }
    }
  }

  std::optional<std::vector<int64_t>> compile(std::span<const Size> sizes) const {
    return compile_sizes(sizes, [&](Size size) -> std::optional<OperandAxis> {
      const auto found = axes_.find(size.expression());
      return found != axes_.end() ? std::optional(found->second) : std::nullopt;
    });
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

std::optional<std::vector<int64_t>> program_over_inputs(const Module& module,
                                                        std::span<const Size> sizes) {
  return InputPrograms(module).compile(sizes);
}

std::vector<ShapeConstraint> find_constraints(const Module& module) {
  const InputPrograms programs(module);
  std::vector<ShapeConstraint> constraints;
  std::set<std::vector<int64_t>> seen;
  const auto add = [&](std::span<const Size> ways, std::string_view origin) {
    // Arithmetic on data might wrap, which a program's does not.
    if (std::ranges::any_of(ways, involves_data) || std::ranges::count(ways, Size(1)) > 0) return;
    const auto program = programs.compile(ways);
    if (program && seen.insert(*program).second) {
      constraints.push_back({*program, std::string(origin)});
    }
  };
  for (const Module::Demand& demand : module.demands) {
    add(std::array{demand.condition.truth()}, demand.origin);
    if (constraints.size() == most_constraints) return constraints;
  }
  for (const Node* node : module.body().nodes()) {
    for (const Alternatives& ways : open_requirements(*node)) {
      add(ways, node->origins.empty() ? name_of(node->op()) : node->origins[0]);
      if (constraints.size() == most_constraints) return constraints;
    }
  }
  return constraints;
}

}  // namespace pith
