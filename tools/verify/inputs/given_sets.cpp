#include "tools/verify/inputs/given_sets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "converter/ports/names.h"
#include "optimizer/ir/interface.h"
#include "optimizer/ir/size_hints.h"
#include "optimizer/ir/size_substitution.h"
#include "runtime_stub/model/input_sizes.h"
#include "tools/report/report.h"
#include "tools/tensors/batches.h"
#include "tools/tensors/picture_input.h"
#include "tools/tensors/spool.h"
#include "tools/verify/judging/difference.h"

namespace pith::verify {
namespace {

namespace fs = std::filesystem;

/// Pictures take long to decode, so their pixels are kept on disk, up to this.
constexpr uint64_t most_spooled_bytes = uint64_t{256} << 20;

/// Several steps of one command may read the same samples.
void warn_once(const std::string& text) {
  static std::set<std::string> given;
  if (given.insert(text).second) warn(text);
}

void describe_tensor(const Type& type, const Module::Input& declared, InputPort& port) {
  if (!type.is_tensor() || !type.ranked()) return;
  port.element = type.element;
  port.sizes.emplace();
  for (size_t axis = 0; axis < type.rank(); ++axis) {
    const auto range = declared.ranges.find(axis);
    const std::optional<int64_t> fixed = type.size(axis).constant();
    port.sizes->push_back(fixed                            ? SizeRange{*fixed, *fixed}
                          : range != declared.ranges.end() ? range->second
                                                           : SizeRange());
  }
  if (type.rank() < 2) return;
  const std::string name = lower_case(hinted_name(type.size(0)));
  // Four axes with a few fixed channels are a batch of pictures, whatever the first is called.
  const auto is_channels = [](Size size) { return size == 1 || size == 3 || size == 4; };
  port.has_batch = name == "batch" || name == "batch_size" ||
                   (type.rank() == 4 && (is_channels(type.size(1)) || is_channels(type.size(3))));
}

/// Returns the output that a file or an array holds: the one that it names, or the K of output_K.
std::optional<size_t> output_for(const std::string& name, std::optional<size_t> number,
                                 const std::string& origin, const SourceModel& model) {
  const std::vector<std::string>& names = model.module->output_names;
  const size_t named = std::ranges::find(names, name) - names.begin();
  const size_t position = name.empty() ? *number : named;
  if (position < names.size()) return position;
  // These flags take outputs away.
  if (!model.options.to.empty() || !model.options.appended.empty()) return std::nullopt;
  throw Error(ErrorKind::invalid, "{} is for no output; the model has {}", origin, names);
}

/// Returns the K of output_K for a source that holds an output, or 0 if it has the output's name.
std::optional<size_t> holds_output(const InputSource& source, const SourceModel& model) {
  const bool is_input =
      std::ranges::count(model.report.inputs, source.name, &PortDescription::name) > 0;
  if (!source.named_by_file || is_input) return std::nullopt;
  if (std::ranges::count(model.module->output_names, source.name) > 0) return 0;
  return number_after("output_", source.name);
}

NamedValues recorded_arrays(std::span<const InputSource> sources, const SourceModel& model) {
  const std::vector<std::string>& names = model.module->output_names;
  NamedValues recorded;
  for (const InputSource& source : sources) {
    const std::optional<size_t> number = holds_output(source, model);
    if (!number) continue;
    const bool is_named = std::ranges::count(names, source.name) > 0;
    const auto position = output_for(is_named ? source.name : "", number, source.origin, model);
    if (!position) continue;
    const std::string& name = names[*position];
    recorded.emplace(name, source.read(Container::tensor, model.report.labels.of_output(name)));
  }
  return recorded;
}

NamedValues recorded_protos(const fs::path& folder, const SourceModel& model) {
  const Module& module = *model.module;
  NamedValues recorded;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::optional<size_t> number = number_after("output_", file.stem().string());
    if (!number || file.extension() != ".pb") continue;
    const auto position =
        output_for(read_tensor_name(file), number, fmt::format("'{}'", file.string()), model);
    if (!position) continue;
    const std::string& name = module.output_names[*position];
    const Container container = module.body().results()[*position]->type.container;
    recorded.emplace(name, read_port_value(file, container, model.report.labels.of_output(name)));
  }
  return recorded;
}

NamedValues as_given(const std::map<size_t, GivenInput>& given) {
  NamedValues values;
  for (const auto& [index, input] : given) values.emplace(input.value.name, input.value);
  return values;
}

/// Whether an array is no sample at all, rather than one of a wrong size.
bool is_foreign(const PortValue& value, const InputPort& port) {
  if (!port.sizes || value.tensors.size() != 1) return false;
  const Constant& tensor = value.tensors.front();
  return tensor.shape().size() + 1 < port.sizes->size() ||
         (is_real(port.element) && !is_real(tensor.element()));
}

/// Takes out what the file makes for itself, and the recorded outputs that it would not give.
DataSet as_file_takes(DataSet set, const SourceModel& model) {
  for (const auto& [name, made] : model.made.for_feed(set.inputs)) {
    const auto given = set.inputs.extract(name);
    if (given.empty() || given.mapped().tensors.empty() ||
        given.mapped().tensors.front().reals() == made.tensors.front().reals()) {
      continue;
    }
    warn_once(fmt::format("left out '{}', which is not what --tokens-only makes{}", name,
                          set.recorded.empty() ? "" : ", and the outputs that go with it"));
    set.recorded.clear();
  }
  slice_last_position(set.recorded, model.sliced);
  return set;
}

/// Returns a text such as "'a' and 2 more".
std::string first_of(std::span<const fs::path> paths) {
  return fmt::format("'{}'{}", paths.front().string(),
                     paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : "");
}

}  // namespace

std::vector<InputPort> sample_ports(const Module& module, const ImportReport& source,
                                    const ImportOptions& options) {
  std::vector<InputPort> ports;
  for (const PortDescription& port : source.inputs) {
    ports.push_back({.name = port.name, .type = port.type, .is_required = false});
  }
  for (const Value* input : module.body().arguments()) {
    const Module::Input& declared = module.inputs[input->index()];
    auto port = std::ranges::find(ports, declared.name, &InputPort::name);
    if (port == ports.end()) port = ports.insert(port, {.name = declared.name});
    const Type& type = input->type;
    const bool is_state =
        std::ranges::count(module.states, input->index(), &Module::State::input) > 0;
    *port = {declared.name, to_string(type), type.container, declared.default_value.has_value(),
             !declared.default_value && !is_optional(type.container) && !is_state};
    describe_tensor(type, declared, *port);
  }
  for (InputPort& port : ports) {
    if (const Labels* labels = source.labels.of_input(port.name)) port.labels = *labels;
    const auto image = options.images.find(port.name);
    if (image != options.images.end() && port.sizes) port.pixels = image->second.pixels;
  }
  return ports;
}

class DataSets::Reader {
 public:
  struct Contents {
    std::map<size_t, GivenInput> given;
    NamedValues recorded;
    /// Whether the arrays must stay as they are.
    bool is_exact = false;
  };

  Reader(const SourceModel& model, Purpose purpose)
      : ports(sample_ports(*model.module, model.report, model.options)),
        model_(model),
        purpose_(purpose) {
    // A verification is to show that the batches which it is given run.
    for (InputPort& port : ports) port.has_batch &= purpose == Purpose::calibration;
    if (model.options.images.empty()) return;
    for (ShapeConstraint& each : find_constraints(*model.module)) {
      constraints_.push_back({std::move(each.program)});
    }
  }

  Contents read(const SampleFiles::Sample& file, bool warns) {
    if (open_path_ != file.path || sources_.empty()) sources_ = sources_of(file);
    open_path_ = file.path;
    std::vector<InputSource> inputs = sources_;
    std::erase_if(inputs, [&](const InputSource& source) {
      return holds_output(source, model_).has_value();
    });
    // What a set lacks for a verification is generated, unless that would be all, or would not go
    // with its recorded outputs.
    Contents contents = {.recorded = recorded_in(file)};
    std::vector<InputPort> asked = ports;
    if (purpose_ == Purpose::verification) {
      for (InputPort& port : asked) port.is_required = false;
    }
    contents.given = read_inputs(asked, inputs, file.path, warns);
    if (purpose_ == Purpose::verification &&
        (contents.given.empty() || !contents.recorded.empty())) {
      check_complete(contents.given, file.path);
    }
    contents.is_exact = purpose_ == Purpose::verification &&
                        (!contents.recorded.empty() || is_test_data_set(file.path));
    return contents;
  }

  /// Returns what the folder that was just read holds beside its inputs and outputs.
  std::vector<fs::path> unused_in(const SampleFiles::Sample& folder) const {
    std::vector<fs::path> unused = folder.unused;
    for (const InputSource& source : sources_) {
      if (holds_output(source, model_)) std::erase(unused, source.file);
    }
    return unused;
  }

  const SourceModel& model() const { return model_; }

  std::vector<InputPort> ports;

 private:
  std::vector<InputSource> sources_of(const SampleFiles::Sample& file) {
    if (is_picture(file.path) && !file.input.empty()) {
      std::vector<InputSource> sources = {source_of_picture(file)};
      const auto is_missing = [&](const InputPort& port) {
        return port.is_required && port.name != file.input;
      };
      if (purpose_ == Purpose::verification || std::ranges::none_of(ports, is_missing))
        return sources;
      throw input_error(
          ErrorKind::invalid,
          fmt::format("'{}' is only for '{}'. Give the other inputs with --set, or make a folder "
                      "for each sample, with {}{} and NAME.npy.",
                      file.path.string(), file.input, file.input, file.path.extension().string()),
          ports);
    }
    std::vector<InputSource> sources = find_input_sources(file.path);
    if (fs::is_directory(file.path)) {
      for (const auto& picture : named_pictures(file.path, ports)) {
        sources.push_back(source_of_picture(picture));
      }
    }
    if (file.input.empty() || sources.size() != 1) return sources;
    InputSource& lone = sources.front();
    const bool is_named = std::ranges::count(ports, lone.name, &InputPort::name) > 0;
    if (!is_named && (lone.named_by_file || lone.name.empty())) lone.name = file.input;
    return sources;
  }

  InputSource source_of_picture(const SampleFiles::Sample& file) {
    return {.origin = fmt::format("'{}'", file.path.string()),
            .name = file.input,
            .read = [this, file](Container, const Labels*) {
              return PortValue{.tensors = {pixels_of(file)}};
            }};
  }

  Constant pixels_of(const SampleFiles::Sample& file) {
    if (const auto kept = spooled_.find(file.path); kept != spooled_.end()) {
      const auto& [offset, shape] = kept->second;
      const auto mapping = spool_.map(offset, element_count(shape));
      return Constant::view(ElementType::u8, shape, mapping->bytes().data(), mapping);
    }
    const InputPort& port = *std::ranges::find(ports, file.input, &InputPort::name);
    Constant pixels = pixels_for(port, read_picture(file.path),
                                 [&](const Shape& shape) { return takes(port, shape); });
    if (spool_.size() + pixels.bytes() <= most_spooled_bytes) {
      spooled_.emplace(file.path, std::pair(spool_.size(), pixels.shape()));
      pixels.for_each_piece([&](std::span<const std::byte> bytes) { spool_.append(bytes); });
    }
    return pixels;
  }

  /// Only the constraints that read no other input can be worked out.
  bool takes(const InputPort& port, const Shape& picture) const {
    std::vector<Shape> shapes;
    for (const Module::Input& input : model_.module->inputs) {
      shapes.push_back(input.name == port.name ? picture : Shape());
    }
    return std::ranges::all_of(constraints_,
                               [&](const auto& each) { return is_met(each, shapes); });
  }

  NamedValues recorded_in(const SampleFiles::Sample& file) const {
    if (purpose_ != Purpose::verification) return {};
    NamedValues recorded = recorded_arrays(sources_, model_);
    if (fs::is_directory(file.path)) recorded.merge(recorded_protos(file.path, model_));
    const Module& module = *model_.module;
    if (!file.output.empty() && module.output_names.size() == 1) {
      const std::string& name = module.output_names.front();
      recorded[name] = find_input_sources(file.output)
                           .front()
                           .read(module.body().results()[0]->type.container,
                                 model_.report.labels.of_output(name));
    }
    return recorded;
  }

  void check_complete(const std::map<size_t, GivenInput>& given, const fs::path& path) const {
    const std::vector<std::string> missing = missing_inputs(as_given(given), *model_.module);
    if (missing.empty()) return;
    throw input_error(ErrorKind::invalid, lack_of(missing, path), ports);
  }

  const SourceModel& model_;
  Purpose purpose_;
  std::vector<runtime::LoadedModel::ShapeConstraint> constraints_;
  /// The latest file stays open, since a stack is read once for each of its samples.
  fs::path open_path_;
  std::vector<InputSource> sources_;
  Spool spool_;
  std::map<fs::path, std::pair<uint64_t, Shape>> spooled_;
};

DataSets::DataSets(std::span<const fs::path> paths, const SourceModel& model, Purpose purpose)
    : reader_(std::make_unique<Reader>(model, purpose)) {
  for (const fs::path& path : paths) add(path, model.module->output_names);
}

void DataSets::add(const fs::path& path, std::span<const std::string> outputs) {
  SampleFiles found = find_samples(path, reader_->ports, outputs);
  std::ranges::for_each(found.warnings, warn_once);
  std::vector<std::pair<SampleFiles::Sample, size_t>> counted;
  std::vector<fs::path> unused;
  std::vector<fs::path> foreign;
  for (SampleFiles::Sample& file : found.samples) {
    // Only its shapes tell how many samples a file of arrays holds.
    size_t count = 1;
    if (!is_picture(file.path)) {
      auto [given, recorded, is_exact] = reader_->read(file, files_.empty() && counted.empty());
      std::ranges::copy(reader_->unused_in(file), std::back_inserter(unused));
      if (!file.input.empty() && given.size() == 1 &&
          is_foreign(given.begin()->second.value, reader_->ports[given.begin()->first])) {
        foreign.push_back(file.path);
      }
      if (!is_exact) count = Batches(reader_->ports, std::move(given)).count();
    }
    counted.emplace_back(std::move(file), count);
  }
  // Where there is nothing else they were meant as samples, and a run tells what is wrong.
  if (foreign.size() == counted.size()) foreign.clear();
  for (auto& [file, count] : counted) {
    if (std::ranges::count(foreign, file.path) > 0) continue;
    ends_.push_back(size() + count);
    files_.push_back(std::move(file));
  }
  if (!foreign.empty()) {
    warn_once(
        fmt::format("left out {}: the input takes another type or more axes", first_of(foreign)));
  }
  if (!unused.empty()) {
    warn_once(fmt::format(
        "left out {}: '{}' is one sample, since it has files that are named for the inputs",
        first_of(unused), unused.front().parent_path().string()));
  }
}

DataSets::~DataSets() = default;

DataSet DataSets::read(size_t index) const {
  const size_t file = std::ranges::upper_bound(ends_, index) - ends_.begin();
  const std::string origin = files_[file].path.string();
  auto [given, recorded, is_exact] = reader_->read(files_[file], false);
  if (is_exact)
    return as_file_takes({origin, as_given(given), std::move(recorded)}, reader_->model());
  const Batches batches(reader_->ports, std::move(given));
  const auto batch = static_cast<int64_t>(index - (file > 0 ? ends_[file - 1] : 0));
  if (batch >= batches.count()) {
    throw Error(ErrorKind::invalid, "'{}' has changed while it was being read", origin);
  }
  return as_file_takes({origin + batches.place_of(batch), batches.at(batch)}, reader_->model());
}

DataSets read_data_sets(const fs::path& path, const SourceModel& model) {
  return {{&path, 1}, model, DataSets::Purpose::verification};
}

std::string misfit(const NamedValues& inputs, const Module& module, const NamedValues& constants) {
  for (const Value* input : module.body().arguments()) {
    const auto given = inputs.find(module.inputs[input->index()].name);
    if (given == inputs.end() || !input->type.is_tensor()) continue;
    const Constant& tensor = given->second.tensors.front();
    if (!compatible(input->type, Type::tensor(tensor.element(), tensor.shape()))) {
      return fmt::format("'{}' is {}, and the file takes {}", given->first, describe(given->second),
                         to_string(input->type));
    }
    for (const auto& [axis, range] : module.inputs[input->index()].ranges) {
      const int64_t size = tensor.shape()[axis];
      if (size >= range.least && size <= range.most) continue;
      return fmt::format("'{}' is {}, and the file takes {}..{} at axis {}", given->first,
                         describe(given->second), range.least, range.most, axis);
    }
  }
  if (const std::string origin = unmet_demand(inputs, module); !origin.empty()) {
    return fmt::format("the file refuses these sizes, because of {}", origin);
  }
  for (const auto& [name, constant] : constants) {
    const auto given = inputs.find(name);
    if (given != inputs.end() && given->second.tensors != constant.tensors) {
      return fmt::format("'{}' is not what --set made it", name);
    }
  }
  return "";
}

std::string unmet_demand(const NamedValues& inputs, const Module& module) {
  std::map<SizeKey, Size> sizes;
  for (const Value* input : module.body().arguments()) {
    const auto given = inputs.find(module.inputs[input->index()].name);
    if (given == inputs.end() || !input->type.is_tensor()) continue;
    const Shape& shape = given->second.tensors.front().shape();
    for (size_t axis = 0; input->type.has_rank(shape.size()) && axis < shape.size(); ++axis) {
      sizes[input->type.size(axis).expression()] = shape[axis];
    }
  }
  const auto size_of = [&](Size symbol) {
    return sizes.contains(symbol.expression()) ? sizes.at(symbol.expression()) : symbol;
  };
  for (const Module::Demand& demand : module.demands) {
    if (substitute(demand.condition.truth(), size_of) == 0) return demand.origin;
  }
  return "";
}

std::vector<std::string> missing_inputs(const NamedValues& inputs, const Module& module) {
  std::vector<std::string> missing;
  for (const Value* input : module.body().arguments()) {
    const auto& port = module.inputs[input->index()];
    const bool is_needed = !is_optional(input->type.container) && !port.default_value;
    if (is_needed && !inputs.contains(port.name)) missing.push_back(port.name);
  }
  return missing;
}

}  // namespace pith::verify
