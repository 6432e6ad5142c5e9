#include "optimizer/passes/sliding_windows.h"

#include <algorithm>
#include <ranges>

#include "optimizer/ir/masks.h"
#include "optimizer/passes/cache_uses.h"

namespace pith {
namespace {

constexpr int64_t widest_window = 1 << 24;

/// Proves which keys an attention's masks hide from every query, whatever the data.
class HiddenKeys {
 public:
  /// Takes the symbols for the number of past tokens, of which the masks may use any.
  HiddenKeys(const Node& attention, std::span<const Size> pasts)
      : attention_(attention), pasts_(pasts) {}

  /// Whether that holds for the keys that lie `window` or more before the first new token.
  bool are_beyond(int64_t window) const {
    SizeAlgebra& sizes = attention_.module().sizes();
    const Size key = sizes.dimension();
    const Size past = key + window + sizes.dimension();
    std::map<SizeKey, Size> assumed;
    for (const Size symbol : pasts_) assumed[symbol.expression()] = past;
    Elements elements(sizes, std::move(assumed));
    return masks_hide(attention_, [&](const Value& mask) { return column(elements, mask, key); });
  }

  int64_t narrowest_window() const {
    return *std::ranges::partition_point(std::views::iota(int64_t{1}, widest_window + 1),
                                         [&](int64_t window) { return !are_beyond(window); });
  }

 private:
  /// Returns what a mask has for a key, if that is the same for all queries.
  std::optional<Element> column(Elements& elements, const Value& mask, Size key) const {
    if (!mask.type.ranked() || mask.type.rank() == 0 || mask.type.size(-1) == 1) return {};
    Index index = *mask.type.shape;
    for (Size& place : index) place = place == 1 ? 0 : attention_.module().sizes().dimension();
    index.back() = key;
    return elements.at(mask, index);
  }

  const Node& attention_;
  std::span<const Size> pasts_;
};

class Windows {
 public:
  explicit Windows(Module& module) : module_(module), body_(module.body()) {
    for (const Module::State& state : module.states) {
      const Type& type = body_.argument(state.input).type;
      if (state.growing_axis && !type.size(0).is_constant()) pasts_.push_back(type.size(0));
    }
  }

  void slide() {
    std::vector<Cache> caches;
    for (Module::State& state : module_.states) {
      if (std::optional<Cache> cache = find_cache(state)) caches.push_back(std::move(*cache));
    }
    for (const Cache& cache : caches) {
      for (Value* value : cache.values) lengths_[value] = nullptr;
    }
    for (const Cache& cache : caches) {
      if (count_all_tokens(cache)) drop_old_entries(cache);
    }
  }

 private:
  struct Cache {
    Module::State* state;
    /// Those that hold it: the graph's argument, and all from there to its result.
    Values values;
    int64_t window = 0;
    /// The lengths that its masks are made for, which its own may not pass.
    std::vector<Size> masked_lengths = {};
  };

  /// Returns nothing unless the state is only extended, attended to within a window, and measured.
  std::optional<Cache> find_cache(Module::State& state) const {
    Value& input = body_.argument(state.input);
    if (!state.growing_axis || input.type.size(0).is_constant()) return std::nullopt;
    Cache cache = {&state, {input}};
    for (size_t next = 0; next < cache.values.size(); ++next) {
      const Value& value = *cache.values[next];
      for (const Use use : value.uses()) {
        if (!take_use(cache, value, use)) return std::nullopt;
      }
    }
    const bool is_handed_on = std::ranges::count(cache.values, body_.results()[state.output]) > 0;
    return is_handed_on && cache.window > 0 ? std::optional(cache) : std::nullopt;
  }

  bool take_use(Cache& cache, const Value& value, Use use) const {
    const Node& user = *use.user;
    const auto add = [&](Value& holder) {
      if (std::ranges::count(cache.values, &holder) == 0) cache.values.push_back(&holder);
      return true;
    };
    if (user.has(trait::shape_only)) return true;
    if (is_attended(use)) return take_attention(cache, value, user);
    if (extends_cache(user)) {
      // Only in the main graph can `slide_cache` learn where each of its sequences ends.
      const bool can_slide = user.op() == Op::append || user.parent() == &body_;
      return use.operand == 0 && value.producer() == nullptr && can_slide && add(user.output());
    }
    if (user.op() != Op::yield) return false;
    const Node* owner = user.parent()->owner();
    if (owner == nullptr) return use.operand == cache.state->output;
    return owner->op() == Op::if_ && add(owner->output(use.operand));
  }

  bool take_attention(Cache& cache, const Value& value, const Node& attention) const {
    const Node* extension = value.producer();
    if (extension == nullptr || !extends_cache(*extension)) return false;
    if (extension->op() == Op::extend_cache) {
      // Its promise is about the one attention that was imported with it.
      cache.window = extension->attributes().integer("window");
      return std::ranges::count_if(value.uses(), is_attended) == 1 && cache.window > 0;
    }
    if (!HiddenKeys(attention, pasts_).are_beyond(widest_window)) return false;
    // Exporters make all the masks from the length of one layer's cache.
    return std::ranges::any_of(pasts_, [&](const Size& past) {
      const HiddenKeys hidden(attention, {&past, 1});
      if (!hidden.are_beyond(widest_window)) return false;
      cache.window = std::max(cache.window, hidden.narrowest_window());
      cache.masked_lengths.push_back(past);
      return true;
    });
  }

  /// Returns false if some reader of the cache's length cannot be made to count dropped entries.
  bool count_all_tokens(const Cache& cache) {
    const auto redirect = [&](SizeSource source) -> std::optional<SizeSource> {
      const auto length = lengths_.find(source.value);
      if (source.axis > 0 || length == lengths_.end()) return source;
      if (length->second == nullptr) {
        const Node* producer = source.value->producer();
        Builder builder(producer != nullptr ? *producer->next() : *body_.first());
        builder.folding = false;
        length->second = &builder.emit(Op::cache_length, {source.value});
      }
      return SizeSource{length->second, 0};
    };
    for (const Value* value : cache.values) {
      const std::vector uses(value->uses().begin(), value->uses().end());
      for (const Use use : uses) {
        if (use.user->erased() || !use.user->has(trait::shape_only)) continue;
        if (!reread_sizes(*use.user, redirect)) return false;
      }
    }
    return true;
  }

  void drop_old_entries(const Cache& cache) {
    for (const Value* value : cache.values) {
      const std::vector uses(value->uses().begin(), value->uses().end());
      for (const Use use : uses) {
        Node& user = *use.user;
        if (user.erased() || !is_attended(use) || user.attributes().flag("windowed")) continue;
        const Attributes attributes = user.attributes().with({{"windowed", true}});
        replace_node(user, Builder(user).emit(Op::attention, user.inputs(), attributes));
      }
    }
    Value& grown = *body_.results()[cache.state->output];
    const Node& producer = *grown.producer();
    Builder builder(*producer.next());
    builder.origins = producer.origins;
    // The new entries may be padding, so a sequence surely reaches only as far as it did before.
    Value* ends = producer.op() == Op::extend_cache ? &producer.input(2) : nullptr;
    body_.last()->set_input(cache.state->output, &builder.emit(Op::slide_cache, {grown, ends},
                                                               {{"window", cache.window}}));
    cache.state->window = cache.window;
    const Size own = cache.values.front()->type.size(0);
    for (const Size masked : cache.masked_lengths) {
      if (masked != own) module_.demands.push_back({less_equal(own, masked), "the sliding window"});
    }
  }

  Module& module_;
  const Region& body_;
  /// The lengths of the states that grow.
  std::vector<Size> pasts_;
  /// This has each value that may drop entries, with its `cache_length` once that is needed.
  std::map<const Value*, Value*> lengths_;
};

}  // namespace

void slide_windows(Module& module) {
  if (!module.body().fails()) Windows(module).slide();
}

}  // namespace pith
