// A cut is an `identity` that stands for the last token's entries of its operand. A node that only
// a cut reads is computed anew from cuts of its operands, from the end of the graph to its start.
// The cuts that are left then become gathers.
#include "converter/steps/last_position.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "converter/state/flow.h"
#include "converter/steps/decoder.h"
#include "converter/steps/places.h"
#include "optimizer/ir/formula.h"
#include "optimizer/ir/inference.h"
#include "optimizer/ir/size_substitution.h"
#include "optimizer/rules/axes.h"

namespace pith {
namespace {

void replace(Node& cut, Value& replacement) {
  if (replacement.name.empty()) replacement.name = cut.input(0).name;
  cut.output().replace_uses_with(replacement);
  cut.erase();
}

class Cutter {
 public:
  explicit Cutter(Value& tokens) : tokens_(tokens), added_(tokens.type.size(token_axis)) {}

  void cut_result(const Region& region, size_t index) {
    Node& yield = *region.last();
    Value& result = yield.input(index);
    yield.set_input(index, &cut_of(result, {token_axis, result.type.size(token_axis)}, yield));
  }

  void hoist_cuts(const Region& region) {
    const std::vector<Node*> nodes = region.nodes();
    for (Node* node : nodes | std::views::reverse) {
      if (node->erased() || places_.contains(node)) continue;
      if (node->op() == Op::if_) {
        hoist_into_branches(*node);
      } else if (Node* cut = node->outputs().size() == 1 ? only_cut(node->output()) : nullptr) {
        hoist(*cut, *node);
      }
      if (is_dead(*node)) node->erase();
    }
  }

  void make_gathers(const Region& region) {
    walk(region, [&](Node& node) {
      if (places_.contains(&node)) make_gather(node, places_.at(&node));
    });
  }

 private:
  /// A region's readers of a value share one cut, which comes before them all.
  Value& cut_of(Value& value, Place place, Node& reader) {
    for (const auto [user, operand] : value.uses()) {
      const auto cut = places_.find(user);
      if (cut != places_.end() && cut->second == place && user->parent() == reader.parent()) {
        return user->output();
      }
    }
    const Node* producer = value.producer();
    const bool is_local = producer != nullptr && producer->parent() == reader.parent();
    Node& cut = reader.module().make_node(Op::identity, {value});
    cut.origins = (is_local ? *producer : reader).origins;
    cut.move_to(*reader.parent(), is_local ? producer->next() : reader.parent()->first());
    places_.emplace(&cut, place);
    Value& last = cut.add_output(value.type);
    (*last.type.shape)[place.axis] = for_one_token(value.type, place);
    return last;
  }

  /// A size that is no multiple of the tokens' number is that number, or a 1 that broadcasts.
  static Size for_one_token(const Type& type, Place place) {
    return exact_quotient(type.size(place.axis), place.length).value_or(1);
  }

  Node* only_cut(const Value& value) const {
    Node* user = value.only_user();
    return places_.contains(user) && user->parent() == value.region() ? user : nullptr;
  }

  void hoist(Node& cut, Node& node) {
    const std::optional<Places> places = operand_places(node, places_.at(&cut));
    if (!places || !can_cut(node, *places, cut.output().type)) return;
    Builder builder(node);
    const std::vector<Size>& shape = *cut.output().type.shape;
    Values operands = node.inputs();
    Attributes attributes = node.attributes();
    if (node.op() == Op::reshape || node.op() == Op::expand) {
      operands[1] = builder.sizes(shape, Values{tokens_});
      if (operands[1] == nullptr) return;
      if (node.op() == Op::reshape) attributes.set({"allow_zero", true});
    }
    for (size_t index = 0; index < operands.size(); ++index) {
      if ((*places)[index]) operands[index] = &cut_of(*operands[index], *(*places)[index], node);
    }
    replace(cut, builder.emit(node.op(), operands, attributes));
  }

  bool can_cut(const Node& node, const Places& places, const Type& result) const {
    // Its bounds are those of all the tokens.
    if (node.op() == Op::slice) {
      const auto axes = constant_axes(&node.input(3), result.rank());
      if (std::ranges::count(*axes, places[0]->axis) > 0) return false;
    }
    for (size_t index = 0; index < places.size(); ++index) {
      if (!places[index]) continue;
      const Type& type = node.input(index).type;
      const bool is_merged = for_one_token(type, *places[index]) != 1;
      if (is_merged && places[index]->length != added_) return false;
    }
    return true;
  }

  void hoist_into_branches(Node& choice) {
    for (Value* result : choice.outputs()) {
      Node* cut = only_cut(*result);
      if (cut == nullptr || places_.at(cut).axis != token_axis ||
          cut->output().type.size(token_axis) != 1) {
        continue;
      }
      for (const Region* branch : choice.regions()) {
        if (!branch->fails()) cut_result(*branch, result->index());
      }
      result->type = cut->output().type;
      replace(*cut, *result);
    }
    for (const Region* branch : choice.regions()) hoist_cuts(*branch);
  }

  void make_gather(Node& cut, Place place) {
    Builder builder(cut);
    const Formula x(builder, cut.input(0));
    const auto axis = static_cast<int64_t>(place.axis);
    const Formula last = x.integers({-1});
    const Size rest = for_one_token(x.type(), place);
    if (rest == 1) return replace(cut, x.gather(last, axis));
    const Formula added = x.with(tokens_).size(token_axis);
    const Formula inner = x.integers({place.inner});
    const Formula split = x.reshape(
        {x.shape(0, axis), x.size(axis) / (added * inner), added, inner, x.shape(axis + 1)});
    replace(cut, split.gather(last, axis + 1).merge_axes(axis, axis + 3));
  }

  Value& tokens_;
  Size added_;
  std::map<const Node*, Place> places_;
};

std::optional<size_t> find_tokens(const Module& module) {
  if (const std::optional<Decoder> decoder = find_decoder(module)) return decoder->tokens;
  // The tokens of a decoder come after those of an encoder.
  std::optional<size_t> tokens;
  for (const Value* input : module.body().arguments()) {
    const std::string& name = module.inputs[input->index()].name;
    if (Implied::named(name) || !input->type.is_tensor()) continue;
    const bool fits = input->type.has_rank(2) || input->type.has_rank(3);
    if (fits && (!tokens || name.starts_with("decoder_input"))) tokens = input->index();
  }
  return tokens;
}

bool counts_tokens(const Type& type, Size added) {
  if (!type.is_tensor() || (!type.has_rank(2) && !type.has_rank(3))) return false;
  const Size size = type.size(token_axis);
  if (size == added) return true;
  // It may have been broadcast against a mask's length, but not added to a cache's.
  return symbols_in(size).contains(added.expression()) &&
         substitute(size, [](Size) { return Size(2); }) == 2;
}

}  // namespace

std::optional<TokenOutputs> find_token_outputs(const Module& module) {
  const std::unique_ptr<Module> paired = with_likely_states(module);
  const std::optional<size_t> tokens = find_tokens(*paired);
  if (!tokens) return std::nullopt;
  TokenOutputs found = {*tokens};
  const Size added = module.body().argument(*tokens).type.size(token_axis);
  const std::span<Value* const> results = module.body().results();
  bool has_last = false;
  for (size_t index = 0; index < results.size(); ++index) {
    if (std::ranges::count(paired->states, index, &Module::State::output) > 0) continue;
    const Type& type = results[index]->type;
    has_last |=
        type.has_rank(3) && (type.size(token_axis) == 1 || type.size(token_axis) == min(added, 1));
    const auto fits = [&](const Value* form) { return counts_tokens(form->type, added); };
    if (type.ranked() && std::ranges::all_of(forms_of(*results[index]), fits)) {
      found.outputs.push_back(index);
    }
  }
  return found.outputs.empty() && !has_last ? std::nullopt : std::optional(found);
}

TokenOutputs require_token_outputs(const Module& module) {
  if (const std::optional<TokenOutputs> found = find_token_outputs(module)) return *found;
  throw Error(ErrorKind::usage,
              "--last-position needs an output [batch, tokens, ...] that is as long as the input "
              "of tokens, and the model has none");
}

void keep_last_position(Module& module, const TokenOutputs& found) {
  if (found.outputs.empty()) return;
  Value& tokens = module.body().argument(found.tokens);
  const Size added = tokens.type.size(token_axis);
  if (added == 1 || module.body().fails()) return;
  module.demands.push_back({less(0, added), "--last-position, which needs a token"});
  Cutter cutter(tokens);
  for (const size_t output : found.outputs) cutter.cut_result(module.body(), output);
  cutter.hoist_cuts(module.body());
  cutter.make_gathers(module.body());
}

}  // namespace pith
