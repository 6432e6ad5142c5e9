#include "tools/verify/source/stages.h"

#include <algorithm>

#include "optimizer/ir/queries.h"

namespace pith::verify {
namespace {

/// Returns what the ONNX model's own input has become, where `--image` put pixels in its place.
const Value& floats_behind(const Value& pixels) {
  const Value* value = &pixels;
  const std::string_view origin = pixels.uses().front().user->origins.front();
  while (value->only_user() != nullptr && std::ranges::count(value->only_user()->origins, origin)) {
    value = &value->only_user()->output();
  }
  return *value;
}

Constant floats_of(const Constant& pixels, const ImageOptions& image, const Value& wanted) {
  const std::string channels = !image.channels.empty() ? image.channels
                               : image.pixels == "y"   ? "y"
                                                       : "rgb";
  const auto of_channel = [](const std::vector<float>& numbers, size_t channel, float otherwise) {
    return numbers.empty() ? otherwise : numbers[channel % numbers.size()];
  };
  const std::vector<double> bytes = pixels.reals();
  std::vector<double> values;
  for (size_t start = 0; start < bytes.size(); start += image.pixels.size()) {
    for (size_t i = 0; i < channels.size(); ++i) {
      const double byte = bytes[start + image.pixels.find(channels[i])];
      values.push_back((byte - of_channel(image.mean, i, 0)) * of_channel(image.scale, i, 1));
    }
  }
  Shape shape = pixels.shape();
  shape.back() = std::ssize(channels);
  Constant floats = Constant::of_reals(wanted.element(), shape, values);
  if (wanted.producer(Op::transpose) == nullptr) return floats;
  const int64_t rank = std::ssize(shape);
  return floats.transposed(moving_axis(rank, rank - 1, rank - 3));
}

std::vector<std::string> names_of(const std::vector<PortDescription>& ports) {
  std::vector<std::string> names;
  for (const PortDescription& port : ports) names.push_back(port.name);
  return names;
}

}  // namespace

Stages::Stages(const SourceModel& source)
    : source_(source), main_(source.options.prepended.size()) {
  const ImportOptions& options = source.options;
  for (const std::filesystem::path& part : source.parts()) {
    const Submodel& model = models_.emplace_back(Submodel(part).taking(options.shapes));
    ports_.push_back({part.string(), model.signature().inputs, model.signature().outputs});
    labels_.push_back(model.labels());
  }
  if (options.from.empty() && options.to.empty()) return;
  const ImportReport cut =
      import_onnx(source.path, {.from = options.from, .to = options.to}).report;
  ports_[main_] = {source.path.string(), names_of(cut.inputs), names_of(cut.outputs)};
  labels_[main_] = cut.labels;
}

Submodel Stages::model(size_t stage, const NamedValues& feed) const {
  const ImportOptions& options = source_.options;
  if (stage != main_ || (options.from.empty() && options.to.empty())) return models_[stage];
  NamedValues cut_off = feed;
  std::erase_if(
      cut_off, [&](const auto& each) { return std::ranges::count(options.from, each.first) == 0; });
  Names strings;
  for (const auto& [name, labels] : labels_[stage].inputs) strings.insert(name);
  const std::vector<std::string>& outputs = ports_[stage].outputs;
  return models_[stage].part({outputs.begin(), outputs.end()}, cut_off).with_strings(strings);
}

NamedValues Stages::run(NamedValues feed, Run run_stage) const {
  const Module& module = *source_.module;
  for (const Value* input : module.body().arguments()) {
    const std::string& name = module.inputs[input->index()].name;
    const auto image = source_.options.images.find(name);
    if (image == source_.options.images.end()) continue;
    Constant& tensor = feed.at(name).tensors.front();
    tensor = floats_of(tensor, image->second, floats_behind(*input));
  }
  feed.merge(source_.made.for_feed(feed));

  const Composition composition(ports_, main_, source_.options.wires);
  std::vector<NamedValues> answers;
  for (size_t stage = 0; stage < ports_.size(); ++stage) {
    NamedValues given = feed;
    for (const auto& [input, source, is_output] : composition.links) {
      if (input.stage != stage || !is_output) continue;
      const std::string& from = ports_[source.stage].outputs[source.index];
      const std::string& to = ports_[stage].inputs[input.index];
      PortValue& value = given[to] = answers[source.stage].at(from);
      // Each stage numbers its strings in its own way.
      if (const Labels* wanted = labels_[stage].of_input(to)) {
        Constant& indices = value.tensors.front();
        indices = wanted->indices_of(labels_[source.stage].of_output(from)->strings_at(indices),
                                     indices.shape());
      }
    }
    answers.push_back(run_stage(stage, given));
  }
  NamedValues outputs;
  for (const auto [stage, index] : composition.outputs) {
    outputs.insert(*answers[stage].find(ports_[stage].outputs[index]));
  }
  slice_last_position(outputs, source_.sliced);
  return outputs;
}

}  // namespace pith::verify
