#include "converter/integers/integers.h"

#include <algorithm>

#include "converter/halves/copies.h"
#include "converter/integers/biases.h"
#include "converter/integers/byte_forms.h"
#include "converter/integers/channel_groups.h"
#include "converter/integers/pairs.h"
#include "converter/weights/compress.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

void check_count(std::span<const float> numbers, size_t count, const std::string& tensor) {
  if (numbers.empty() || numbers.size() == count) return;
  throw Error(ErrorKind::invalid,
              "the plan gives '{}' {} channels, and it has {}; a plan needs the model and the "
              "flags that it was saved with",
              tensor, numbers.size(), count);
}

float input_scale_of(const Node& product) {
  return static_cast<float>(product.input(0).producer()->input(1).constant()->real(0));
}

}  // namespace

IntegerLayers::IntegerLayers(Module& optimized, const IntegerOptions& options,
                             const WeightOptions& weights, const std::set<std::string>& kept_wide,
                             IntegerScope scope)
    : module_(optimized), options_(options), scope_(std::move(scope)), names_(optimized) {
  names_.check(options);
  layers_named(names_.nodes, options.listed);
  for (const std::set<std::string>* patterns : {&kept_wide, &options.kept_out}) {
    for (const Layer* layer : layers_named(names_.nodes, *patterns)) {
      scope_.kept_out.insert(layer->node);
    }
  }
  scope_.ineligible = ineligible_products(optimized, weights, options.is_mixed);
  forms_ = choose_byte_forms(optimized, names_, options, scope_);
  if (options.on_trial.empty()) return;
  bool is_tried = false;
  for (const Layer& layer : names_.nodes) {
    if (is_layer_product(*layer.node)) is_tried = options.on_trial.contains(layer.name);
    if (!is_tried) forms_[layer.node->id()] = ByteForm::none;
  }
}

ByteForm IntegerLayers::form_of(const Node& node) const {
  return node.id() < forms_.size() ? forms_[node.id()] : ByteForm::none;
}

std::unordered_set<const Node*> IntegerLayers::nodes() const {
  std::unordered_set<const Node*> nodes;
  for (const Layer& layer : names_.nodes) {
    if (form_of(*layer.node) != ByteForm::none) nodes.insert(layer.node);
  }
  return nodes;
}

std::vector<ProductReport> IntegerLayers::reports() const {
  std::vector<ProductReport> reports;
  for (const Layer& layer : names_.nodes) {
    if (!is_layer_product(*layer.node)) continue;
    const Node& node = *layer.node;
    reports.push_back({layer.name, name_of(node.op()), form_of(node),
                       std::string(node.origins.empty() ? "" : node.origins.front())});
  }
  return reports;
}

const std::vector<float>& IntegerLayers::scales_of(const std::string& tensor, size_t count) const {
  const std::vector<float>& scales = measurement_of(options_, tensor).scales;
  check_count(scales, count, tensor);
  return scales;
}

/// A group in which nothing is rounded stays as the source has it.
void IntegerLayers::equalize_channels() {
  const auto is_rounded = [&](const ChannelGroup::Member& member) {
    return form_of(*member.value->producer()) != ByteForm::none ||
           std::ranges::any_of(member.value->uses(),
                               [&](Use use) { return form_of(*use.user) != ByteForm::none; });
  };
  for (const ChannelGroup& group : find_channel_groups(module_)) {
    const std::vector<float>& scales = scales_of(names_.of(*group.members[0].value), group.width);
    if (!scales.empty() && std::ranges::any_of(group.members, is_rounded)) group.scale(scales);
  }
}

/// dense(x, W) -> dense(x * s, W / s), where x comes as floats
void IntegerLayers::smooth_inputs() {
  Copies copies;
  for (const Layer& layer : names_.nodes) {
    Node& product = *layer.node;
    if (!product.has(trait::epilogue) || form_of(product) == ByteForm::none) continue;
    Value& x = product.input(0);
    const std::string name = names_.of_smoothed(x);
    const std::vector<float>& scales = scales_of(name, input_channels(product));
    const bool is_bytes = x.producer() != nullptr && form_of(*x.producer()) == ByteForm::whole;
    if (scales.empty() || is_bytes || !measurement_of(options_, name).range) continue;
    Value& smoothed = copies.of(
        x, product, [&](Builder& builder) -> Value& { return emit_scaling(builder, x, scales); });
    names_.give(smoothed, name);
    product.set_input(0, &smoothed);
    unscale_inputs(product, scales);
  }
}

/// dense(x, W) -> dense(x, s * W) / s, where sums that must be bytes go on as floats
bool IntegerLayers::even_out_sums(Node*& product) {
  const std::string name = names_.of_evened(*product);
  std::vector<float> scales = scales_of(name, product->input(1).constant()->shape()[0]);
  if (scales.empty() || !measurement_of(options_, name).range) return false;
  product = split_epilogue(*product, names_).front();
  scale_outputs(*product, scales);
  for (float& scale : scales) scale = 1 / scale;
  Value& sums = product->output();
  const auto restore = [&](Builder& builder) -> Value& {
    return emit_scaling(builder, sums, scales);
  };
  names_.give(interpose(*product, restore), names_.of(sums));
  names_.give(sums, name);
  return true;
}

IntegerProducts IntegerLayers::quantize_activations() {
  equalize_channels();
  smooth_inputs();
  std::vector<ByteNode> on_bytes;
  for (const Layer& layer : names_.nodes) {
    Node* node = layer.node;
    const ByteForm form = form_of(*node);
    if (form == ByteForm::none) continue;
    if (!node->has(trait::epilogue)) {
      on_bytes.push_back({node, true});
      continue;
    }
    const bool gives_bytes = form == ByteForm::whole || scope_.is_whole;
    std::vector<Node*> stages = {node};
    if (form != ByteForm::whole && gives_bytes && even_out_sums(node)) {
      stages = {node};
    } else if (gives_bytes && has_later_stages(*node)) {
      stages = split_epilogue(*node, names_);
    }
    if (form != ByteForm::whole) stages.resize(1);
    products_.push_back({stages[0], names_.of(stages[0]->input(0)), form});
    if (reads_floats(form)) continue;
    for (Node* stage : stages) on_bytes.push_back({stage, gives_bytes});
  }
  parameters_ = insert_pairs(module_, on_bytes, names_, options_);

  IntegerProducts demands;
  for (Product& product : products_) {
    const Node& node = *product.node;
    product.exact_weights = *node.input(1).constant();
    WeightDemands& own = demands[&node];
    if (!reads_floats(product.form))
      own.least_scales = least_weight_scales(node, input_scale_of(node));
    if (node.op() == Op::conv_transpose || groups_of(node) > 1) continue;
    own.directions = measurement_of(options_, product.input).directions;
    if (own.directions.size() % input_channels(node) != 0) {
      check_count(own.directions, input_channels(node), product.input);
    }
  }
  return demands;
}

void IntegerLayers::finish_products() {
  for (const auto& [node, input, form, exact_weights] : products_) {
    const std::vector<float>& means = measurement_of(options_, input).means;
    check_count(means, input_channels(*node), input);
    correct_bias(*node, *exact_weights, means, reads_floats(form) ? 0 : input_scale_of(*node));
    if (form == ByteForm::dynamic && has_bytes_per_channel(*node->input(1).constant()))
      make_dynamic(*node);
  }
  if (options_.is_mixed || scope_.is_whole) return;
  for (const Layer& layer : names_.nodes) {
    Node& node = *layer.node;
    if (!node.erased() && !scope_.kept_out.contains(&node) && suits_blockwise_kernels(node))
      make_dynamic(node);
  }
}

}  // namespace pith
