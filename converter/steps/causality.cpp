#include "converter/steps/causality.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "converter/steps/causal_masks.h"
#include "converter/steps/delay_lines.h"
#include "converter/steps/mixtures.h"
#include "converter/steps/places.h"
#include "optimizer/ir/elements.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

/// What is to be proved of a value: that its elements depend on the run only through the position
/// of their new token and that of their key, and on no token after those.
struct Claim {
  bool operator==(const Claim&) const = default;

  std::optional<Place> tokens = {};
  std::optional<Place> keys = {};
  /// Whether it may depend on the run's last token, as an output may.
  bool is_last = false;
};

/// Returns the axis of which a gather or a slice takes just the last entry.
std::optional<size_t> takes_last(const Node& node) {
  if ((node.op() != Op::gather && node.op() != Op::slice) || !is_ranked(node) ||
      constant_integers(&node.input(1)) != std::vector<int64_t>{-1}) {
    return std::nullopt;
  }
  if (node.op() == Op::gather) return axis_of(node);
  const auto axes = constant_axes(node.optional_input(3), node.input(0).type.rank());
  const bool is_forward = node.optional_input(4) == nullptr || is_splat(node.input(4), 1);
  const bool is_open = constant_integers(&node.input(2)) == std::vector<int64_t>{INT64_MAX};
  return axes && is_forward && is_open ? std::optional(axes->front()) : std::nullopt;
}

class Proof {
 public:
  Proof(const Module& module, const Decoder& decoder)
      : module_(module), decoder_(decoder), past_(decoder.caches.front().length) {
    for (const Value* input : module.body().arguments()) {
      for (const Size size : input->type.shape.value_or(std::vector<Size>())) {
        if (size != past_ && size != decoder.added) steady_.insert(size.expression());
      }
    }
  }

  Claim of_tokens(size_t axis) const { return {.tokens = Place{axis, decoder_.added}}; }
  Claim of_keys(size_t axis) const { return {.keys = Place{axis, past_ + decoder_.added}}; }

  bool holds(const Value& value, const Claim& claim) {
    for (const auto& [earlier, truth] : known_[&value]) {
      if (earlier == claim) return truth;
    }
    // Here the obstacle is the reader, which takes several tokens at once.
    if (!has_axes(value.type, claim) ||
        (!claim.tokens && !claim.keys && !fits(value.type, claim))) {
      return false;
    }
    const bool was_clear = obstacle == nullptr;
    // The sizes come last, so that the obstacle is the node where they first go astray.
    const bool truth =
        (follows(value, claim) || follows_from_positions(value, claim)) && fits(value.type, claim);
    if (was_clear && (truth || obstacle == nullptr)) obstacle = truth ? nullptr : value.producer();
    known_[&value].emplace_back(claim, truth);
    return truth;
  }

  /// The earliest node of which a claim has failed.
  const Node* obstacle = nullptr;

 private:
  bool is_steady(Size size) const { return std::ranges::includes(steady_, symbols_in(size)); }

  static bool has_axes(const Type& type, const Claim& claim) {
    const auto has = [&](std::optional<Place> place) {
      return !place || place->axis < type.rank();
    };
    return type.is_tensor() && type.ranked() && has(claim.tokens) && has(claim.keys);
  }

  /// Whether the sizes change from run to run only where the claim says.
  bool fits(const Type& type, const Claim& claim) const {
    std::vector<Size> shape = *type.shape;
    for (const std::optional<Place>& place : {claim.tokens, claim.keys}) {
      if (!place) continue;
      const std::optional<Size> rest = exact_quotient(shape[place->axis], place->length);
      if (!rest) return false;
      shape[place->axis] = *rest;
    }
    const auto with_a_token = [&](Size symbol) {
      return claim.is_last && symbol == decoder_.added ? symbol + 1 : symbol;
    };
    return std::ranges::all_of(
        shape, [&](Size size) { return is_steady(substitute(size, with_a_token)); });
  }

  bool follows(const Value& value, const Claim& claim) {
    const Node* node = value.producer();
    if (node == nullptr) return value.constant() != nullptr || is_given(value, claim);
    if (const std::optional<Values> sources = mixture_sources(*node)) {
      return claim.tokens && claim.tokens->axis == 0 && !claim.keys &&
             std::ranges::all_of(*sources, [&](const Value* rows) { return holds(*rows, claim); });
    }
    if (node->has(trait::shape_only) || !is_pure(*node) || !node->regions().empty()) return false;
    if (const Cache* cache = cache_grown_by(*node)) {
      return claim == of_keys(cache->axis) && holds(node->input(1), of_tokens(cache->axis));
    }
    if (node->op() == Op::conv && claim.tokens) return follows_along_line(*node, claim);
    if (const std::optional<size_t> axis = claim.is_last ? takes_last(*node) : std::nullopt) {
      if (holds(node->input(0), of_tokens(*axis))) return true;
    }
    const auto places_of = [&](const std::optional<Place>& place) {
      return place ? operand_places(*node, *place) : Places(node->inputs().size());
    };
    const std::optional<Places> tokens = places_of(claim.tokens);
    std::optional<Places> keys = places_of(claim.keys);
    if (!tokens || !keys || (node->op() == Op::attention && !place_keys(*node, *keys)))
      return false;
    for (size_t index = 0; index < node->inputs().size(); ++index) {
      const Value* operand = node->optional_input(index);
      // All that such a shape does shows in the result's type.
      const bool is_shape = index == 1 && (node->op() == Op::reshape || node->op() == Op::expand);
      if (operand == nullptr || is_shape) continue;
      if (!holds(*operand, {(*tokens)[index], (*keys)[index], claim.is_last})) return false;
    }
    return true;
  }

  bool follows_along_line(const Node& conv, const Claim& claim) {
    const auto holds_if_given = [&](size_t index, const Claim& wanted) {
      return conv.optional_input(index) == nullptr || holds(conv.input(index), wanted);
    };
    return claim == of_tokens(1) && holds_if_given(1, {}) && holds_if_given(2, {}) &&
           holds_if_given(3, claim) &&
           std::ranges::any_of(module_.states, [&](const Module::State& state) {
             const Node* line = find_delay_line(module_, state, decoder_.added);
             return line != nullptr && slides_along(conv, *line) && holds(line->input(1), claim);
           });
  }

  bool is_given(const Value& input, const Claim& claim) const {
    if (input.index() == decoder_.tokens) return claim == of_tokens(token_axis);
    return std::ranges::count(module_.states, input.index(), &Module::State::input) == 0;
  }

  const Cache* cache_grown_by(const Node& node) const {
    if (node.op() != Op::concat || node.inputs().size() != 2) return nullptr;
    const auto cache = std::ranges::find_if(decoder_.caches, [&](const Cache& one) {
      return &module_.body().argument(one.state.input) == &node.input(0) &&
             module_.body().results()[one.state.output] == &node.output();
    });
    return cache != decoder_.caches.end() ? &*cache : nullptr;
  }

  /// Says where attention's operands have the keys, unless those are the same in every run.
  bool place_keys(const Node& attention, Places& keys) const {
    if (!is_ranked(attention)) return false;
    const auto axis_by = [&](std::string_view flag) {
      return attention.attributes().flag(flag) ? 1 : 2;
    };
    if (is_steady(attention.input(1).type.size(axis_by("k_by_token")))) {
      return !attention.attributes().flag("causal");
    }
    keys[1] = of_keys(axis_by("k_by_token")).keys;
    keys[2] = of_keys(axis_by("v_by_token")).keys;
    for (size_t index = 3; index < keys.size(); ++index) {
      const Value* mask = attention.optional_input(index);
      if (mask == nullptr || mask->type.rank() == 0 || mask->type.size(-1) == 1) continue;
      keys[index] = of_keys(mask->type.rank() - 1).keys;
    }
    return hides_future(attention);
  }

  /// Compares an element of any run with that of the run which has just its token.
  bool follows_from_positions(const Value& value, const Claim& claim) const {
    SizeAlgebra& sizes = module_.sizes();
    if (!claim.tokens && !claim.keys) {
      const std::optional<std::vector<Size>> contents = contents_of(value);
      return contents && std::ranges::all_of(*contents, [&](Size one) { return is_steady(one); });
    }
    if (claim.tokens && value.type.size(claim.tokens->axis) != decoder_.added) return false;
    Index index(value.type.rank());
    for (Size& place : index) place = sizes.dimension();
    const Size token = claim.tokens ? index[claim.tokens->axis] : sizes.dimension();
    const SizeKey added = decoder_.added.expression();
    const std::optional<Element> among_many =
        Elements(sizes, {{added, token + 1 + sizes.dimension()}}).at(value, index);
    if (claim.tokens) index[claim.tokens->axis] = 0;
    Elements alone(sizes, {{added, 1}, {past_.expression(), past_ + token}});
    if (!among_many || among_many != alone.at(value, index)) return false;
    // Without a token of its own, it may not tell which the run has.
    const Size* number = std::get_if<Size>(&*among_many);
    return claim.tokens || number == nullptr || !symbols_in(*number).contains(past_.expression());
  }

  const Module& module_;
  const Decoder& decoder_;
  Size past_;
  /// The symbols of the inputs' other sizes, such as the batch.
  std::set<SizeKey> steady_;
  std::map<const Value*, std::vector<std::pair<Claim, bool>>> known_;
};

/// Names the node, or else the output.
std::string describe(const Node* node, const std::string& output) {
  if (node == nullptr || node->origins.empty()) return fmt::format("'{}'", output);
  const bool is_fused = node->op() == Op::attention && node->origins.size() > 1;
  return fmt::format("{}{}", is_fused ? "the attention at " : "", node->origins[0]);
}

}  // namespace

std::optional<std::string> doubt_causality(const Module& module, const Decoder& decoder,
                                           std::span<const size_t> by_token) {
  Proof proof(module, decoder);
  const auto holds = [&](size_t output) {
    const Value& result = *module.body().results()[output];
    const auto state = std::ranges::find(module.states, output, &Module::State::output);
    if (state == module.states.end()) {
      const bool is_cut = std::ranges::count(by_token, output) > 0;
      return proof.holds(result, is_cut ? proof.of_tokens(token_axis) : Claim{.is_last = true});
    }
    for (const Cache& cache : decoder.caches) {
      if (cache.state.output == output) return proof.holds(result, proof.of_keys(cache.axis));
    }
    const Node* line = find_delay_line(module, *state, decoder.added);
    return line != nullptr && proof.holds(line->input(1), proof.of_tokens(axis_of(*line)));
  };
  for (size_t output = 0; output < module.output_names.size(); ++output) {
    if (holds(output)) continue;
    return fmt::format("{} may depend on where the pieces end",
                       describe(proof.obstacle, module.output_names[output]));
  }
  return std::nullopt;
}

}  // namespace pith
