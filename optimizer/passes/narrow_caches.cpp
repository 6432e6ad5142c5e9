#include "optimizer/passes/narrow_caches.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "optimizer/ir/queries.h"
#include "optimizer/passes/cache_uses.h"
#include "schema/cache_entry.h"

namespace pith {
namespace {

using enum ElementType;

/// Whether attention reads the state's entries as keys or values. Where it has not been fused,
/// products read those of a state that grows.
bool is_kv_cache(const Module& module, const Module::State& state) {
  const Value& input = module.body().argument(state.input);
  const bool may_be_unfused = state.growing_axis && input.type.rank() >= 3;
  std::set<const Value*> met;
  for (std::vector pending = {&input}; !pending.empty();) {
    const Value& copy = *pending.back();
    pending.pop_back();
    if (!met.insert(&copy).second) continue;
    for (const Use use : copy.uses()) {
      const Node& user = *use.user;
      if (is_attended(use) || (user.op() == Op::matmul && may_be_unfused)) return true;
      const Node* owner = user.op() == Op::yield ? user.parent()->owner() : nullptr;
      if (owner != nullptr && owner->op() == Op::if_)
        pending.push_back(&owner->output(use.operand));
      // Keys may be scaled on their way, and a quantized cache is.
      const bool is_scaled = user.op() == Op::mul && user.input(1 - use.operand).constant();
      const bool is_moved = user.has(trait::moves) || extends_cache(user) ||
                            user.op() == Op::cast || user.op() == Op::scatter_nd;
      if (is_scaled || is_moved) pending.push_back(&user.output());
    }
  }
  return false;
}

/// Returns why a cache cannot be narrowed, or nothing.
std::string obstacle(const Module& module, const Module::State& state) {
  const Type& type = module.body().argument(state.input).type;
  if (type.element != f32 && type.element != f16) {
    return fmt::format("the model keeps it as {}", name_of(type.element));
  }
  if (state.growing_axis.value_or(0) + 1 >= type.rank()) {
    return "its last axis is not the channels of an entry";
  }
  if (type.size(-1).constant() > cache_entry::most_width) {
    return fmt::format("its entries have over {} channels", cache_entry::most_width);
  }
  return {};
}

/// Returns how many leading operands hold entries that the node only moves, each as a whole.
size_t moved_operands(const Node& node) {
  if (node.op() == Op::yield || !is_ranked(node)) return 0;
  if (extends_cache(node)) return 2;
  const auto last = static_cast<int64_t>(node.input(0).type.rank()) - 1;
  switch (node.op()) {
    case Op::concat: return axis_of(node) != last ? node.inputs().size() : 0;
    case Op::gather: return axis_of(node) != last ? 1 : 0;
    case Op::gather_nd: {
      const Size reach = node.input(1).type.size(-1) + node.attributes().integer("batch_axes");
      return less_equal(reach, last).holds() ? 1 : 0;
    }
    case Op::slice: {
      const auto axes = constant_axes(node.optional_input(3), last + 1);
      return axes && std::ranges::count(*axes, last) == 0 ? 1 : 0;
    }
    default: return 0;
  }
}

/// One state's change of type. A view is a narrow value, widened again for its old readers.
class Retyping {
 public:
  Retyping(Value& state, ElementType narrow)
      : state_(state), wide_(state.element()), narrow_(narrow) {}

  /// Returns an operator that is left to read a view, if any is.
  std::optional<Op> apply(Node& yield, size_t output) {
    restate(state_, *state_.region()->first());
    // The list grows meanwhile.
    for (size_t next = 0; next < views_.size();) narrow_moves(*views_[next++]);
    narrow_operand(yield, output);
    std::optional<Op> copier;
    for (Value* view : views_) {
      Value& stored = view->producer()->input(0);
      const auto take_over = [&](Use use) {
        if (is_attended(use)) use.user->set_input(use.operand, &stored);
        return is_attended(use) || reread_sizes(use, stored);
      };
      if (!bypass(*view, take_over)) copier = view->uses().front().user->op();
    }
    return copier;
  }

 private:
  Value& view_of(Value& stored, Node& next) {
    Builder builder(next);
    builder.folding = false;
    return *views_.emplace_back(&builder.emit(Op::recode_cache, {stored}, {{"to", wide_}}));
  }

  /// Declares that a value is narrow now, and gives its readers a view instead.
  void restate(Value& value, Node& next) {
    const std::vector uses(value.uses().begin(), value.uses().end());
    value.type.element = narrow_;
    if (narrow_ == i8 && value.type.ranked()) {
      value.type.shape->back() = value.type.size(-1) + cache_entry::scale_bytes;
    }
    Value& view = view_of(value, next);
    for (const auto [user, operand] : uses) user->set_input(operand, &view);
  }

  /// Takes what is behind a view, and narrows anything else.
  Value& narrowed(Value& value, Node& next) const {
    const Node* widening = value.producer(Op::recode_cache);
    if (widening != nullptr && widening->input(0).element() == narrow_) return widening->input(0);
    return Builder(next).emit(Op::recode_cache, {value}, {{"to", narrow_}});
  }

  /// Has the readers of a view that only move its entries move the narrow ones.
  void narrow_moves(const Value& view) {
    const std::vector uses(view.uses().begin(), view.uses().end());
    for (const auto [user, operand] : uses) {
      if (&user->input(operand) != &view || operand >= moved_operands(*user)) continue;
      for (size_t each = 0; each < moved_operands(*user); ++each) {
        user->set_input(each, &narrowed(user->input(each), *user));
      }
      restate(user->output(), *user->next());
    }
  }

  void narrow_operand(Node& yield, size_t index) {
    Value& result = yield.input(index);
    Node* node = result.producer();
    if (node != nullptr && node->op() == Op::if_) {
      for (const Region* branch : node->regions()) {
        if (!branch->fails()) narrow_operand(*branch->last(), result.index());
      }
      restate(result, *node->next());
    }
    yield.set_input(index, &narrowed(yield.input(index), yield));
  }

  Value& state_;
  ElementType wide_;
  ElementType narrow_;
  Values views_;
};

/// Gathers the names of the caches that the same is to be said of.
class Remarks {
 public:
  void add(const std::string& cache, const std::string& remark) { names_[remark].push_back(cache); }

  /// Puts the caches and the remark into `pattern`.
  std::vector<std::string> texts(std::string_view pattern) const {
    std::vector<std::string> texts;
    for (const auto& [remark, names] : names_) {
      const std::string others =
          names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
      texts.push_back(
          fmt::format(fmt::runtime(pattern), fmt::format("'{}'{}", names[0], others), remark));
    }
    return texts;
  }

 private:
  std::map<std::string, std::vector<std::string>> names_;
};

}  // namespace

void narrow_caches(Module& module, ElementType element, std::vector<std::string>& warnings) {
  const Region& body = module.body();
  if (body.fails()) return;
  Remarks refused;
  Remarks copied;
  bool has_narrow = false;
  for (Module::State& state : module.states) {
    if (!is_kv_cache(module, state)) continue;
    const std::string& name = module.inputs[state.input].name;
    Value& input = body.argument(state.input);
    if (input.element() != element) {
      if (const std::string cause = obstacle(module, state); !cause.empty()) {
        refused.add(name, cause);
        continue;
      }
      state.port_element = input.element();
      if (const auto reader = Retyping(input, element).apply(*body.last(), state.output)) {
        copied.add(name, std::string(name_of(*reader)));
      }
    }
    has_narrow = true;
  }
  const std::vector<std::string> refusals = refused.texts("--cache cannot narrow {}, since {}");
  if (!has_narrow && !refusals.empty()) {
    throw Error(ErrorKind::usage, "{}", fmt::join(refusals, "; "));
  }
  if (!has_narrow) {
    throw Error(ErrorKind::usage,
                "--cache finds no KV cache to narrow: attention reads none of the states as its "
                "keys or values");
  }
  warnings.insert(warnings.end(), refusals.begin(), refusals.end());
  for (std::string& text : copied.texts(
           "--cache narrows {}, but each run widens a copy for the operator {}, which is slow")) {
    warnings.push_back(std::move(text));
  }
}

}  // namespace pith
