#include "tools/calibrate/measuring.h"

#include <algorithm>
#include <cmath>

#include "converter/integers/byte_forms.h"
#include "optimizer/ir/formula.h"
#include "tools/calibrate/directions.h"
#include "tools/calibrate/range_choice.h"
#include "tools/calibrate/resting_values.h"
#include "tools/calibrate/survey.h"

namespace pith::calibrate {
namespace {

/// So many rows are kept of a tensor that is narrow enough, and whose rows leave little doubt.
constexpr size_t excerpt_rows = 512;
constexpr size_t widest_excerpt = 256;
constexpr double most_doubt = 0.6;

/// Returns the addition of relu(a + b), if nothing else reads `a`.
Node* bounded_sum_of(const Value& a) {
  Node* add = a.only_user();
  if (add == nullptr || add->op() != Op::add || !is_bounded_sum(add->output())) return nullptr;
  const Node& bound = *add->output().only_user();
  const bool is_relu =
      activation_of(bound) != Activation::none && bound.attributes().real("alpha") >= 0;
  return is_relu ? add : nullptr;
}

/// Returns `a` without the low values that relu(a + b) would turn to 0 all the same.
Value& effective(Value& a, Node& add) {
  Builder builder(add);
  const Formula b(builder, add.input(&add.input(0) == &a ? 1 : 0));
  return maximum(b.with(a), minimum(-b, 0));
}

/// What the second pass keeps of one tensor.
struct Record {
  void add(std::span<const float> values) {
    histogram.add(values);
    if (channels) channels->add(values);
    if (rows) rows->add(values);
  }

  Value* value;
  /// The statistics of the first pass.
  const ChannelStatistics* unscaled;
  Reading reading = {};
  Node* bounded_sum = nullptr;
  Histogram histogram = {};
  /// Only the input of products has these.
  std::optional<ChannelStatistics> channels = {};
  std::optional<RowExcerpt> rows = {};
};

class Measuring {
 public:
  Measuring(const IntegerTrials& trials, const ShowProgress& show)
      : trials_(trials),
        countdown_(show, "measuring the samples twice, run", 2 * trials.sample_count()),
        survey_(survey_channels(trials, countdown_)) {}

  Measurements run() && {
    record_tensors();
    for (const auto& [name, record] : records_) conclude(record, survey_.found.tensors[name]);
    const std::unique_ptr<Module> copy = trials_.module().clone();
    IntegerLayers layers(*copy, survey_.found, trials_.rounding(), {}, trials_.scope());
    layers.quantize_activations();
    for (const ChannelGroup& group : survey_.groups) nudge(group, layers.parameters());

    std::map<std::string, ProductUsage> usages;
    for (const Layer& layer : names().nodes) {
      if (is_layer_product(*layer.node)) usages[layer.name] = usage_of(*layer.node);
    }
    return {std::move(survey_.found.tensors), std::move(usages), survey_.spoiling_sample};
  }

 private:
  const TensorNames& names() const { return survey_.graph.names; }

  Record record_for(const std::string& name, Value& value) const {
    const ChannelStatistics& unscaled = survey_.statistics.at(name);
    Record record = {&value, &unscaled, Reading::of(value), bounded_sum_of(value)};
    if (survey_.weights.contains(name)) record.histogram.weights = survey_.weights.at(name);
    if (!products_reading(value).empty()) record.channels.emplace(unscaled.size());
    if (unscaled.doubt() <= most_doubt && unscaled.size() <= widest_excerpt) {
      record.rows = {unscaled.size(), static_cast<size_t>(unscaled.rows()) / excerpt_rows};
    }
    return record;
  }

  void record_tensors() {
    TensorDraft draft(trials_.module());
    for (const ChannelGroup& group : find_channel_groups(*draft.module)) {
      const std::string& leader = draft.names.of(*group.members[0].value);
      const std::vector<float>& scales = measurement_of(survey_.found, leader).scales;
      if (!scales.empty()) group.scale(scales);
    }
    for (const auto& [name, value] : draft.expose_tensors(false)) {
      if (measurement_of(survey_.found, name).range)
        records_.emplace(name, record_for(name, *value));
    }
    for (const auto& [name, original] : survey_.copies) {
      const Record& like = records_.at(original);
      Builder builder = builder_after(*like.value);
      Value& scaled = emit_scaling(builder, *like.value, survey_.found.tensors.at(name).scales);
      records_.emplace(name, Record{&scaled,
                                    like.unscaled,
                                    {.keeps_peaks = like.reading.keeps_peaks},
                                    nullptr,
                                    {},
                                    like.channels,
                                    like.rows});
    }
    Probes probes;
    for (auto& [name, record] : records_) {
      Value& value = *record.value;
      probes.watch(record.bounded_sum != nullptr ? effective(value, *record.bounded_sum) : value,
                   std::bind_front(&Record::add, &record));
    }
    trials_.observe(*draft.module, probes, countdown_);
  }

  static void conclude(const Record& record, Measurement& tensor) {
    // Only what a relu hides, or a random value, can be all zeros this time.
    if (record.histogram.is_empty()) return;
    tensor.range = least_error_range(record.histogram, record.reading, record.unscaled->doubt());
    if (!record.channels) return;
    for (size_t i = 0; i < record.channels->size(); ++i) {
      tensor.means.push_back(with_few_digits(record.channels->mean(i)));
    }
    if (record.rows) tensor.directions = principal_directions(*record.rows);
    std::ranges::transform(tensor.directions, tensor.directions.begin(), with_few_digits);
  }

  void nudge(const ChannelGroup& group, const std::map<std::string, Grid>& parameters) {
    std::vector<RoundedRows> rounded;
    for (const auto& [value, channels] : group.members) {
      const std::string& name = names().of(*value);
      if (!parameters.contains(name) || !records_.at(name).rows) continue;
      rounded.push_back(
          {&*records_.at(name).rows, parameters.at(name), channels, survey_.weights.at(name)});
    }
    if (rounded.empty()) return;
    std::vector<float> nudges = choose_nudges(rounded, group.width);
    std::map<std::string, Measurement>& tensors = survey_.found.tensors;
    std::vector<float>& scales = tensors[names().of(*group.members[0].value)].scales;
    scales.resize(group.width, 1);
    for (size_t i = 0; i < group.width; ++i) {
      if (group.is_bounded && scales[i] * nudges[i] < 1) nudges[i] = 1;
      scales[i] *= nudges[i];
    }
    for (const auto& [value, channels] : group.members) {
      Measurement& tensor = tensors[names().of(*value)];
      for (std::vector<float>* numbers : {&tensor.means, &tensor.directions}) {
        for (size_t i = 0; i < numbers->size(); ++i) {
          (*numbers)[i] = with_few_digits((*numbers)[i] * nudges[channels[i % channels.size()]]);
        }
      }
    }
  }

  ProductUsage usage_of(const Node& product) const {
    constexpr double noise_of_weights = 1e-4;
    constexpr double multiply_adds_per_conversion = 32;
    ProductUsage usage = {work_of(product, survey_), noise_of_weights};
    for (const Value* value : {&product.input(0), &product.output()}) {
      const auto record = records_.find(names().of(*value));
      if (record == records_.end() || record->second.histogram.is_empty()) continue;
      const auto [low, high] = *survey_.found.tensors.at(record->first).range;
      usage.work += multiply_adds_per_conversion * record->second.unscaled->elements();
      usage.noise +=
          std::pow((high - low) / 255.0, 2) / 12 / record->second.histogram.mean_square();
    }
    return usage;
  }

  const IntegerTrials& trials_;
  Countdown countdown_;
  Survey survey_;
  std::map<std::string, Record> records_;
};

}  // namespace

Measurements measure_tensors(const IntegerTrials& trials, const ShowProgress& show) {
  return Measuring(trials, show).run();
}

}  // namespace pith::calibrate
