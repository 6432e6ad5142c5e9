#include "converter/integers/choice.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "converter/integers/byte_forms.h"
#include "converter/weights/compress.h"
#include "optimizer/ir/quantization.h"

namespace pith {
namespace {

float width_of(ValueRange range) { return std::max(range.high, 0.0F) - std::min(range.low, 0.0F); }

/// Whether a multiplication brings features of very different units to one.
bool changes_units(const Node& node) {
  if (node.op() != Op::mul && node.op() != Op::div) return false;
  return std::ranges::any_of(node.inputs(), [](const Value* operand) {
    if (operand->constant() == nullptr || operand->constant()->count() == 0) return false;
    std::vector<double> factors = operand->constant()->reals();
    for (double& factor : factors) factor = std::abs(factor);
    return std::ranges::max(factors) >= 16 * std::ranges::min(factors);
  });
}

/// Whether it is the first layer of a transformer's MLP. Its outliers can be scaled by channel only
/// if its activation stays in floats, as the norm before it does anyway.
bool follows_norm_with_curve(const Node& product) {
  const Node* maker = product.input(0).producer();
  return product.op() == Op::dense && !only_bounds(activation_of(product)) && maker != nullptr &&
         (maker->op() == Op::layer_norm || maker->op() == Op::rms_norm);
}

class Chooser {
 public:
  Chooser(const Module& module, const TensorNames& names, const IntegerOptions& options,
          const IntegerScope& scope)
      : names_(names),
        options_(options),
        scope_(scope),
        forms_(module.node_count()),
        gives_bytes_(module.node_count()) {
    walk(module.body(), [&](const Node& node) { nodes_.push_back(&node); });
  }

  /// Starts from all that can work on bytes, and drops what has no bytes before or after it.
  std::vector<ByteForm> choose() && {
    for (const Node* node : nodes_) {
      if (!has_byte_form(*node, scope_.is_whole) || scope_.kept_out.contains(node)) continue;
      if (node->has(trait::epilogue)) forms_[node->id()] = form_of_product(*node);
      gives_bytes_[node->id()] = can_give_bytes(*node);
    }
    drop_unwanted();
    for (const Node* node : nodes_) {
      if (gives_bytes_[node->id()] && !has_bytes_to_read(*node)) gives_bytes_[node->id()] = false;
    }
    drop_unwanted();
    for (const Node* node : nodes_) {
      ByteForm& form = forms_[node->id()];
      if (gives_bytes_[node->id()]) form = ByteForm::whole;
      if (reads_floats(form) && comes_as_bytes(node->input(0))) form = ByteForm::reads_bytes;
    }
    return std::move(forms_);
  }

 private:
  const Measurement& measured(const std::string& name) const {
    return measurement_of(options_, name);
  }
  const Measurement& measured(const Value& value) const { return measured(names_.of(value)); }
  bool is_smoothed(const Value& value) const {
    return measured(names_.of_smoothed(value)).range.has_value();
  }

  ByteForm form_of_product(const Node& product) const {
    const Measurement& input = measured(product.input(0));
    const bool is_measured = input.range && measured(product.output()).range;
    if (scope_.ineligible.contains(&product) || !is_measured) return ByteForm::none;
    if (scope_.is_whole)
      return has_range_for_sums(product) ? ByteForm::reads_bytes : ByteForm::none;
    if (!input.is_dynamic) return ByteForm::reads_bytes;
    return product.op() == Op::dense ? ByteForm::dynamic : ByteForm::only_weights;
  }

  bool has_range_for_sums(const Node& product) const {
    return (has_later_stages(product) ? measured(names_.of_sums(product))
                                      : measured(product.output()))
        .range.has_value();
  }

  bool can_give_bytes(const Node& node) const {
    const auto has_range = [&](size_t operand) {
      return measured(node.input(operand)).range.has_value();
    };
    if (!measured(node.output()).range || !std::ranges::all_of(byte_operands(node), has_range)) {
      return false;
    }
    if (!node.has(trait::epilogue)) return scope_.has_integer_ports || !drowns_an_operand(node);
    if (scope_.is_whole && follows_norm_with_curve(node)) return false;
    const bool rounds_added =
        node.optional_input(3) != nullptr && !only_bounds(activation_of(node));
    return forms_[node.id()] == ByteForm::reads_bytes && has_range_for_sums(node) &&
           (!rounds_added || measured(names_.of_added(node)).range);
  }

  /// Whether a step of the node's bytes would be too coarse for what an operand has to say, as for
  /// scores that are joined to coordinates, or logits under a mask of -10000.
  bool drowns_an_operand(const Node& node) const {
    const auto width = [&](const Value& value) { return width_of(*measured(value).range); };
    if (node.op() == Op::softmax) return width(node.input(0)) > 128;
    return node.op() == Op::concat && std::ranges::any_of(byte_operands(node), [&](size_t part) {
             return width(node.output()) > 64 * width(node.input(part)) && ends_at_output(node);
           });
  }

  /// Whether only moves lie between a node and an output or a branch's result.
  static bool ends_at_output(const Node& node) {
    return std::ranges::any_of(node.output().uses(), [](Use use) {
      return use.user->op() == Op::yield ||
             (use.user->has(trait::moves) && ends_at_output(*use.user));
    });
  }

  bool is_static_input(Use use) const {
    return use.operand == 0 && forms_[use.user->id()] == ByteForm::reads_bytes;
  }

  bool takes_bytes(Use use) const {
    if (use.user->op() == Op::yield) {
      return scope_.is_whole && use.user->parent()->owner() == nullptr;
    }
    return is_static_input(use) || (gives_bytes_[use.user->id()] &&
                                    std::ranges::count(byte_operands(*use.user), use.operand) > 0);
  }

  /// A node that is kept out of 8 bits would gain little if its input were rounded all the same.
  bool is_wanted(const Value& value) const {
    return std::ranges::any_of(value.uses(), [&](Use use) { return takes_bytes(use); }) &&
           std::ranges::none_of(value.uses(),
                                [&](Use use) { return scope_.kept_out.contains(use.user); });
  }

  void drop_unwanted() {
    for (const Node* node : nodes_ | std::views::reverse) {
      if (gives_bytes_[node->id()] && !is_wanted(node->output())) gives_bytes_[node->id()] = false;
    }
  }

  bool comes_as_bytes(const Value& value) const {
    return value.producer() != nullptr && gives_bytes_[value.producer()->id()];
  }

  bool has_bytes_to_read(const Node& node) const {
    const auto is_at_hand = [&](size_t operand) {
      const Value& value = node.input(operand);
      if (comes_as_bytes(value) || (operand == 0 && node.has(trait::epilogue))) return true;
      const bool is_input = value.producer() == nullptr && value.region()->owner() == nullptr;
      if (scope_.is_whole && is_input) return true;
      return !is_smoothed(value) &&
             std::ranges::any_of(value.uses(), [&](Use use) { return is_static_input(use); });
    };
    return std::ranges::all_of(byte_operands(node), is_at_hand) &&
           (scope_.has_integer_ports || !converts_input(node));
  }

  /// Whether a constant brings features that lie far apart together.
  bool removes_means(const Node& node) const {
    if (node.op() != Op::add && node.op() != Op::sub) return false;
    const std::vector<size_t> operands = byte_operands(node);
    const auto width = [&](const Value& value) { return width_of(*measured(value).range); };
    return operands.size() == 1 && width(node.input(operands[0])) > 4 * width(node.output());
  }

  /// An input's small features would be lost if it were rounded before its units are evened out.
  /// The nodes up to there then have no reader that wants bytes.
  bool converts_input(const Node& node) const {
    if (!changes_units(node) && !removes_means(node)) return false;
    const Node* source = &node;
    while (source != nullptr && (source->has(trait::elementwise) || source->has(trait::moves))) {
      const std::vector<size_t> operands = byte_operands(*source);
      if (operands.empty()) return false;
      source = source->input(operands.front()).producer();
    }
    return source == nullptr;
  }

  const TensorNames& names_;
  const IntegerOptions& options_;
  const IntegerScope& scope_;
  std::vector<const Node*> nodes_;
  std::vector<ByteForm> forms_;
  std::vector<bool> gives_bytes_;
};

/// Whether the source has rounded the value already.
bool is_dequantized(const Value& value) {
  const Node* node = value.producer();
  while (node != nullptr && node->has(trait::moves) && !node->inputs().empty()) {
    node = node->input(0).producer();
  }
  return node != nullptr && node->op() == Op::dequantize;
}

}  // namespace

std::unordered_set<const Node*> ineligible_products(const Module& module,
                                                    const WeightOptions& weights, bool is_mixed) {
  std::unordered_set<const Node*> products;
  const std::vector<WeightTensor> tensors = find_weights(module);
  const std::vector<std::optional<Precision>> named = named_precisions(tensors, weights);
  const bool follows_layers = is_mixed && weights.precision.bits > 8;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Precision usual = follows_layers ? precisions::int8 : weights.precision;
    if (named[i].value_or(usual) == precisions::int8) continue;
    for (const Use use : tensors[i].uses) products.insert(use.user);
  }
  walk(module.body(), [&](const Node& node) {
    if (!is_layer_product(node)) return;
    const Constant& given = *node.input(1).constant();
    if (given.quantization() == nullptr) return;
    if (!has_bytes_per_channel(given) || is_dequantized(node.input(0))) products.insert(&node);
  });
  return products;
}

std::vector<ByteForm> choose_byte_forms(const Module& module, const TensorNames& names,
                                        const IntegerOptions& options, const IntegerScope& scope) {
  return Chooser(module, names, options, scope).choose();
}

bool is_bounded_sum(const Value& value) {
  const Node* reader = value.only_user();
  return value.producer(Op::add) != nullptr && reader != nullptr &&
         reader->op() == Op::activation && only_bounds(activation_of(*reader));
}

}  // namespace pith
