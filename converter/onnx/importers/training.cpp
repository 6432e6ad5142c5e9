// The optimizer steps of ai.onnx.preview.training, as their formulas.
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"

namespace pith {
namespace {

/// One tensor that is being trained. Everything has the type that it is computed in.
struct Trained {
  Formula rate;
  Formula steps;
  Formula x;
  /// It includes the gradient of the norm.
  Formula gradient;
  Formula::List state;
};

/// The operands are the rate, the count of steps, every tensor, every gradient, and then every
/// tensor's state, kind by kind. `update` returns a tensor's new value and its new state.
void import_optimizer(NodeImport& node, size_t state_kinds, float norm_coefficient,
                      FunctionRef<Formula::List(const Trained&)> update) {
  const size_t kinds = 2 + state_kinds;
  if (node.input_count() <= 2 || (node.input_count() - 2) % kinds != 0) {
    node.invalid("{} takes 2 operands and {} for each tensor, not {} in all", node.op_type(), kinds,
                 node.input_count());
  }
  const size_t tensors = (node.input_count() - 2) / kinds;
  for (size_t tensor = 0; tensor < tensors; ++tensor) {
    const auto operand = [&](size_t kind) { return input_term(node, 2 + kind * tensors + tensor); };
    const Formula x = widened(operand(0));
    const auto scalar = [&](size_t index) {
      return input_term(node, index).cast(x.element()).reshape({});
    };
    Trained trained = {scalar(0), scalar(1), x, x * norm_coefficient + widened(operand(1)), {}};
    for (size_t kind = 2; kind < kinds; ++kind) trained.state.push_back(widened(operand(kind)));
    const Formula::List results = update(trained);
    for (size_t kind = 0; kind < results.size(); ++kind) {
      node.set_output(kind * tensors + tensor, results[kind].cast(operand(0).element()));
    }
  }
}

void import_momentum(NodeImport& node) {
  const float alpha = node.real("alpha");
  const float beta = node.real("beta");
  const bool nesterov = node.choice<bool>("mode", {{"standard", false}, {"nesterov", true}});
  import_optimizer(node, 1, node.real("norm_coefficient"), [&](const Trained& now) {
    const Formula share = where(now.steps > 0, now.x.scalar(beta), 1);
    const Formula velocity = now.state[0] * alpha + now.gradient * share;
    const Formula direction = nesterov ? now.gradient + velocity * alpha : velocity;
    return Formula::List{now.x - now.rate * direction, velocity};
  });
}

void import_adagrad(NodeImport& node) {
  const float decay = node.real("decay_factor", 0);
  const float epsilon = node.real("epsilon", 1e-6F);
  import_optimizer(node, 1, node.real("norm_coefficient", 0), [&](const Trained& now) {
    const Formula rate = now.rate / (1 + now.steps * decay);
    const Formula squares = now.state[0] + now.gradient * now.gradient;
    return Formula::List{now.x - rate * now.gradient / (squares.apply(Op::sqrt) + epsilon),
                         squares};
  });
}

void import_adam(NodeImport& node) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  const double epsilon = node.real("epsilon", 1e-6F);
  const double shrinkage = node.real("norm_coefficient_post", 0);
  import_optimizer(node, 2, node.real("norm_coefficient", 0), [&](const Trained& now) {
    const Formula mean = now.state[0] * alpha + now.gradient * (1 - alpha);
    const Formula squares = now.state[1] * beta + now.gradient * now.gradient * (1 - beta);
    const auto warmth = [&](double decay) { return 1 - emit(Op::pow, {decay, now.steps}); };
    const Formula correction = warmth(beta).apply(Op::sqrt) / warmth(alpha);
    const Formula rate = now.rate * where(now.steps > 0, correction, 1);
    const Formula x = now.x - rate * (mean / (squares.apply(Op::sqrt) + epsilon));
    return Formula::List{x * (1 - shrinkage), mean, squares};
  });
}

}  // namespace

std::vector<Importer> training_importers() {
  return {
      {domain::training, "Adagrad", 1, import_adagrad},
      {domain::training, "Adam", 1, import_adam},
      {domain::training, "Gradient", 1, nullptr,
       "it asks for automatic differentiation. Export the model for inference"},
      {domain::training, "Momentum", 1, import_momentum},
  };
}

}  // namespace pith
