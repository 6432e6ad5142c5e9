// Without a delegate, LiteRT ends its sums, products and pools at the largest finite float. PRELU
// has no such bound, and every delegate takes it. So a guarded operator works on halves, and PRELU
// doubles its result: the bound becomes an infinity, and all else is as it should be.
//
// A guard costs about a dozen operators, so it goes only where a value that is not finite shows: on
// the way to a test for one, and on the way from a likely source to an output. What a layer reads
// is no such source, since one infinity there would spoil all that follows.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "converter/litert/guards/guards.h"
#include "converter/litert/model/dataflow.h"
#include "converter/litert/model/pairs.h"

namespace pith::litert {
namespace {

using enum ElementType;

bool is_layer(const Node& node) {
  return node.has(trait::epilogue) || is_among(node.op(), {Op::matmul, Op::layer_norm, Op::rms_norm,
                                                           Op::lstm, Op::gru, Op::dft});
}

/// Whether each element of a result comes from a few of the operands', without weights.
bool is_local(const Node& node) {
  return node.has(trait::elementwise) || node.has(trait::moves) || node.has(trait::reduction) ||
         is_among(node.op(), {Op::accumulate, Op::max_pool, Op::average_pool, Op::top_k, Op::resize,
                              Op::rotary, Op::scatter_elements, Op::scatter_nd});
}

/// Whether a model may well use the node to get rid of an infinity.
bool may_mask(const Node& node) {
  return is_among(node.op(), {Op::select, Op::min, Op::max, Op::exp, Op::reduce_min, Op::reduce_max,
                              Op::max_pool, Op::top_k});
}

bool is_bounded(const Node& node) {
  if (node.op() != Op::activation)
    return is_among(node.op(), {Op::sign, Op::sin, Op::cos, Op::softmax});
  const auto function = node.attributes().choice<Activation>("activation");
  return function == Activation::sigmoid || function == Activation::tanh ||
         function == Activation::clamp;
}

bool holds(const Value* value, bool (*is_sought)(double)) {
  const Constant* constant = value != nullptr ? value->constant() : nullptr;
  return constant != nullptr && constant->element() == f32 &&
         std::ranges::any_of(constant->reals(), is_sought);
}

bool holds_infinity(const Value* value) {
  return holds(value, [](double x) { return std::isinf(x); });
}

/// Models keep zero away with such numbers as the least normal one, whose half LiteRT takes for
/// zero.
bool holds_tiny(const Value* value) {
  return holds(value, [](double x) { return x != 0 && std::abs(x) < 0x1p-100; });
}

/// Returns a number that no element is below, as far as the last few nodes show.
double lower_bound(const Value& value, int depth = 6) {
  if (const Constant* constant = value.constant()) {
    return constant->count() > 0 ? std::ranges::min(constant->reals()) : INFINITY;
  }
  const Node* node = value.producer();
  if (node == nullptr || depth == 0) return -INFINITY;
  const auto of = [&](size_t operand) { return lower_bound(node->input(operand), depth - 1); };
  switch (node->op()) {
    case Op::abs:
    case Op::exp: return 0;
    case Op::mul: return &node->input(0) == &node->input(1) ? 0 : -INFINITY;
    case Op::sqrt: return std::sqrt(std::max(of(0), 0.0));
    case Op::add: return of(0) + of(1);
    case Op::max: return std::max(of(0), of(1));
    case Op::reduce_sum: return of(0) >= 0 ? 0 : -INFINITY;
    case Op::reduce_mean:
    case Op::expand: return of(0);
    default: return node->has(trait::view) ? of(0) : -INFINITY;
  }
}

/// Whether ordinary operands can make the result infinite.
bool has_pole(const Node& node) {
  const auto is_nonzero = [](const Value& x) {
    return x.constant() != nullptr ? std::ranges::count(x.constant()->reals(), 0) == 0
                                   : lower_bound(x) > 0;
  };
  switch (node.op()) {
    case Op::exp: return node.input(0).producer(Op::min) == nullptr;
    case Op::log: return !is_nonzero(node.input(0));
    case Op::div: return !is_nonzero(node.input(1));
    case Op::pow: return lower_bound(node.input(1)) < 0 && !is_nonzero(node.input(0));
    default: return false;
  }
}

/// Whether it is what IsInf or IsNaN comes to, or another comparison with an infinity.
bool tests_finiteness(const Node& node) {
  return is_among(node.op(), {Op::equal, Op::less, Op::less_equal}) &&
         (&node.input(0) == &node.input(1) || std::ranges::any_of(node.inputs(), holds_infinity));
}

/// Has a flag for each value's id.
using Marks = std::vector<bool>;

/// The ways on which float32 elements pass from value to value, also through branches and loops.
class Flow {
 public:
  Flow(const Module& module, FunctionRef<bool(const Node&)> passes)
      : sources_(module.value_count()), targets_(module.value_count()) {
    walk(module.body(), [&](const Node& node) {
      if (!node.regions().empty()) return add_control_flow(node);
      if (node.has(trait::epilogue)) {
        for (const Value* term : node.inputs().subspan(2)) add(term, node.output());
      }
      if (!passes(node)) return;
      for (const Value* operand : node.inputs()) add(operand, node.output());
    });
  }

  /// These mark all that the seeds lead to, or come from, but for what is `barred`.
  Marks after(const Values& seeds, const Marks& barred) const {
    return reach(seeds, targets_, barred);
  }
  Marks before(const Values& seeds) const { return reach(seeds, sources_, Marks(sources_.size())); }

 private:
  using Edges = std::vector<std::vector<const Value*>>;

  void add(const Value* from, const Value& to) {
    if (from == nullptr || !is_real(from->element()) || !is_real(to.element())) return;
    targets_[from->id()].push_back(&to);
    sources_[to.id()].push_back(from);
  }

  void add_control_flow(const Node& node) {
    const size_t first = node.op() == Op::loop ? 1 : 0;
    for (const Value* result : node.outputs()) {
      const size_t index = first + result->index();
      for (const Region* region : node.regions()) {
        if (!region->fails()) add(region->results()[index], *result);
      }
      if (node.op() != Op::loop) continue;
      add(&node.input(1 + index), *result);
      add(result, node.region().argument(index));
    }
  }

  static Marks reach(const Values& seeds, const Edges& edges, const Marks& barred) {
    Marks marks(edges.size());
    std::vector<const Value*> pending(seeds.begin(), seeds.end());
    while (!pending.empty()) {
      const size_t id = pending.back()->id();
      pending.pop_back();
      if (marks[id] || barred[id]) continue;
      marks[id] = true;
      pending.insert(pending.end(), edges[id].begin(), edges[id].end());
    }
    return marks;
  }

  Edges sources_;
  Edges targets_;
};

/// Marks the values whose infinities and NaNs must be right.
Marks find_exposed(const Module& module) {
  Values sources = module.body().arguments();
  Values tested;
  Values read_by_layers;
  walk(module.body(), [&](const Node& node) {
    const auto add = [&](Values& list, size_t count) {
      list.insert(list.end(), node.inputs().begin(), node.inputs().begin() + count);
    };
    if (tests_finiteness(node)) add(tested, 2);
    if (node.op() == Op::attention) add(read_by_layers, 3);
    if (is_layer(node)) add(read_by_layers, node.op() == Op::matmul ? 2 : 1);
    if (node.outputs().size() != 1 || node.output().element() != f32) return;
    const size_t weights = is_layer(node) ? std::min<size_t>(2, node.inputs().size()) : 0;
    for (Value* operand : node.inputs().subspan(node.op() == Op::gather ? 1 : weights)) {
      if (holds_infinity(operand)) sources.push_back(operand);
    }
    if (has_pole(node)) sources.push_back(&node.output());
  });
  const Flow spoiling(module, [](const Node& node) { return is_local(node) && !may_mask(node); });
  const Flow unbounded(module,
                       [](const Node& node) { return is_local(node) && !is_bounded(node); });
  const Flow any(module,
                 [](const Node& node) { return is_local(node) || node.op() == Op::softmax; });
  const Marks at_risk = unbounded.after(sources, spoiling.before(read_by_layers));
  const Marks shown = unbounded.before(module.body().results());
  Marks exposed = any.before(tested);
  for (size_t id = 0; id < exposed.size(); ++id) {
    exposed[id] = exposed[id] || (at_risk[id] && shown[id]);
  }
  return exposed;
}

/// Marks the values that a tiny constant may have come down to.
Marks find_tiny(const Module& module) {
  Values seeds;
  walk(module.body(), [&](const Node& node) {
    if (node.has(trait::elementwise))
      std::ranges::copy_if(node.inputs(), std::back_inserter(seeds), holds_tiny);
  });
  return Flow(module, [](const Node& node) { return is_local(node); })
      .after(seeds, Marks(module.value_count()));
}

/// Returns the operands whose halves give half the result, or none if LiteRT does not bound it.
std::vector<size_t> linear_operands(const Node& node) {
  if (is_among(node.op(), {Op::add, Op::sub})) return {0, 1};
  // A constant's half costs nothing.
  if (node.op() == Op::mul) return {node.input(1).constant() != nullptr ? size_t{1} : 0};
  if (is_among(node.op(), {Op::div, Op::max_pool, Op::average_pool})) return {0};
  if (!node.has(trait::epilogue) || node.attributes().integer("activation") != 0) return {};
  return {0, 2, 3};
}

std::optional<Formula> guarded(Builder& builder, const Node& node, const Marks& exposed) {
  const auto is_exposed = [&](const Value* x) {
    return x->id() >= exposed.size() || exposed[x->id()];
  };
  Values operands = node.inputs();
  const auto again = [&] {
    return Formula(builder, builder.emit(node.op(), operands, node.attributes()));
  };
  if (is_among(node.op(), {Op::min, Op::max, Op::exp})) {
    Formula y = again();
    for (Value* operand : operands) {
      const Formula x = y.with(*operand);
      if (operand->constant() == nullptr && is_exposed(operand)) y = where(equals(x, x), y, x);
    }
    return y;
  }
  const std::vector<size_t> linear = linear_operands(node);
  if (linear.empty()) return std::nullopt;
  for (const size_t index : linear) {
    if (node.optional_input(index) == nullptr) continue;
    const Formula x(builder, *operands[index]);
    operands[index] = &(is_exposed(&x.value()) ? scaled_without_bounds(x, 0.5) : x * 0.5).value();
  }
  return scaled_without_bounds(again(), 2);
}

}  // namespace

Formula scaled_without_bounds(const Formula& x, double factor) {
  return -(-x.apply(Op::prelu, {factor})).apply(Op::prelu, {factor});
}

void guard_infinities(const Module& module) {
  const Marks exposed = find_exposed(module);
  const Marks tiny = find_tiny(module);
  walk(module.body(), [&](Node& node) {
    if (node.outputs().size() != 1 || !exposed[node.output().id()]) return;
    // Bytes hold no infinities, and their kernels need the operator bare.
    if (node.output().element() != f32 || !is_ranked(node) || target_grid(node.output())) return;
    Builder builder(node);
    std::optional<Formula> result = guarded(builder, node, exposed);
    if (result && tiny[node.output().id()] && !linear_operands(node).empty()) {
      const Formula plain(builder, builder.emit(node.op(), node.inputs(), node.attributes()));
      result = where(plain.apply(Op::abs) < FLT_MAX, plain, *result);
    }
    if (result) node.output().replace_uses_with(*result);
  });
}

}  // namespace pith::litert
