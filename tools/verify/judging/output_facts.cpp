#include "tools/verify/judging/output_facts.h"

#include <algorithm>
#include <ranges>

#include "converter/ports/names.h"
#include "converter/state/states.h"
#include "converter/steps/mixtures.h"
#include "converter/weights/uses.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/queries.h"
#include "tools/verify/judging/dependence.h"

namespace pith::verify {
namespace {

Meaning meaning_of(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr || !value.type.ranked() || value.type.rank() > 3) return Meaning::plain;
  switch (node->op()) {
    case Op::softmax:
    case Op::log_softmax: {
      const int64_t axis = node->attributes().integer("axis");
      if (axis != -1 && axis != std::ssize(*value.type.shape) - 1) return Meaning::plain;
      return node->op() == Op::softmax ? Meaning::probabilities : Meaning::logits;
    }
    case Op::dense:
    case Op::quantized_dense:
    case Op::blockwise_dense:
      return node->attributes().integer("activation") == 0 ? Meaning::logits : Meaning::plain;
    case Op::matmul: return Meaning::logits;
    case Op::identity:
    case Op::cast: return meaning_of(node->input(0));
    case Op::add:
      if (node->input(0).constant() != nullptr) return meaning_of(node->input(1));
      return node->input(1).constant() != nullptr ? meaning_of(node->input(0)) : Meaning::plain;
    case Op::if_:
      return meaning_of(*node->region(node->region(0).fails() ? 1 : 0).results()[value.index()]);
    default: return Meaning::plain;
  }
}

/// Returns the node that computed the elements, before any that only moved them.
const Node* maker_of(const Value& value) {
  const Node* node = value.producer();
  const bool moves = node != nullptr && node->has(trait::moves) && !node->inputs().empty();
  return moves ? maker_of(node->input(node->op() == Op::select ? 1 : 0)) : node;
}

bool is_rounded_real(const Value& value) {
  const Node* maker = maker_of(value);
  return maker != nullptr && info(value.element()).bits <= 16 && is_integer(value.element()) &&
         (maker->op() == Op::quantize || maker->op() == Op::cast) &&
         is_real(maker->input(0).element());
}

std::vector<double> quantization_steps(const Value& output) {
  std::vector<double> found;
  std::vector<const Value*> values = {&output};
  for (size_t i = 0; i < values.size(); ++i) {
    const Node* node = values[i]->producer();
    if (node == nullptr) continue;
    if (node->op() == Op::quantize) found.push_back(1);
    if (node->op() == Op::dequantize) {
      const Constant* scale = node->input(1).constant();
      if (scale != nullptr && scale->count() == 1) found.push_back(scale->real(0));
    }
    if (!node->has(trait::moves)) continue;
    for (const Value* operand : node->inputs()) {
      const bool is_moved = operand != nullptr && operand->element() == output.element();
      if (is_moved && std::ranges::count(values, operand) == 0) values.push_back(operand);
    }
  }
  return found;
}

/// Sound is long, and has a channel or two.
bool has_shape_of_sound(const Type& type) {
  if (!type.is_tensor() || !is_real(type.element) || !type.ranked() || type.rank() == 0)
    return false;
  for (int64_t axis = 1; axis + 1 < std::ssize(*type.shape); ++axis) {
    if (type.size(axis).constant().value_or(3) > 2) return false;
  }
  return type.size(-1).constant().value_or(INT64_MAX) >= 4000;
}

/// Vocoders end in a transposed convolution along one axis, or in an inverse Fourier transform.
bool makes_sound(const Node& node) {
  return (node.op() == Op::conv_transpose && node.output().type.has_rank(3)) ||
         (node.op() == Op::dft && node.attributes().flag("inverse"));
}

bool steps(const Node& node) {
  constexpr Op stepping[] = {Op::floor, Op::ceil, Op::round, Op::arg_max, Op::arg_min, Op::top_k};
  return std::ranges::count(stepping, node.op()) > 0 && is_real(node.input(0).element());
}

bool ranks(const Node& node) {
  return node.op() == Op::top_k || node.op() == Op::non_max_suppression;
}

/// The sizes of what a graph's nodes choose.
struct Choices {
  /// Returns the first axis that has the k of a TopK or the count of a NonZero. Detectors go on to
  /// cut and join their rows, so behind a ranking any size that data decided will do.
  std::optional<RowAxis> row_axis_of(const Module& module, const Type& type,
                                     bool is_behind_ranking) const {
    for (size_t axis = 0; type.is_tensor() && type.ranked() && axis < type.rank(); ++axis) {
      const Size size = type.size(axis);
      if (is_behind_ranking && size != 1 && std::ranges::count(kept, size) > 0)
        return RowAxis{axis, true};
      if (std::ranges::count(found, size) > 0 ||
          (is_behind_ranking && !program_over_inputs(module, {&size, 1}))) {
        return RowAxis{axis, false};
      }
    }
    return std::nullopt;
  }

  /// Whether the node leaves no trace of a ranking's order, as when a mixture of experts adds each
  /// expert's results to its tokens.
  bool are_put_back_by(const Module& module, const Node& node) const {
    if (mixture_sources(node)) return true;
    const bool scatters = node.op() == Op::scatter_elements || node.op() == Op::scatter_nd;
    return scatters && is_ranked(node) && !row_axis_of(module, node.output().type, true);
  }

  std::vector<Size> kept;
  std::vector<Size> found;
};

/// Returns the bits to which the node rounds a real, from 8 to 32.
int rounded_bits(const Node& node) {
  if (is_rounded_elsewhere(node)) return 8;
  if (node.outputs().empty() || node.has(trait::moves)) return 32;
  const ElementType element = node.output().element();
  if (node.op() != Op::quantize && !is_real(element)) return 32;
  return std::clamp<int>(info(element).bits, 8, 32);
}

}  // namespace

bool is_rounded_elsewhere(const Node& node) {
  return may_round_inputs(node) ||
         (!node.origins.empty() &&
          node.origins.front().find("DynamicQuantizeLSTM ") != std::string_view::npos);
}

std::map<std::string, OutputFacts> output_facts(const Module& module) {
  const auto after = [&](auto is_source) { return dependents(module, is_source); };
  const ValueSet random = after([](const Node& node) { return node.op() == Op::random; });
  const ValueSet halves = after([](const Node& node) { return rounded_bits(node) == 16; });
  const ValueSet bytes = after([](const Node& node) { return rounded_bits(node) == 8; });
  const ValueSet sound = after([](const Node& node) { return makes_sound(node); });
  const ValueSet data = dependents_of_inputs(module);
  const ValueSet stepped =
      after([&](const Node& node) { return steps(node) && data.contains(&node.input(0)); });
  Choices choices;
  walk(module.body(), [&](const Node& node) {
    if (node.op() == Op::top_k && is_ranked(node))
      choices.kept.push_back(node.output().type.size(axis_of(node)));
    if (node.op() == Op::non_zero && is_ranked(node))
      choices.found.push_back(node.output().type.size(1));
  });
  const ValueSet ranked = dependents(
      module, [](const Node& node) { return ranks(node); },
      [&](const Node& node) { return choices.are_put_back_by(module, node); });
  const auto likely = likely_states(module);

  std::map<std::string, OutputFacts> all;
  for (size_t i = 0; i < module.output_names.size(); ++i) {
    const Value* value = module.body().results()[i];
    const std::string& name = module.output_names[i];
    OutputFacts& facts =
        all[name] = {.reading = {meaning_of(*value), is_rounded_real(*value)},
                     .row_axis = choices.row_axis_of(module, value->type, ranked.contains(value)),
                     .is_state = std::ranges::count(module.states, i, &Module::State::output) > 0 ||
                                 std::ranges::count(likely | std::views::keys, name) > 0,
                     .is_always_empty = value->type.is_surely_empty() || value->type.vacant,
                     .depends_on_random = random.contains(value),
                     .is_behind_steps = stepped.contains(value),
                     .activation_bits = bytes.contains(value)    ? 8
                                        : halves.contains(value) ? 16
                                                                 : 32};
    if (facts.activation_bits < 32) facts.steps = quantization_steps(*value);
    Meaning& meaning = facts.reading.meaning;
    const bool is_named_so = mentions(name, {"logit"}) && is_real(value->element()) &&
                             (!value->type.ranked() || value->type.rank() <= 3);
    if (is_named_so && meaning == Meaning::plain && !facts.row_axis) meaning = Meaning::logits;
    const bool has_choice =
        value->type.ranked() && value->type.rank() > 0 && value->type.size(-1).constant() > 1;
    facts.has_classes = has_choice && meaning != Meaning::plain &&
                        (is_named_so || meaning == Meaning::probabilities ||
                         value->producer(Op::log_softmax) != nullptr);
    facts.reading.has_level = !facts.has_classes;
    const bool is_heard = sound.contains(value) || mentions(name, {"audio", "wav"});
    if (is_heard && !facts.has_classes && has_shape_of_sound(value->type))
      meaning = Meaning::waveform;
    // It counts the rows.
    if (ranked.contains(value) && mentions(name, {"num", "count"}))
      facts.reading.has_amounts = true;
    facts.has_labels = !is_real(value->element()) && !facts.reading.has_amounts;
  }
  return all;
}

}  // namespace pith::verify
