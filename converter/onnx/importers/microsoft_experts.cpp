// MoE and QMoE of com.microsoft: feed-forward layers, of which each token takes a few.
#include <array>
#include <cmath>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/expert_weights.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/mixture.h"

namespace pith {
namespace {

using enum ElementType;

/// An expert is fc2(activation(fc1(x))). A gated one also has fc3, or holds it within fc1.
using Layers = std::array<LayerOperands, 3>;
constexpr Layers moe_layers = {{{"fc1", 2, 3}, {"fc2", 4, 5}, {"fc3", 6, 7}}};
constexpr Layers qmoe_layers = {
    {{"fc1", 2, 4, 3, 11}, {"fc2", 5, 7, 6, 12}, {"fc3", 8, 10, 9, 13}}};
constexpr size_t router_weights = 14;

/// What lies between an expert's first layer and its last.
class Nonlinearity {
 public:
  explicit Nonlinearity(NodeImport& node)
      : kind_(node.choice<Kind>("activation_type", {{"relu", relu},
                                                    {"relu2", squared_relu},
                                                    {"gelu", gelu},
                                                    {"silu", silu},
                                                    {"identity", identity},
                                                    {"swiglu", swiglu},
                                                    {"geglu", geglu}})),
        alpha_(node.real("activation_alpha", 1)),
        beta_(node.real("activation_beta", 0)),
        limit_(node.real("swiglu_limit", INFINITY)),
        limits_late_(node.flag("swiglu_limit_after_activation")) {}

  bool needs_linear_part() const { return kind_ == swiglu || kind_ == geglu; }

  Formula activate(const Formula& x) const {
    switch (kind_) {
      case relu: return x.activate(Activation::relu);
      case squared_relu: {
        const Formula positive = x.activate(Activation::relu);
        return positive * positive;
      }
      case gelu:
      case geglu: return x.activate(Activation::gelu_tanh);
      case silu: return x.activate(Activation::silu);
      case swiglu:
        return limits_late_ ? limited(swish(x), -INFINITY) : swish(limited(x, -INFINITY));
      case identity: break;
    }
    return x;
  }

  /// Returns what multiplies the activated gate.
  Formula factor(const Formula& linear) const {
    if (kind_ != swiglu) return linear;
    const Formula within = limited(linear, -limit_);
    return beta_ == 0 ? within : within + beta_;
  }

 private:
  enum Kind : uint8_t { relu, squared_relu, gelu, silu, identity, swiglu, geglu };

  Formula limited(const Formula& x, float least) const {
    return limit_ == INFINITY ? x : x.activate(Activation::clamp, least, limit_);
  }
  Formula swish(const Formula& x) const {
    if (alpha_ == 1) return x.activate(Activation::silu);
    return x * (x * alpha_).activate(Activation::sigmoid);
  }

  Kind kind_;
  float alpha_;
  float beta_;
  float limit_;
  bool limits_late_;
};

/// The sizes that a node's layers share.
struct ExpertSizes {
  ExpertSizes(NodeImport& node, const LayerOperands& last) {
    const Shape stored = stored_shape(node, last);
    const Type& input = node.input(0).type;
    node.axis_in(-1, node.rank_of(node.input(0)));
    count = stored[0];
    outer =
        input.size(-1).is_constant() && input.size(-1).value() == stored[2] ? stored[2] : stored[1];
    inner = stored[1] * stored[2] / outer;
  }

  int64_t count;
  /// The widths of a token, and of what the last layer reads.
  int64_t outer;
  int64_t inner;
};

/// Returns how many parts fc1 holds.
int64_t read_parts(NodeImport& node, const Nonlinearity& nonlinearity, const LayerOperands& fc3) {
  const int64_t fusion = node.integer("swiglu_fusion", 0);
  if (fusion < 0 || fusion > 2) node.invalid("swiglu_fusion cannot be {}", fusion);
  if (!nonlinearity.needs_linear_part()) return 1;
  if ((fusion != 0) == (node.optional_input(fc3.weights) != nullptr)) {
    node.invalid("a gated activation needs either a swiglu_fusion or the weights of fc3");
  }
  return fusion != 0 ? 2 : 1;
}

class Experts {
 public:
  Experts(NodeImport& node, const Layers& layers)
      : nonlinearity_(node),
        sizes_(node, layers[1]),
        parts_(read_parts(node, nonlinearity_, layers[2])),
        interleaved_(node.integer("swiglu_fusion", 0) == 1),
        first_(node, layers[0], {sizes_.count, parts_ * sizes_.inner, sizes_.outer}),
        last_(node, layers[1], {sizes_.count, sizes_.outer, sizes_.inner}) {
    if (node.optional_input(layers[2].weights) == nullptr) return;
    linear_.emplace(node, layers[2], Shape{sizes_.count, sizes_.inner, sizes_.outer});
  }

  int64_t count() const { return sizes_.count; }

  // A fused layer becomes two, so that no run has to pull its result apart.
  Formula operator()(int64_t expert, const Formula& x) const {
    const LayerPart gate = parts_ == 1 ? LayerPart() : LayerPart{".gate", 0, 2, interleaved_};
    Formula hidden = nonlinearity_.activate(first_.apply(x, expert, gate));
    if (linear_) {
      hidden = hidden * nonlinearity_.factor(linear_->apply(x, expert));
    } else if (parts_ == 2) {
      hidden = hidden * nonlinearity_.factor(first_.apply(x, expert, {".up", 1, 2, interleaved_}));
    }
    return last_.apply(hidden, expert);
  }

 private:
  Nonlinearity nonlinearity_;
  ExpertSizes sizes_;
  int64_t parts_;
  bool interleaved_;
  StackedLayer first_;
  StackedLayer last_;
  std::optional<StackedLayer> linear_;
};

Formula softmax(const Formula& scores) { return scores.apply(Op::softmax, {}, {{"axis", -1}}); }

Formula of_chosen(const Formula& all, const Formula& chosen) {
  return all.apply(Op::gather_elements, {chosen}, {{"axis", 1}});
}

/// Returns each token's best experts. Of two with equal scores, the later one wins.
Formula choose(NodeImport& node, const Formula& scores, int64_t count) {
  const int64_t choices = read_count(node, "k", 1);
  if (choices > count) node.invalid("k is {}, but there are only {} experts", choices, count);
  if (node.flag("use_sparse_mixer")) {
    node.warn("use_sparse_mixer has no effect, as in ONNX Runtime on the CPU");
  }
  const Formula backwards = static_cast<double>(count - 1) - scores.integers({count}).iota();
  const Values best = node.builder().emit_all(
      Op::top_k, {scores.gather(backwards, 1), scores.integers({choices})}, {{"axis", 1}});
  return backwards.gather(scores.with(*best[1]));
}

Formula moe_shares(NodeImport& node, const Formula& scores, const Formula& chosen) {
  return node.flag("normalize_routing_weights") ? softmax(of_chosen(scores, chosen))
                                                : of_chosen(softmax(scores), chosen);
}

// Unlike MoE's, shares that come from the scores always add up to one.
Formula qmoe_shares(NodeImport& node, const Formula& scores, const Formula& chosen) {
  const bool normalizes = node.flag("normalize_routing_weights");
  const std::optional<Formula> given = optional_term(node, router_weights);
  if (!given) return softmax(of_chosen(scores, chosen));
  const Formula shares = of_chosen(given->cast(f32).reshape({scores.shape()}), chosen);
  const Formula sum = shares.sum(1, true);
  return maximum(normalizes ? where(equals(sum, 0), 0, shares / sum) : shares, 0);
}

void import_mixture(NodeImport& node, const Layers& layers, decltype(moe_shares) shares) {
  const Experts experts(node, layers);
  const Formula x = input_term(node, 0);
  const Formula tokens = x.cast(f32).merge_axes(0, -1);
  expect_rank(node.input(1), 2, "router_probs");
  const Formula scores =
      input_term(node, 1).cast(f32).reshape({tokens.size(0), static_cast<double>(experts.count())});
  const Formula chosen = choose(node, scores, experts.count());
  const Routing routing = {chosen, shares(node, scores, chosen)};
  const Formula y = mix_experts(tokens, routing, experts.count(), experts);
  node.set_output(y.reshape({x.shape()}).cast(x.element()));
}

void import_moe(NodeImport& node) { import_mixture(node, moe_layers, moe_shares); }

void import_qmoe(NodeImport& node) {
  if (const std::string type = node.text("quant_type", "int"); type != "int") {
    node.unsupported("experts of the quant_type '{}' are for a GPU. Export the model for the CPU",
                     type);
  }
  if (node.integer("weights_prepacked", -1) == 1) {
    node.unsupported("its weights are laid out for a GPU. Export the model for the CPU");
  }
  node.ignore("fc3_expert_weight_bits");
  import_mixture(node, qmoe_layers, qmoe_shares);
}

}  // namespace

std::vector<Importer> microsoft_experts_importers() {
  return {
      {domain::microsoft, "MoE", 1, import_moe},
      {domain::microsoft, "QMoE", 1, import_qmoe},
  };
}

}  // namespace pith
