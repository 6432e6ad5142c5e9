#include "tools/calibrate/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "converter/integers/byte_forms.h"
#include "tools/calibrate/channel_scales.h"

namespace pith::calibrate {
namespace {

/// Rows with ranges of their own are worth their time once they divide the error by this.
constexpr double least_dynamic_gain = 2;
/// Rounding a picture, and then its first features, costs more than most layers do, since faint
/// detail is lost for good. The convolutions that read those two stay in floats if they have less
/// than these shares of the work.
constexpr double most_work_on_picture = 1.0 / 32;
constexpr double most_work_on_features = 1.0 / 48;
constexpr size_t most_picture_channels = 4;
/// Scales within the weights are free, and a multiplication of its own is not.
constexpr double least_free_gain = 1.05;
constexpr double least_paid_gain = 1.5;

/// The gains are estimates, so each channel counts this much beyond its own.
constexpr double least_weight = 0.25;

std::vector<size_t> each_its_own(size_t channels) {
  std::vector<size_t> indices(channels);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Whether a value is one of the model's inputs, perhaps rearranged or normalized.
bool is_input(const Value& value) {
  const Node* node = value.producer();
  if (node == nullptr) return true;
  if (!node->has(trait::moves) && !node->has(trait::elementwise)) return false;
  const std::vector<size_t> operands = byte_operands(*node);
  return operands.size() == 1 ? is_input(node->input(operands[0])) : node->op() == Op::cast;
}

class Surveyor {
 public:
  Surveyor(const IntegerTrials& trials, Countdown& countdown)
      : trials_(trials),
        countdown_(countdown),
        survey_{TensorDraft(trials.module())},
        scope_(trials.scope()) {
    survey_.found.is_mixed = trials.options().integers.is_mixed;
    scope_.ineligible = ineligible_products(module_, trials.rounding(), survey_.found.is_mixed);
  }

  Survey run() && {
    measure_channels();
    mark_dynamic_tensors();
    gains_.emplace(module_, [&](const Value& value) { return statistics_of(value); });
    forms_ = choose_byte_forms(module_, names_, survey_.found, scope_);
    for (ChannelGroup& group : find_channel_groups(module_)) equalize(std::move(group));
    for (const Layer& layer : names_.nodes) {
      if (!is_layer_product(*layer.node) || form_of(layer.node) == ByteForm::none) continue;
      if (form_of(layer.node) != ByteForm::only_weights) smooth(layer.node->input(0));
      if (scope_.is_whole && form_of(layer.node) != ByteForm::whole) even_out(*layer.node);
    }
    weigh_channels();
    return std::move(survey_);
  }

 private:
  ByteForm form_of(const Node* node) const {
    return node != nullptr ? forms_[node->id()] : ByteForm::none;
  }

  void measure_channels() {
    TensorDraft draft(trials_.module());
    Probes probes;
    std::vector<const ChannelStatistics*> operands;
    for (const auto& [name, value] : draft.expose_tensors(true)) {
      // Any width will do for a tensor that no product reads or makes.
      const std::vector<const Node*> readers = products_reading(*value);
      const int64_t width = readers.empty() ? channel_count(*value) : input_channels(*readers[0]);
      ChannelStatistics& own =
          survey_.statistics.try_emplace(name, std::max<int64_t>(width, 1)).first->second;
      probes.watch(*value, std::bind_front(&ChannelStatistics::add, &own));
      if (!readers.empty()) operands.push_back(&own);
    }
    trials_.observe(*draft.module, probes, countdown_, [&](const verify::DataSet& sample) {
      if (std::ranges::all_of(operands, &ChannelStatistics::is_finite)) return;
      if (survey_.spoiling_sample.empty()) survey_.spoiling_sample = sample.origin;
    });
    for (const auto& [name, statistics] : survey_.statistics) {
      if (const std::optional<ValueRange> range = statistics.range()) {
        survey_.found.tensors[name].range = range;
      }
    }
  }

  const ChannelStatistics* statistics_of(const Value& value) const {
    const std::string& name = names_.of(value);
    return measurement_of(survey_.found, name).range ? &survey_.statistics.at(name) : nullptr;
  }

  void mark_dynamic_tensors() {
    std::vector<const Value*> inputs;
    std::map<const Value*, double> works;
    double all_work = 0;
    for (const Layer& layer : names_.nodes) {
      const Node& node = *layer.node;
      if (!is_layer_product(node) || statistics_of(node.input(0)) == nullptr) continue;
      if (!works.contains(&node.input(0))) inputs.push_back(&node.input(0));
      works[&node.input(0)] += work_of(node, survey_);
      all_work += work_of(node, survey_);
    }
    for (const Value* x : inputs) {
      survey_.found.tensors.at(names_.of(*x)).is_dynamic =
          does_without_range(*x, works[x] / all_work);
    }
  }

  /// `work` is its readers' share of all. The tensors before it must have been marked.
  bool does_without_range(const Value& x, double work) const {
    const ChannelStatistics& own = *statistics_of(x);
    const auto all_readers_are = [readers = products_reading(x)](Op op) {
      return std::ranges::all_of(readers, [&](const Node* reader) {
        return reader->op() == op && groups_of(*reader) == 1;
      });
    };
    if (all_readers_are(Op::dense))
      return own.share_of_rows() * least_dynamic_gain < 1 + own.doubt();
    // A search decides for itself what to leave in floats.
    if (!all_readers_are(Op::conv) || survey_.found.is_mixed) return false;
    if (is_input(x)) return own.size() <= most_picture_channels && work < most_work_on_picture;
    const Node* maker = x.producer();
    while (maker != nullptr && keeps_parameters(*maker)) maker = maker->input(0).producer();
    return maker != nullptr && maker->op() == Op::conv && is_input(maker->input(0)) &&
           measurement_of(survey_.found, names_.of(maker->input(0))).is_dynamic &&
           work < most_work_on_features;
  }

  static bool is_clamped(const Value& value) {
    return value.producer() != nullptr && activation_of(*value.producer()) == Activation::clamp;
  }

  /// Returns nothing for a tensor without a range.
  std::optional<ScaledTensor> scaled(const Value& value, std::vector<size_t> channels) const {
    const std::string& name = names_.of(value);
    if (!survey_.found.tensors.contains(name)) return std::nullopt;
    ScaledTensor tensor = {&survey_.statistics.at(name), std::move(channels), gains_->of(value),
                           products_reading(value)};
    const Node* maker = value.producer();
    if (maker != nullptr && is_layer_product(*maker) && activation_of(*maker) != Activation::none) {
      tensor.unbounded = &survey_.statistics.at(
          maker->optional_input(3) != nullptr ? names_.of_added(*maker) : names_.of_sums(*maker));
    }
    if (is_clamped(value)) tensor.bound = maker->attributes().real("beta");
    if (form_of(maker) == ByteForm::whole) {
      if (keeps_parameters(*maker)) tensor.noise = 0;
    } else if (tensor.readers.empty() || form_of(tensor.readers[0]) == ByteForm::only_weights) {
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
    survey_.found.tensors[name].scales = std::move(scales);
    return true;
  }

  void equalize(ChannelGroup group) {
    std::vector<ScaledTensor> tensors;
    for (const auto& [value, channels] : group.members) {
      settled_.insert(value);
      const std::optional<ScaledTensor> tensor = scaled(*value, channels);
      if (tensor ? !suits_scaling(*tensor)
                 : !products_reading(*value).empty() || is_clamped(*value))
        return;
      if (tensor) tensors.push_back(*tensor);
    }
    if (std::ranges::all_of(tensors, [](const auto& each) { return each.readers.empty(); })) return;
    const std::vector<float> scales =
        choose_scales(tensors, group.width, *gains_, {least_free_gain, group.is_bounded});
    const std::string& leader = names_.of(*group.members[0].value);
    if (keep_scales(leader, scales)) {
      for (const ChannelGroup::Member& member : group.members) {
        factors_[member.value] = member.own(scales);
      }
    }
    survey_.groups.push_back(std::move(group));
  }

  /// An integer graph has no place for a float multiplication of its inputs.
  void smooth(const Value& x) {
    if (!settled_.insert(&x).second || form_of(x.producer()) == ByteForm::whole) return;
    const std::string& name = names_.of(x);
    const size_t width = survey_.statistics.at(name).size();
    ScaledTensor tensor = scaled(x, each_its_own(width)).value();
    // These factors apply after any clamp.
    tensor.bound = HUGE_VAL;
    if (!suits_scaling(tensor) || (scope_.is_whole && is_input(x))) return;
    const std::string smoothed = names_.of_smoothed(x);
    if (keep_scales(smoothed, choose_scales({&tensor, 1}, width, *gains_, {least_paid_gain}))) {
      survey_.copies.push_back({smoothed, name});
    }
  }

  void even_out(const Node& product) {
    const std::string name =
        has_later_stages(product) ? names_.of_sums(product) : names_.of(product.output());
    // A bound would not follow the factors, and a group has its own.
    const bool is_plain = has_later_stages(product) || activation_of(product) == Activation::none;
    if (!is_plain || settled_.contains(&product.output()) || !has_own_weights(product)) return;
    const size_t width = survey_.statistics.at(name).size();
    const ScaledTensor tensor = {&survey_.statistics.at(name), each_its_own(width),
                                 std::vector<double>(width, 1)};
    if (keep_scales(names_.of_evened(product),
                    choose_scales({&tensor, 1}, width, *gains_, {least_paid_gain}))) {
      survey_.copies.push_back({names_.of_evened(product), name});
    }
  }

  /// A product's sums are weighed as its result is.
  void weigh_channels() {
    for (const Layer& layer : names_.nodes) {
      const Node& node = *layer.node;
      if (node.outputs().size() != 1) continue;
      const std::string& name = names_.of(node.output());
      if (!measurement_of(survey_.found, name).range) continue;
      const std::vector<double>& gains = gains_->of(node.output());
      const double usual = median_above_zero(gains);
      const auto factors = factors_.find(&node.output());
      std::vector<float>& weights = survey_.weights[name];
      for (size_t i = 0; i < gains.size(); ++i) {
        const double factor = factors != factors_.end() ? factors->second[i] : 1;
        const double gain = std::fmin(gains[i] / usual, 1e6) + least_weight;
        weights.push_back(static_cast<float>(gain / factor / factor));
      }
      if (is_layer_product(node)) survey_.weights[names_.of_sums(node)] = weights;
    }
  }

  const IntegerTrials& trials_;
  Countdown& countdown_;
  Survey survey_;
  const Module& module_ = *survey_.graph.module;
  const TensorNames& names_ = survey_.graph.names;
  IntegerScope scope_;
  std::optional<Gains> gains_;
  /// They are those with all products in 8 bits.
  std::vector<ByteForm> forms_;
  /// The values that have had their chance of factors.
  std::set<const Value*> settled_;
  /// The factors of each member of a group that is scaled.
  std::map<const Value*, std::vector<float>> factors_;
};

}  // namespace

Survey survey_channels(const IntegerTrials& trials, Countdown& countdown) {
  return Surveyor(trials, countdown).run();
}

double work_of(const Node& product, const Survey& survey) {
  const Value& positions = product.op() == Op::conv_transpose ? product.input(0) : product.output();
  return survey.statistics.at(survey.graph.names.of(positions)).rows() *
         static_cast<double>(product.input(1).constant()->count());
}

}  // namespace pith::calibrate
