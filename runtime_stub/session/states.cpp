#include "runtime_stub/session/states.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "runtime_stub/catalog/catalog.h"
#include "runtime_stub/model/input_sizes.h"
#include "runtime_stub/model/validate.h"

namespace pith::runtime {
namespace {

constexpr StatusCode invalid = StatusCode::invalid_input;

int64_t length_of(const Tensor& cache) { return cache.shape[0] + cache.dropped; }

/// How a value's elements depend on one input's. Of several ways, the last in this list counts.
enum class Flow : uint8_t { none, unchanged, computed };

/// Follows one input's elements through the graph. Choosing a branch or giving a shape is no flow:
/// an encoder's cache is reshaped by the batch size of the tokens.
class FlowFromInput {
 public:
  FlowFromInput(const LoadedModel& model, size_t input)
      : model_(model), flows_(model.values.size()) {
    flows_[model.subgraphs[0].arguments[input]] = Flow::unchanged;
    follow(model.subgraphs[0]);
  }

  Flow into(const LoadedModel::State& state) const {
    return result(model_.subgraphs[0], state.output);
  }

 private:
  Flow result(const LoadedModel::Subgraph& graph, size_t index) const {
    return graph.results.empty() ? Flow::none : flows_[graph.results[index]];
  }

  void follow(const LoadedModel::Subgraph& graph) {
    for (const NodeId id : graph.nodes) {
      const LoadedModel::Node& node = model_.nodes[id];
      if (node.op == Op::if_) {
        follow_branches(node);
      } else {
        const Flow flow = flow_through(node);
        for (const ValueId value : node.results) flows_[value] = flow;
      }
    }
  }

  void follow_branches(const LoadedModel::Node& node) {
    for (const uint32_t index : node.subgraphs) {
      const LoadedModel::Subgraph& branch = model_.subgraphs[index];
      for (size_t i = 0; i < branch.arguments.size(); ++i) {
        flows_[branch.arguments[i]] = flows_[node.operands[i + 1]];
      }
      follow(branch);
      for (size_t i = 0; i < node.results.size(); ++i) {
        Flow& flow = flows_[node.results[i]];
        flow = std::max(flow, result(branch, i));
      }
    }
  }

  Flow flow_through(const LoadedModel::Node& node) const {
    if (node.op == Op::identity) return flows_[node.operands[0]];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.operands[i] == no_value || info(node.op).size_operands.contains(i)) continue;
      if (flows_[node.operands[i]] != Flow::none) return Flow::computed;
    }
    return Flow::none;
  }

  const LoadedModel& model_;
  std::vector<Flow> flows_;
};

bool is_side_state(const LoadedModel& model, const LoadedModel::State& state,
                   std::span<const FlowFromInput> inputs) {
  const Flow own = inputs[state.input].into(state);
  if (own == Flow::computed || (own == Flow::none && !state.ignores_empty)) return false;
  for (const LoadedModel::State& other : model.states) {
    if (&other != &state && inputs[other.input].into(state) != Flow::none) return false;
  }
  // Later layers' caches also draw on the encoder, but the first layer's do not.
  return std::ranges::any_of(model.states, [&](const LoadedModel::State& cache) {
    const auto feeds_both = [&](const FlowFromInput& input) {
      return &input != &inputs[state.input] && input.into(state) != Flow::none &&
             input.into(cache) != Flow::none;
    };
    return cache.grows() && std::ranges::none_of(inputs, feeds_both);
  });
}

/// Says of each state whether it is like an encoder's cache in a merged decoder: some branch of the
/// model leaves it as it is, and the others compute it from no state, and from none of the inputs
/// that the entries of some growing cache come from.
std::vector<bool> find_side_states(const LoadedModel& model) {
  std::vector<FlowFromInput> inputs;
  for (size_t input = 0; input < model.inputs.size(); ++input) inputs.emplace_back(model, input);
  std::vector<bool> sides;
  for (const LoadedModel::State& state : model.states)
    sides.push_back(is_side_state(model, state, inputs));
  return sides;
}

}  // namespace

States::States(const LoadedModel& model, Memory& memory, KernelContext& context)
    : model_(model), memory_(memory), context_(context), kept_(model.states.size()) {}

Shape States::shown_shape(const LoadedModel::State& state, const Tensor& stored) {
  Shape shape = stored.shape;
  if (state.window > 0) shape[0] += stored.dropped;
  return state.shown(shape);
}

void States::rearrange(const LoadedModel::State& state, const Tensor& stored, Direction direction,
                       void* shown, int64_t skipped) {
  if (stored.count() == 0) return;
  const int64_t length = state.grows() ? stored.shape[0] : 1;
  const int64_t outer =
      state.grows() ? element_count(stored.shape.range(1, state.growing_axis + 1)) : 1;
  const size_t piece = stored.bytes() / outer / length;
  auto* kept = stored.as<std::byte>();
  for (int64_t entry = skipped; entry < skipped + length; ++entry) {
    for (int64_t line = 0; line < outer; ++line, kept += piece) {
      std::byte* other =
          static_cast<std::byte*>(shown) + (line * (skipped + length) + entry) * piece;
      const bool stores = direction == Direction::store;
      std::memcpy(stores ? kept : other, stores ? other : kept, piece);
    }
  }
}

// The kernel comes from the catalog, so that only the builds which need it have it.
Status States::recode(const Tensor& entries, Slot& result) {
  const Kernel* kernel = find_kernel(Op::recode_cache);
  if (kernel == nullptr) return damaged("a state does not fit its ports");
  PITH_TRY(result.allocate(memory_));
  const Tensor* const input = &entries;
  Tensor* const output = &result;
  return kernel->run({{}, {&input, 1}, {&output, 1}, context_});
}

Status States::store(const LoadedModel::State& state, const Tensor& tensor, Slot& slot) {
  Slot copy = {
      {.element = state.element(model_.inputs[state.input]), .shape = state.stored(tensor.shape)}};
  Slot narrow = copy;
  narrow.data = tensor.data;
  if (tensor.element != copy.element) PITH_TRY(recode(tensor, narrow));
  PITH_TRY(copy.allocate(memory_));
  rearrange(state, copy, Direction::store, narrow.data);
  slot = std::move(copy);
  return {};
}

Status States::set(size_t state, const Tensor& tensor) {
  Kept given = {.is_initial = false};
  PITH_TRY(store(model_.states[state], tensor, given.slot));
  kept_[state] = std::move(given);
  return {};
}

Status States::make_initial(const LoadedModel::State& state, std::span<const Shape> shapes,
                            Slot& slot) {
  const LoadedModel::Port& port = model_.inputs[state.input];
  if (port.default_constant != no_value) {
    return store(state, model_.constants[port.default_constant].tensor, slot);
  }
  if (state.initial_shape.empty() && !port.sizes.empty()) {
    return Status::error(invalid,
                         "the state '%s' must be set before the first run, since the model does "
                         "not say how large it starts; it is a %s",
                         port.name, describe(port).c_str());
  }
  Sizes sizes;
  if (!run_on_inputs(state.initial_shape, shapes, sizes) || sizes.size() != port.sizes.size()) {
    return damaged("a state's first shape is malformed");
  }
  Shape shape;
  for (const Size size : sizes) shape.push_back(size.constant().value_or(-1));
  if (!is_within_limits(port.type.element, shape)) return Status::out_of_memory();
  slot = {{.element = state.element(port), .shape = state.stored(shape)}};
  PITH_TRY(slot.allocate(memory_));
  std::memset(slot.data, 0, slot.bytes());
  return {};
}

Status States::prepare(std::span<Shape> shapes) {
  for (size_t index = 0; index < kept_.size(); ++index) {
    const LoadedModel::State& state = model_.states[index];
    Slot& slot = kept_[index].slot;
    if (kept_[index].is_initial) PITH_TRY(make_initial(state, shapes, slot));
    // What was cut off, or appended by a run that failed, is free to be written again.
    if (state.grows() && slot.buffer.is_unique() && slot.buffer.data() == slot.data) {
      slot.buffer.claim(slot.bytes());
    }
    shapes[state.input] = shown_shape(state, slot);
  }
  return {};
}

Status States::carry(std::span<const Slot> outputs) {
  const auto is_ignored = [&](const LoadedModel::State& state) {
    return state.ignores_empty && outputs[state.output].count() == 0;
  };
  for (const LoadedModel::State& state : model_.states) {
    const LoadedModel::Port& port = model_.inputs[state.input];
    const Tensor& output = outputs[state.output];
    const bool has_rank = output.rank() == port.sizes.size();
    if (is_ignored(state)) continue;
    const Shape shape = has_rank ? shown_shape(state, output) : output.shape;
    if (has_rank && fits(port, port.type.element, shape)) continue;
    return Status::error(invalid, "output '%s' has the shape %s, and cannot become '%s', a %s",
                         model_.outputs[state.output].name, to_string(shape).c_str(), port.name,
                         describe(port).c_str());
  }
  const int64_t old_length = length().value_or(0);
  int64_t new_length = 0;
  for (const LoadedModel::State& state : model_.states) {
    if (state.grows() && !is_ignored(state)) {
      new_length = std::max(new_length, length_of(outputs[state.output]));
    }
  }
  for (size_t index = 0; index < kept_.size(); ++index) {
    const LoadedModel::State& state = model_.states[index];
    if (is_ignored(state)) continue;
    const Slot& output = outputs[state.output];
    Kept& kept = kept_[index];
    const bool is_same = output.data == kept.slot.data && output.shape == kept.slot.shape;
    kept = is_same ? Kept{output, false, std::min(kept.written_at, new_length), kept.written_from}
                   : Kept{output, false, new_length, old_length};
  }
  return {};
}

Status States::show(size_t index, Slot& output) {
  const LoadedModel::State& state = model_.states[index];
  if (state.growing_axis <= 0 && !state.is_narrow() && state.window == 0) return {};
  if (std::ssize(output.shape) <= state.growing_axis) return damaged("a state has too few axes");
  Slot shown = {
      {.element = model_.inputs[state.input].type.element, .shape = shown_shape(state, output)}};
  if (!is_within_limits(shown.element, shown.shape)) return Status::out_of_memory();
  Slot wide = output;
  if (state.is_narrow()) {
    wide.element = shown.element;
    wide.shape.back() = shown.shape.back();
    PITH_TRY(recode(output, wide));
  }
  PITH_TRY(shown.allocate(memory_));
  std::memset(shown.data, 0, shown.bytes());
  rearrange(state, wide, Direction::show, shown.data, state.window > 0 ? output.dropped : 0);
  output = std::move(shown);
  return {};
}

std::optional<int64_t> States::length() const {
  std::optional<int64_t> longest;
  for (size_t index = 0; index < kept_.size(); ++index) {
    if (!model_.states[index].grows()) continue;
    const Kept& kept = kept_[index];
    longest = std::max(longest.value_or(0), kept.is_initial ? 0 : length_of(kept.slot));
  }
  return longest;
}

Status States::check_can_cut(size_t index, int64_t from, int64_t to) {
  const LoadedModel::State& state = model_.states[index];
  const char* name = model_.inputs[state.input].name;
  const auto& [slot, is_initial, written_at, written_from] = kept_[index];
  if (is_initial) return {};
  if (state.grows()) {
    if (length_of(slot) != from) {
      return Status::error(invalid,
                           "the state cannot be cut back: '%s' has %" PRId64
                           " entries and another cache %" PRId64 ", so no length suits both",
                           name, length_of(slot), from);
    }
    const int64_t least = slot.dropped + std::max<int64_t>(state.window - 1, 0);
    if (slot.dropped == 0 || to == 0 || to >= least) return {};
    return Status::error(invalid,
                         "the state cannot be cut back to %" PRId64
                         ": the sliding window of '%s' allows only 0, or at least %" PRId64,
                         to, name, least);
  }
  if (written_at <= to) return {};
  if (side_states_.empty()) side_states_ = find_side_states(model_);
  // A side state goes with the run that made it, unless that was the first.
  if (side_states_[index] && (written_from == 0 || written_from < to)) return {};
  return Status::error(invalid,
                       "the state cannot be cut back to %" PRId64
                       ": '%s' depends on later steps, and keeps no entry for each. Save the state "
                       "where you may want to return, and restore it",
                       to, name);
}

Status States::truncate(int64_t length) {
  const std::optional<int64_t> now = this->length();
  if (!now) return Status::error(invalid, "the model has no state that grows");
  if (length < 0 || length > *now) {
    return Status::error(invalid, "a state of length %" PRId64 " cannot be cut back to %" PRId64,
                         *now, length);
  }
  if (length == *now) return {};
  for (size_t index = 0; index < kept_.size(); ++index) {
    PITH_TRY(check_can_cut(index, *now, length));
  }
  for (size_t index = 0; index < kept_.size(); ++index) {
    Kept& kept = kept_[index];
    if (!model_.states[index].grows() || kept.is_initial) continue;
    if (length == 0) kept.slot.dropped = 0;
    kept.slot.shape[0] = length - kept.slot.dropped;
  }
  return {};
}

}  // namespace pith::runtime
