#include "converter/litert/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "converter/litert/model/forms.h"
#include "converter/litert/model/pairs.h"
#include "converter/litert/operators.h"
#include "converter/litert/refusals.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/origins.h"

namespace pith::litert {
namespace {

using enum ElementType;

/// Whether selection has already refused the value where it arose.
bool is_refused(const Value* value) {
  return value != nullptr && value->constant() == nullptr &&
         (!value->type.is_tensor() || !type_code(value->element()) ||
          (!value->type.ranked() &&
           (value->producer() != nullptr ? value->producer()->regions().empty()
                                         : value->region()->owner() == nullptr)));
}

void check_type(const Type& type) {
  if (!type.is_tensor()) refuse("LiteRT has no sequences or optionals", "use tensors in the model");
  if (!type_code(type.element)) {
    refuse(fmt::format("LiteRT has no tensors of {}", name_of(type.element)),
           "export the model with another type");
  }
  if (const auto fixed = type.fixed_shape(); fixed && element_count(*fixed) > INT32_MAX) {
    refuse(fmt::format("LiteRT cannot index all of {}", to_string(type)), "split the tensor");
  }
}

std::string place_of(const Node& node) { return std::string(first_origin(&node, "the outputs")); }

/// What the subgraphs share.
struct Context {
  TfliteModel model;
  SizeGuesses stand_ins;
  std::vector<Problem>& problems;
};

class Selector {
 public:
  explicit Selector(Context& context) : context_(context) {}

  /// Returns the subgraph's index. A loop's body must hand back its captures too, so arguments are
  /// added to the outputs until there are `least_outputs`.
  int64_t select(const Region& region, size_t least_outputs = 0) {
    const size_t index = context_.model.subgraphs.size();
    context_.model.subgraphs.emplace_back();
    const Module& module = region.module();
    const bool is_main = region.owner() == nullptr;
    for (const Value* argument : region.arguments()) {
      const std::string name = is_main ? module.inputs[argument->index()].name : argument->name;
      if (!is_main && !context_.problems.empty() && is_refused(argument)) continue;
      attempt(is_main ? fmt::format("the input '{}'", name) : place_of(*region.owner()), [&] {
        check_type(argument->type);
        if (is_main && !argument->type.ranked()) {
          refuse("LiteRT needs to know how many axes an input has", "give its shape with --shape");
        }
        graph_.inputs.push_back(tensor(*argument));
        graph_.tensors[graph_.inputs.back()].name = name;
      });
    }
    for (const Node* node : region.nodes()) {
      if (!context_.problems.empty() && node->regions().empty() &&
          std::ranges::any_of(node->inputs(), is_refused))
        continue;
      attempt(place_of(*node), [&] { add(*node); });
    }
    if (context_.problems.empty()) {
      for (size_t port = 0; is_main && port < graph_.outputs.size(); ++port) {
        graph_.tensors[graph_.outputs[port]].name = module.output_names[port];
      }
      while (graph_.outputs.size() < least_outputs) {
        graph_.outputs.push_back(graph_.inputs[graph_.outputs.size()]);
      }
      graph_.prune();
    }
    context_.model.subgraphs[index] = std::move(graph_);
    return static_cast<int64_t>(index);
  }

 private:
  void attempt(std::string_view where, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      context_.problems.push_back({error.kind(), std::string(where), error.what()});
    }
  }

  Tensor describe(const Value& value) {
    check_type(value.type);
    Tensor tensor{.name = value.name, .element = value.element(), .ranked = value.type.ranked()};
    for (const Size size : value.type.shape.value_or(std::vector<Size>())) {
      const int64_t stand_in = guess_size(size, context_.stand_ins, 1);
      tensor.shape.push_back(std::clamp<int64_t>(stand_in, size.is_constant() ? 0 : 1, INT32_MAX));
      tensor.signature.push_back(size.is_constant() ? tensor.shape.back() : -1);
    }
    if (const Node* node = value.producer();
        tensor.name.empty() && node != nullptr && !node->origins.empty()) {
      tensor.name = node->origins.front();
    }
    if (value.constant() != nullptr) tensor.data = *value.constant();
    if (const auto grid = carried_grid(value)) tensor.scales = scales_of(*grid, tensor.element);
    return tensor;
  }

  TensorId tensor(const Value& value) {
    if (!tensors_.contains(&value)) tensors_.emplace(&value, graph_.add(describe(value)));
    return tensors_.at(&value);
  }

  std::vector<TensorId> tensors(std::span<Value* const> values) {
    std::vector<TensorId> ids;
    for (const Value* value : values) ids.push_back(tensor(*value));
    return ids;
  }

  Operator control_flow(const Node& node) {
    const size_t carried = node.op() == Op::while_ ? node.inputs().size() : 0;
    const int64_t first = Selector(context_).select(node.region(0));
    const int64_t second = Selector(context_).select(node.region(1), carried);
    if (node.op() == Op::if_) {
      return {Builtin::if_, tensors(node.inputs()), {{"then", first}, {"else", second}}};
    }
    return {Builtin::while_, tensors(node.inputs()), {{"condition", first}, {"body", second}}};
  }

  Operator plain(const Node& node) {
    for (const Values& values : {Values(node.inputs()), Values(node.outputs())}) {
      for (const Value* value : values) {
        if (value != nullptr) check_type(value->type);
      }
    }
    if (!is_ranked(node)) {
      refuse(fmt::format("LiteRT needs to know how many axes {} has", origin_of(node)),
             how_to_fix(node));
    }
    return operator_for(node, graph_, [&](const Value& value) { return tensor(value); });
  }

  void add(const Node& node) {
    if (node.op() == Op::yield) {
      graph_.outputs = tensors(node.inputs());
      return;
    }
    if (takes_result_as_given(node)) return;
    Operator op = node.regions().empty() ? plain(node) : control_flow(node);
    if (const Value* given = result_given_otherwise(node)) redescribe(*given);
    op.outputs = tensors(node.outputs());
    while (op.builtin == Builtin::while_ && op.outputs.size() < op.inputs.size()) {
      Tensor capture = describe(node.input(op.outputs.size()));
      capture.data.reset();
      op.outputs.push_back(graph_.add(std::move(capture)));
    }
    op.has_effect = std::ranges::all_of(node.outputs(), [](Value* y) { return y->uses().empty(); });
    graph_.operators.push_back(std::move(op));
  }

  /// Makes a result the tensor that its readers turn it into.
  void redescribe(const Value& result) {
    Tensor given = describe(result);
    if (result.producer()->op() == Op::non_zero) {
      std::ranges::reverse(given.shape);
      std::ranges::reverse(given.signature);
    } else {
      given.element = i32;
    }
    const TensorId id = tensors_[&result] = graph_.add(std::move(given));
    for (const Use& use : result.uses()) {
      if (!takes_result_as_given(*use.user)) throw std::logic_error("a result is not legalized");
      tensors_[&use.user->output()] = id;
    }
  }

  Context& context_;
  Subgraph graph_;
  std::unordered_map<const Value*, TensorId> tensors_;
};

}  // namespace

TfliteModel select_operators(const Module& legal, const SizeGuesses& stand_ins,
                             std::vector<Problem>& problems) {
  Context context{{.metadata = legal.metadata}, stand_ins, problems};
  Selector(context).select(legal.body());
  return std::move(context.model);
}

}  // namespace pith::litert
