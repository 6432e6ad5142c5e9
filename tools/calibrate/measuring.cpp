#include "tools/calibrate/measuring.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "converter/integers/byte_forms.h"
#include "converter/integers/channel_groups.h"
#include "optimizer/ir/builder.h"
#include "tools/calibrate/channel_scales.h"
#include "tools/calibrate/range_choice.h"

namespace pith::calibrate {
namespace {

/// Rows with ranges of their own are worth their time once they divide the error by this.
constexpr double least_dynamic_gain = 2;
/// Scales within the weights are free, and a multiplication of its own is not.
constexpr double least_free_gain = 1.05;
constexpr double least_paid_gain = 1.5;

/// Keeps a plan short.
float with_few_digits(double number) {
  return std::strtof(fmt::format("{:.4g}", number).c_str(), nullptr);
}

std::vector<size_t> each_its_own(size_t channels) {
  std::vector<size_t> indices(channels);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::vector<const Node*> products_reading(const Value& value) {
  std::vector<const Node*> products;
  for (const auto [user, operand] : value.uses()) {
    if (operand == 0 && is_layer_product(*user)) products.push_back(user);
  }
  std::ranges::sort(products, {}, &Node::id);
  return products;
}

/// Whether a value is one of the model's inputs, perhaps rearranged or normalized.
bool is_input(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr) return true;
  if (!node->has(trait::moves) && !node->has(trait::elementwise)) return false;
  const std::vector<size_t> operands = byte_operands(*node);
  return operands.size() == 1 ? is_input(node->input(operands[0])) : node->op() == Op::cast;
}

/// A copy of the module in which every tensor that may be rounded is a value.
struct Draft {
  explicit Draft(const Module& optimized) : module(optimized.clone()), names(*module) {}

  /// Splits the products, and returns those tensors.
  std::map<std::string, Value*> expose_tensors() {
    for (const Layer& layer : names.nodes) {
      Node& node = *layer.node;
      if (!is_layer_product(node) || !has_later_stages(node)) continue;
      split_epilogue(node, names);
    }
    std::map<std::string, Value*> tensors;
    walk(module->body(), [&](const Node& node) {
      if (!has_byte_form(node, true)) return;
      tensors[names.of(node.output())] = &node.output();
      for (const size_t operand : byte_operands(node)) {
        tensors[names.of(node.input(operand))] = &node.input(operand);
      }
    });
    return tensors;
  }

  std::unique_ptr<Module> module;
  TensorNames names;
};

class Measuring {
 public:
  Measuring(const IntegerTrials& trials, const ShowProgress& show)
      : trials_(trials),
        countdown_(show, "measuring the samples twice, run", 2 * trials.sample_count()),
        plain_(trials.module()),
        scope_(trials.scope()) {
    const bool is_mixed = trials.options().integers.is_mixed;
    scope_.ineligible = ineligible_products(*plain_.module, trials.rounding(), is_mixed);
  }

  Measurements run() && {
    measure_channels();
    mark_dynamic_tensors();
    forms_ = choose_byte_forms(*plain_.module, plain_.names, found_, scope_);
    for (const ChannelGroup& group : find_channel_groups(*plain_.module)) equalize(group);
    for (const Layer& layer : plain_.names.nodes) {
      if (!is_layer_product(*layer.node) || form_of(layer.node) == ByteForm::none) continue;
      smooth(layer.node->input(0));
      if (scope_.is_whole && form_of(layer.node) != ByteForm::whole) even_out(*layer.node);
    }
    measure_ranges();
    return {std::move(found_.tensors), std::move(usages_)};
  }

 private:
  /// A tensor that is another one with its channels scaled.
  struct ScaledCopy {
    std::string name;
    std::string original;
  };

  ByteForm form_of(const Node* node) const {
    return node != nullptr ? forms_[node->id()] : ByteForm::none;
  }

  void measure_channels() {
    Draft draft(trials_.module());
    Probes probes;
    for (const auto& [name, value] : draft.expose_tensors()) {
      // Any width will do for a tensor that no product reads or makes.
      const std::vector<const Node*> readers = products_reading(*value);
      const int64_t width = readers.empty() ? channel_count(*value) : input_channels(*readers[0]);
      ChannelStatistics& own =
          channels_.try_emplace(name, std::max<int64_t>(width, 1)).first->second;
      probes.watch(*value, std::bind_front(&ChannelStatistics::add, &own));
    }
    trials_.observe(*draft.module, probes, countdown_);
    for (const auto& [name, statistics] : channels_) {
      usages_[name].elements = statistics.elements();
      if (const std::optional<ValueRange> range = statistics.range()) {
        found_.tensors[name].range = range;
      }
    }
  }

  void mark_dynamic_tensors() {
    for (const Layer& layer : plain_.names.nodes) {
      if (layer.node->op() != Op::dense || !is_layer_product(*layer.node)) continue;
      const auto tensor = found_.tensors.find(plain_.names.of(layer.node->input(0)));
      if (tensor == found_.tensors.end()) continue;
      tensor->second.is_dynamic =
          channels_.at(tensor->first).share_of_rows() * least_dynamic_gain < 1;
    }
  }

  /// Returns nothing for a tensor without a range.
  std::optional<ScaledTensor> scaled(const Value& value, std::vector<size_t> channels) const {
    const std::string& name = plain_.names.of(value);
    if (!found_.tensors.contains(name)) return std::nullopt;
    ScaledTensor tensor = {&channels_.at(name), std::move(channels), products_reading(value)};
    const Node* maker = value.producer();
    if (form_of(maker) == ByteForm::whole) {
      if (keeps_parameters(*maker)) tensor.noise = 0;
    } else if (tensor.readers.empty()) {
      tensor.noise = 0;
    } else if (form_of(tensor.readers[0]) == ByteForm::dynamic) {
      tensor.noise = tensor.statistics->share_of_rows();
    }
    return tensor;
  }

  bool suits_scaling(const ScaledTensor& tensor) const {
    return std::ranges::all_of(tensor.readers, [&](const Node* product) {
      return form_of(product) != ByteForm::none && has_own_weights(*product);
    });
  }

  bool keep_scales(const std::string& name, std::vector<float> scales) {
    if (scales.empty()) return false;
    std::ranges::transform(scales, scales.begin(), with_few_digits);
    found_.tensors[name].scales = std::move(scales);
    return true;
  }

  void equalize(const ChannelGroup& group) {
    std::vector<ScaledTensor> tensors;
    for (const auto& [value, channels] : group.members) {
      settled_.insert(value);
      const std::optional<ScaledTensor> tensor = scaled(*value, channels);
      if (tensor ? !suits_scaling(*tensor) : !products_reading(*value).empty()) return;
      if (tensor) tensors.push_back(*tensor);
    }
    if (std::ranges::all_of(tensors, [](const auto& each) { return each.readers.empty(); })) return;
    keep_scales(plain_.names.of(*group.members[0].value),
                choose_scales(tensors, group.width, {least_free_gain, group.is_bounded}));
  }

  /// An integer graph has no place for a float multiplication of its inputs.
  void smooth(const Value& x) {
    if (!settled_.insert(&x).second || form_of(x.producer()) == ByteForm::whole) return;
    const std::string& name = plain_.names.of(x);
    const size_t width = channels_.at(name).size();
    const ScaledTensor tensor = scaled(x, each_its_own(width)).value();
    if (!suits_scaling(tensor) || (scope_.is_whole && is_input(x))) return;
    const std::string smoothed = plain_.names.of_smoothed(x);
    if (keep_scales(smoothed, choose_scales({&tensor, 1}, width, {least_paid_gain}))) {
      copies_.push_back({smoothed, name});
    }
  }

  void even_out(const Node& product) {
    const TensorNames& names = plain_.names;
    const std::string name =
        has_later_stages(product) ? names.of_sums(product) : names.of(product.output());
    // A bound would not follow the factors, and a group has its own.
    const bool is_plain = has_later_stages(product) || activation_of(product) == Activation::none;
    if (!is_plain || settled_.contains(&product.output()) || !has_own_weights(product)) return;
    const size_t width = channels_.at(name).size();
    const ScaledTensor tensor = {&channels_.at(name), each_its_own(width)};
    if (keep_scales(names.of_evened(product),
                    choose_scales({&tensor, 1}, width, {least_paid_gain}))) {
      copies_.push_back({names.of_evened(product), name});
    }
  }

  void measure_ranges() {
    struct Record {
      Reading reading;
      Histogram histogram = {};
      std::optional<ChannelStatistics> channels = {};
    };
    Draft draft(trials_.module());
    for (const ChannelGroup& group : find_channel_groups(*draft.module)) {
      const Measurement& leader = measurement_of(found_, draft.names.of(*group.members[0].value));
      if (!leader.scales.empty()) group.scale(leader.scales);
    }
    std::map<std::string, Value*> tensors = draft.expose_tensors();
    std::erase_if(tensors,
                  [&](const auto& each) { return !measurement_of(found_, each.first).range; });
    std::map<std::string, Record> records;
    for (const auto& [name, value] : tensors) {
      Record& record = records[name] = {Reading::of(*value)};
      if (!products_reading(*value).empty()) record.channels.emplace(channels_.at(name).size());
    }
    for (const auto& [name, original] : copies_) {
      records[name].channels = records.at(original).channels;
      Value& value = *tensors.at(original);
      Builder builder(value.producer() != nullptr ? *value.producer()->next()
                                                  : *value.region()->first());
      tensors[name] = &emit_scaling(builder, value, found_.tensors.at(name).scales);
    }

    Probes probes;
    for (auto& [name, record] : records) {
      probes.watch(*tensors.at(name), [&record](std::span<const float> values) {
        record.histogram.add(values);
        if (record.channels) record.channels->add(values);
      });
    }
    trials_.observe(*draft.module, probes, countdown_);

    for (const auto& [name, record] : records) {
      Measurement& tensor = found_.tensors[name];
      tensor.range.reset();
      if (record.histogram.is_empty()) continue;
      tensor.range = least_error_range(record.histogram, record.reading);
      usages_[name].noise = std::pow((tensor.range->high - tensor.range->low) / 255.0, 2) / 12 /
                            record.histogram.mean_square();
      for (size_t i = 0; record.channels && i < record.channels->size(); ++i) {
        tensor.means.push_back(with_few_digits(record.channels->mean(i)));
      }
    }
  }

  const IntegerTrials& trials_;
  Countdown countdown_;
  /// This one stays as the optimizer left it.
  Draft plain_;
  IntegerScope scope_;
  std::map<std::string, ChannelStatistics> channels_;
  IntegerOptions found_;
  std::map<std::string, Usage> usages_;
  /// They are those with all products in 8 bits.
  std::vector<ByteForm> forms_;
  /// The values that have had their chance of factors.
  std::set<const Value*> settled_;
  std::vector<ScaledCopy> copies_;
};

}  // namespace

Measurements measure_tensors(const IntegerTrials& trials, const ShowProgress& show) {
  return Measuring(trials, show).run();
}

}  // namespace pith::calibrate
