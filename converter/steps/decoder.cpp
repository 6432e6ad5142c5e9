#include "converter/steps/decoder.h"

#include <algorithm>
#include <set>

#include "converter/ports/names.h"
#include "converter/state/flow.h"
#include "converter/state/size_uses.h"
#include "converter/state/states.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

using Kind = Implied::Kind;
using Symbols = std::set<SizeKey>;

bool involves_any(Size size, const Symbols& symbols) {
  return std::ranges::any_of(symbols_in(size), [&](SizeKey one) { return symbols.contains(one); });
}

bool is_state(const Module& module, size_t input) {
  return std::ranges::count(module.states, input, &Module::State::input) > 0;
}

Symbols symbols_of_states(const Module& module) {
  Symbols symbols;
  for (const Module::State& state : module.states) {
    symbols.merge(symbols_in(module.body().argument(state.input).type.count()));
  }
  return symbols;
}

bool keeps_all(const Cache& cache, const SizeUses& uses, const Symbols& of_states) {
  const SizeKey symbol = cache.length.expression();
  const auto whole = uses.lengthened.find(symbol);
  if (whole == uses.lengthened.end()) return false;
  if (std::ranges::count(cache.next_lengths, whole->second) > 0) return true;
  // GroupQueryAttention grows to the length that it is told, unless its cache slides.
  return uses.indexed.contains(symbol) && std::ranges::any_of(cache.next_lengths, [&](Size next) {
           return !std::ranges::includes(of_states, symbols_in(next));
         });
}

std::vector<Cache> find_caches(const Module& module, const SizeUses& uses) {
  std::vector<Cache> caches;
  const Symbols of_states = symbols_of_states(module);
  for (const Module::State& state : module.states) {
    const Type& type = module.body().argument(state.input).type;
    for (size_t axis = 0; axis < state.initial_shape.size(); ++axis) {
      if (state.initial_shape[axis] != 0 || type.size(axis).is_constant()) continue;
      Cache cache = {module.inputs[state.input].name, state, axis, type.size(axis)};
      for (const Value* form : forms_of(*module.body().results()[state.output])) {
        if (!form->type.has_rank(type.rank()) || form->type.is_surely_empty()) continue;
        cache.next_lengths.push_back(form->type.size(axis));
      }
      if (keeps_all(cache, uses, of_states)) caches.push_back(std::move(cache));
    }
  }
  return caches;
}

/// Returns the numbers of keys of the attentions that a mask reaches first.
std::vector<Size> lengths_masked_by(const Value& mask) {
  std::vector<Size> lengths;
  std::set<const Node*> seen;
  for (std::vector pending = {&mask}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const auto [node, operand] : value->uses()) {
      if (node->has(trait::shape_only) || !seen.insert(node).second) continue;
      if (node->op() == Op::softmax && value->type.ranked()) {
        lengths.push_back(value->type.size(node->attributes().integer("axis")));
      } else if (node->op() == Op::attention && node->input(1).type.ranked()) {
        lengths.push_back(node->input(1).type.size(node->attributes().flag("k_by_token") ? 1 : 2));
      } else {
        pending.insert(pending.end(), node->outputs().begin(), node->outputs().end());
      }
    }
  }
  return lengths;
}

/// Decides whether the graph uses an input as its name proposes.
class InputJudge {
 public:
  InputJudge(const Module& module, const SizeUses& uses, const Decoder& decoder)
      : uses_(uses),
        tokens_(module.body().argument(decoder.tokens).type),
        added_(symbols_in(decoder.added)) {
    for (const Cache& cache : decoder.caches) {
      past_.insert(cache.length.expression());
      for (const Size next : cache.next_lengths) next_.merge(symbols_in(next));
    }
    for (const Value* input : module.body().arguments()) {
      const Type& type = input->type;
      if (input->index() == decoder.tokens || !type.is_tensor() || !type.ranked() ||
          Implied::named(module.inputs[input->index()].name)) {
        continue;
      }
      for (size_t axis = token_axis; axis < type.rank(); ++axis) {
        if (!involves_any(type.size(axis), past_)) others_.merge(symbols_in(type.size(axis)));
      }
    }
  }

  bool confirms(Kind kind, const Value& input) const {
    if (kind == Kind::mask) return is_by_batch(input.type) && covers_cache(input);
    return kind == Kind::branch || is_one_for_each_token(input.type.size(-1));
  }

 private:
  /// A mask with a row for each query says more than a count can.
  bool is_by_batch(const Type& mask) const {
    const Size rows = mask.size(0);
    if (!rows.is_constant()) return !meets(rows, added_);
    return rows == 1 || rows == tokens_.size(0) || rows != tokens_.size(token_axis);
  }

  bool covers_cache(const Value& mask) const {
    const Size length = mask.type.size(token_axis);
    // GroupQueryAttention's cache grows to its mask's length.
    return involves_any(length, next_) || (!is_encoders(mask) && !is_for_new_tokens(length));
  }

  /// Others have a single position for the run, or one for each key.
  bool is_one_for_each_token(Size length) const {
    return length.is_constant() ? length == tokens_.size(token_axis) : !meets(length, past_);
  }

  bool is_encoders(const Value& mask) const {
    const std::vector<Size> lengths = lengths_masked_by(mask);
    const auto any_involves = [&](const Symbols& symbols) {
      return std::ranges::any_of(lengths, [&](Size one) { return involves_any(one, symbols); });
    };
    if (any_involves(past_)) return false;
    const std::string_view name = name_of(mask.type.size(token_axis));
    const auto is_namesake = [&](SizeKey other) { return name_of(Size(*other)) == name; };
    return any_involves(others_) || (!name.empty() && std::ranges::any_of(others_, is_namesake));
  }

  bool is_for_new_tokens(Size length) const {
    const bool is_new = uses_.lengthened.contains(length.expression()) || meets(length, added_);
    return is_new && !meets(length, past_);
  }

  /// Whether the graph takes an open size to equal one that is made of these symbols.
  bool meets(Size size, const Symbols& symbols) const {
    return !size.is_constant() && std::ranges::any_of(uses_.links, [&](const SizeUses::Link& link) {
      return (link.a == size || link.b == size) &&
             (involves_any(link.a, symbols) || involves_any(link.b, symbols));
    });
  }

  const SizeUses& uses_;
  const Type& tokens_;
  Symbols added_;
  Symbols past_;
  Symbols next_;
  /// The lengths of the other inputs, such as an encoder's states.
  Symbols others_;
};

/// A multimodal decoder has positions in time, height and width, which are the same for text.
bool has_positions_of_text(const Type& positions, const Type& tokens) {
  return positions.has_rank(3) && positions.size(0) == 3 && is_integer(tokens.element);
}

bool suits(Kind kind, const Type& type, const Type& tokens) {
  if (!type.is_tensor()) return false;
  switch (kind) {
    case Kind::mask: return type.has_rank(2);
    case Kind::positions:
      return is_integer(type.element) &&
             (type.has_rank(1) || type.has_rank(2) || has_positions_of_text(type, tokens));
    case Kind::branch:
      return type.has_rank(0) || (type.has_rank(1) && !equal(type.count(), 1).fails());
  }
  return false;
}

/// Later layers' caches also draw on an encoder, but the first layer's draws only on the tokens.
std::optional<size_t> find_tokens(const Module& module, std::span<const Cache> caches) {
  const PortFlow flow(module);
  for (const Value* input : module.body().arguments()) {
    const size_t index = input->index();
    const auto draws_on_it = [&](const Cache& cache) {
      return flow.depends(cache.state.output, index);
    };
    if (!is_state(module, index) && !mentions(module.inputs[index].name, {"mask", "position"}) &&
        input->type.is_tensor() && (input->type.has_rank(2) || input->type.has_rank(3)) &&
        std::ranges::all_of(caches, draws_on_it)) {
      return index;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kind> Implied::named(std::string_view name) {
  if (mentions(name, {"encoder", "cross"})) return std::nullopt;
  if (mentions(name, {"attention_mask", "attn_mask"})) return Kind::mask;
  if (mentions(name, {"position_id", "cache_position"}) || lower_case(name) == "positions") {
    return Kind::positions;
  }
  return mentions(name, {"use_cache"}) ? std::optional(Kind::branch) : std::nullopt;
}

std::vector<Cache> find_caches(const Module& module) {
  return module.states.empty() ? std::vector<Cache>() : find_caches(module, SizeUses(module));
}

std::optional<Decoder> find_decoder(const Module& module) {
  if (module.states.empty()) return std::nullopt;
  const SizeUses uses(module);
  std::vector<Cache> caches = find_caches(module, uses);
  const std::optional<size_t> tokens = caches.empty() ? std::nullopt : find_tokens(module, caches);
  if (!tokens) return std::nullopt;

  Decoder decoder = {*tokens, module.inputs[*tokens].name,
                     module.body().argument(*tokens).type.size(token_axis), std::move(caches)};
  const InputJudge judge(module, uses, decoder);
  for (const Value* input : module.body().arguments()) {
    const std::string& name = module.inputs[input->index()].name;
    const std::optional<Kind> kind = Implied::named(name);
    if (!kind || is_state(module, input->index()) ||
        !suits(*kind, input->type, module.body().argument(*tokens).type))
      continue;
    if (judge.confirms(*kind, *input)) decoder.implied.push_back({name, *kind, input->type});
  }
  return decoder;
}

Decoder require_decoder(const Module& module) {
  if (std::optional<Decoder> decoder = find_decoder(module)) return std::move(*decoder);
  if (module.states.empty()) {
    throw Error(ErrorKind::usage,
                "--tokens-only counts the tokens in a KV cache. Add --state auto");
  }
  throw Error(ErrorKind::usage, "--tokens-only needs {}",
              find_caches(module).empty()
                  ? "a KV cache that starts empty and keeps every token, and no state is one"
                  : "an input [batch, tokens] that all the KV caches draw on, and there is none");
}

std::unique_ptr<Module> with_likely_states(const Module& module) {
  std::unique_ptr<Module> paired = module.clone();
  if (!module.states.empty()) return paired;
  try {
    pair_states(*paired, {.automatic = true});
  } catch (const Error&) {
    paired->states.clear();
  }
  return paired;
}

}  // namespace pith
