// A run reads each variable first, and assigns it last. Three things shape the rest:
//
// - READ_VARIABLE takes its shape from the variable only if its result has no rank, and XNNPACK
//   must see a rank. So another operator stands between the two.
// - XNNPACK would take over variables of floats, and hold them to one size. So they hold the
//   floats' bits as integers, and that other operator is a BITCAST.
// - CALL_ONCE has no inputs. Where a first shape depends on them, it sets a flag instead, on which
//   the next run branches.
#include "converter/litert/states.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "converter/litert/legalize.h"
#include "converter/litert/model/emitter.h"
#include "converter/litert/selection.h"
#include "converter/pith/constraints.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/formula.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

constexpr std::string_view reset_key = "reset_state";
constexpr std::string_view get_key = "get_state";
constexpr std::string_view set_key = "set_state";
/// A state's number follows it. The value has its ports' positions, how it starts, and on
/// a line of its own its output's name.
constexpr std::string_view state_key = "pith.state.";

struct Variable {
  /// Returns the type that holds its bits.
  ElementType held() const {
    return port.element == f32 ? i32 : port.element == f16 ? i16 : port.element;
  }

  Tensor port;
  std::string container = "state";
};

/// It is true until the states have their first shapes.
const Variable is_fresh = {{"is_fresh", boolean, {1}, {1}}, "pith"};

Constant flag(bool value) {
  return Constant::of_integers(boolean, {1}, std::array{int64_t{value}});
}

/// Appends operators on variables to a subgraph.
struct Access : Emitter {
  using Emitter::Emitter;

  /// All handles come first. LiteRT keeps them beside the widened weights, which it would move for
  /// each one that it came upon later.
  TensorId handle(const Variable& variable) {
    const Attributes names = {{"container", variable.container}, {"name", variable.port.name}};
    const auto place = std::ranges::find_if(graph_.operators, [&](const Operator& op) {
      return op.builtin == B::var_handle ? op.options == names : op.builtin != B::call_once;
    });
    if (place != graph_.operators.end() && place->builtin == B::var_handle)
      return place->outputs[0];
    const TensorId id = graph_.add(Tensor{variable.port.name, none});
    graph_.operators.insert(place, {B::var_handle, {}, names, {id}});
    return id;
  }

  void read(const Variable& variable, TensorId result) {
    Tensor bits = {variable.port.name, variable.held(), variable.port.shape, variable.port.shape};
    if (variable.port.is_dynamic()) bits = {bits.name, bits.element, {}, {}, false};
    const TensorId held = emit({B::read_variable, {handle(variable)}}, bits);
    emit({B::bitcast, {held}, {}, {result}});
  }

  void assign(const Variable& variable, TensorId value) {
    const Tensor given = graph_.tensors[value];
    if (given.element != variable.held() || given.scales) {
      value = emit({B::bitcast, {value}},
                   {given.name, variable.held(), given.shape, given.signature, given.ranked});
    }
    emit({B::assign_variable, {handle(variable), value}});
  }

  void assign(const Variable& variable, const Constant& value) {
    assign(variable, graph_.add(value, variable.port.name));
  }

  void assign_zeros(const Variable& variable, TensorId shape) {
    const auto& [name, element, sizes, signature] = std::tie(
        variable.port.name, variable.port.element, variable.port.shape, variable.port.signature);
    const Constant zero = Constant::of_integers(variable.held(), {}, std::array{int64_t{}});
    assign(variable, emit({B::broadcast_to, {graph_.add(zero), shape}},
                          {name, variable.held(), sizes, signature}));
  }
};

bool starts_from_inputs(const Module& module, const Module::State& state) {
  return !module.inputs[state.input].default_value &&
         !std::ranges::all_of(state.initial_shape, &Size::is_constant);
}

std::vector<bool> state_inputs(const Module& module) {
  std::vector<bool> is_state(module.inputs.size());
  for (const Module::State& state : module.states) is_state[state.input] = true;
  return is_state;
}

/// Returns a module that works out the first shapes that depend on the inputs, from those that it
/// needs.
std::unique_ptr<Module> first_shapes(const Module& legal) {
  std::unique_ptr<Module> module = legal.clone();
  Region& body = module->body();
  body.clear();
  module->output_names.clear();
  Values sources;
  for (const std::vector<bool> is_state = state_inputs(legal); Value* input : body.arguments()) {
    if (!is_state[input->index()]) sources.push_back(input);
  }
  Builder builder(body);
  Values shapes;
  for (const Module::State& state : std::exchange(module->states, {})) {
    if (!starts_from_inputs(legal, state)) continue;
    Value* shape =
        builder.sizes(state.initial_shape, [&](Size size) { return find_axis(sources, size); });
    if (shape == nullptr) throw std::logic_error("a state's first shape is out of reach");
    shapes.push_back(&builder.cast(*shape, i32));
    module->output_names.push_back(legal.inputs[state.input].name);
  }
  builder.yield(shapes);
  std::vector<bool> unused;
  for (const Value* input : body.arguments()) unused.push_back(input->uses().empty());
  body.drop_arguments(unused);
  std::erase_if(module->inputs, [&](const Module::Input& input) {
    return unused[std::ranges::find(legal.inputs, input.name, &Module::Input::name) -
                  legal.inputs.begin()];
  });
  return module;
}

class Keeper {
 public:
  Keeper(TfliteModel& model, const Module& module)
      : model_(model), module_(module), main_(std::move(model.subgraphs.front())) {
    for (const Module::State& state : module.states) {
      variables_.push_back({main_.tensors[main_.inputs[state.input]]});
      needs_flag_ |= starts_from_inputs(module, state);
    }
  }

  void run(const OptimizeOptions& options) {
    Subgraph first;
    start_over(first);
    start_once_ = {B::call_once, {}, {{"subgraph", add(std::move(first))}}};

    Subgraph reset = signature(reset_key);
    start_over(reset);
    add(std::move(reset));
    add(getter());
    add(setter());

    std::vector<Operator> body = std::exchange(main_.operators, {start_once_});
    if (needs_flag_) start_if_fresh(options);
    Access main(main_);
    std::vector<TensorId> ports;
    for (size_t i = 0; i < variables_.size(); ++i) {
      main.read(variables_[i], ports.emplace_back(main_.inputs[module_.states[i].input]));
    }
    std::ranges::move(body, std::back_inserter(main_.operators));
    for (size_t i = 0; i < variables_.size(); ++i) {
      main.assign(variables_[i], ports.emplace_back(main_.outputs[module_.states[i].output]));
    }
    const auto is_state = [&](TensorId id) { return std::ranges::count(ports, id) > 0; };
    std::erase_if(main_.inputs, is_state);
    std::erase_if(main_.outputs, is_state);
    model_.subgraphs.front() = std::move(main_);
  }

 private:
  int64_t add(Subgraph graph) {
    model_.subgraphs.push_back(std::move(graph));
    return std::ssize(model_.subgraphs) - 1;
  }

  Subgraph signature(std::string_view key) const {
    return {.operators = {start_once_}, .signature_key = std::string(key)};
  }

  /// A state whose first shape must wait for the inputs has no elements until then.
  void start_over(Subgraph& graph) const {
    Access access(graph);
    for (size_t i = 0; i < variables_.size(); ++i) {
      const Module::State& state = module_.states[i];
      std::vector<int64_t> sizes;
      for (const Size size : state.initial_shape) sizes.push_back(size.constant().value_or(0));
      if (const std::optional<Constant>& given = module_.inputs[state.input].default_value) {
        access.assign(variables_[i], *given);
      } else if (sizes.empty()) {
        access.assign(variables_[i],
                      Constant::of_integers(variables_[i].held(), {}, std::array{int64_t{}}));
      } else {
        access.assign_zeros(variables_[i], access.words(sizes));
      }
    }
    if (needs_flag_) access.assign(is_fresh, flag(true));
  }

  Subgraph getter() const {
    Subgraph graph = signature(get_key);
    for (const Variable& variable : variables_) {
      // It has its input's name, so that `set_state` takes what `get_state` gives.
      Access(graph).read(variable, graph.outputs.emplace_back(graph.add(variable.port)));
    }
    return graph;
  }

  Subgraph setter() const {
    Subgraph graph = signature(set_key);
    Access access(graph);
    for (const Variable& variable : variables_) {
      access.assign(variable, graph.inputs.emplace_back(graph.add(variable.port)));
    }
    if (needs_flag_) access.assign(is_fresh, flag(false));
    return graph;
  }

  void start_if_fresh(const OptimizeOptions& options) {
    const std::unique_ptr<Module> shapes = first_shapes(module_);
    legalize(*shapes, options);
    std::vector<Problem> problems;
    TfliteModel selected = select_operators(*shapes, {}, problems);
    if (!problems.empty() || selected.subgraphs.size() != 1) {
      throw std::logic_error("a state's first shape is not plain arithmetic");
    }
    Subgraph& start = selected.subgraphs.front();
    Access access(start);
    for (const TensorId shape : std::exchange(start.outputs, {})) {
      const auto has_name = [&](const Variable& each) {
        return each.port.name == start.tensors[shape].name;
      };
      access.assign_zeros(*std::ranges::find_if(variables_, has_name), shape);
    }
    access.assign(is_fresh, flag(false));

    std::vector<TensorId> operands = {main_.add(is_fresh.port)};
    Access(main_).read(is_fresh, operands[0]);
    Subgraph go_on;
    for (const TensorId id : start.inputs) {
      const auto name_of = [&](TensorId input) { return main_.tensors[input].name; };
      operands.push_back(*std::ranges::find(main_.inputs, start.tensors[id].name, name_of));
      go_on.inputs.push_back(go_on.add(start.tensors[id]));
    }
    const int64_t then = add(std::move(start));
    main_.operators.push_back(
        {B::if_, operands, {{"then", then}, {"else", add(std::move(go_on))}}});
  }

  TfliteModel& model_;
  const Module& module_;
  Subgraph main_;
  /// They are in the order of the module's states.
  std::vector<Variable> variables_;
  bool needs_flag_ = false;
  Operator start_once_ = {};
};

void keep_unless_empty(Module& module, const Module::State& state) {
  Node& yield = *module.body().last();
  Builder builder(yield);
  const Formula next(builder, yield.input(state.output));
  Value& is_empty = equals(next.count().reshape({}), 0);
  Builder kept = builder.nested();
  kept.yield({module.body().argument(state.input)});
  Builder replaced = builder.nested();
  replaced.yield({next});
  yield.set_input(state.output, builder.emit_if(is_empty, kept.region(), replaced.region())[0]);
}

}  // namespace

void check_states(const Module& module, const ConvertOptions& options) {
  for (const Module::State& state : module.states) {
    const Module::Input& input = module.inputs[state.input];
    const Type& type = module.body().argument(state.input).type;
    if (options.channels_last.contains(input.name)) {
      throw Error(ErrorKind::usage, "--channels-last names '{}', which is a state", input.name);
    }
    if (info(type.element).bits < 8) {
      throw Error(ErrorKind::unsupported,
                  "LiteRT has no variables of {}; leave '{}' out of --state", name_of(type.element),
                  input.name);
    }
    if (!input.default_value && !type.has_rank(state.initial_shape.size())) {
      throw Error(ErrorKind::unsupported,
                  "a LiteRT variable needs a first value, and the graph does not settle the first "
                  "shape of the state '{}', a {}. Set it with --shape or --dim",
                  input.name, to_string(type));
    }
  }
}

void keep_states_unless_empty(Module& module) {
  for (const Module::State& state : module.states) {
    if (state.ignores_empty) keep_unless_empty(module, state);
  }
}

void keep_in_variables(TfliteModel& model, const Module& legal, const OptimizeOptions& options) {
  if (legal.states.empty()) return;
  Keeper(model, legal).run(options);
  for (size_t i = 0; const StoredModel::State& described : describe_states(legal)) {
    const Module::State& state = legal.states[i];
    model.metadata.emplace_back(
        fmt::format("{}{}", state_key, i++),
        fmt::format("{} {} {}\n{}", state.input, state.output, described.start, described.output));
  }
}

std::vector<StoredModel::State> take_states(TfliteModel& model) {
  const auto setter = std::ranges::find(model.subgraphs, set_key, &Subgraph::signature_key);
  if (setter == model.subgraphs.end()) return {};
  Subgraph& main = model.subgraphs.front();
  std::vector<StoredModel::State> states;
  std::map<size_t, TensorId> inputs;
  std::map<size_t, TensorId> outputs;
  for (const TensorId id : setter->inputs) {
    const std::string key = fmt::format("{}{}", state_key, states.size());
    const auto note =
        std::ranges::find(model.metadata, key, [](const auto& each) { return each.first; });
    if (note == model.metadata.end()) break;
    Tensor port = setter->tensors[id];
    StoredModel::State& state = states.emplace_back(StoredModel::State{.input = port.name});
    std::istringstream text(note->second);
    size_t input = 0;
    size_t output = 0;
    std::getline(text >> input >> output >> std::ws, state.start);
    std::getline(text, state.output, '\0');
    model.metadata.erase(note);
    inputs[input] = main.add(port);
    port.name = state.output;
    outputs[output] = main.add(port);
  }
  for (const auto& [places, ports] : {std::pair(inputs, &main.inputs), {outputs, &main.outputs}}) {
    for (const auto [place, id] : places)
      ports->insert(ports->begin() + std::min(place, ports->size()), id);
  }
  for (Subgraph& graph : model.subgraphs) {
    // The subgraph that CALL_ONCE runs is the only one without any port.
    const bool is_apart =
        !graph.signature_key.empty() || graph.inputs.size() + graph.outputs.size() == 0;
    if (is_apart && &graph != &main) graph.operators.clear();
  }
  return states;
}

}  // namespace pith::litert
