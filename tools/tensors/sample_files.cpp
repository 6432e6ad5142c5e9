#include "tools/tensors/sample_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "converter/ports/names.h"
#include "tools/tensors/picture.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<fs::path>;
using Ports = std::span<const InputPort>;

bool is_archive(const fs::path& file) { return file.extension() == ".npz"; }
bool is_output(const fs::path& file) {
  return number_after("output_", file.stem().string()).has_value();
}
bool is_array(const fs::path& file) {
  return file.extension() == ".npy" || file.extension() == ".pb";
}

/// Data sets keep the right answers beside the samples.
bool is_named_as_labels(const fs::path& file) {
  const std::string stem = lower_case(file.stem().string());
  constexpr std::string_view endings[] = {"label", "labels", "targets", "classes", "names"};
  return std::ranges::any_of(endings, [&](std::string_view each) { return stem.ends_with(each); });
}

/// Leaves out hidden ones, such as those that macOS puts beside each file.
Paths entries_of(const fs::path& folder) {
  std::error_code error;
  Paths entries(fs::directory_iterator(folder, error), fs::directory_iterator{});
  if (error) {
    throw Error(ErrorKind::invalid, "cannot read '{}': {}", folder.string(), error.message());
  }
  std::erase_if(entries, [](const fs::path& each) { return each.filename().string()[0] == '.'; });
  std::ranges::sort(entries);
  return entries;
}

Paths those(Paths paths, const auto& holds) {
  std::erase_if(paths, [&](const fs::path& path) { return !holds(path); });
  return paths;
}

/// Returns the one port for which something holds, or null.
const InputPort* only(Ports ports, const auto& holds) {
  return std::ranges::count_if(ports, holds) == 1 ? &*std::ranges::find_if(ports, holds) : nullptr;
}

bool takes_pictures(const InputPort& port) { return !port.pixels.empty(); }

std::optional<size_t> position_of(const fs::path& array) {
  const std::string stem = array.stem().string();
  const bool is_from_numpy = array.extension() == ".npy" && stem.starts_with("arr_");
  return number_after(is_from_numpy ? "arr_" : "input_", stem);
}

/// Returns the output_K that lies beside an input_K, or the empty path.
fs::path output_beside(const fs::path& array) {
  const std::string name = array.filename().string();
  if (!is_array(array) || !position_of(array)) return {};
  const fs::path output = array.parent_path() / ("output" + name.substr(name.find('_')));
  return fs::exists(output) ? output : fs::path();
}

class Search {
 public:
  Search(Ports ports, std::span<const std::string> outputs)
      : ports_(ports),
        outputs_(outputs),
        sole_(ports.size() == 1 ? ports.data() : only(ports, &InputPort::is_required)) {}

  SampleFiles run(const fs::path& path) && {
    if (fs::is_directory(path)) {
      add_folder(path);
    } else if (is_picture(path)) {
      add_picture(path);
    } else {
      const bool is_numbered = position_of(path).value_or(ports_.size()) < ports_.size();
      found_.samples.push_back({path, sole_ != nullptr && !is_numbered ? sole_->name : ""});
      found_.sources.push_back(path);
    }
    for (const auto& [reason, file] : left_out_) {
      std::string text = fmt::format("{} such as '{}' {}",
                                     is_array(file) || is_archive(file) ? "arrays" : "pictures",
                                     file.string(), reason);
      if (found_.samples.empty()) throw input_error(ErrorKind::usage, text + '.', ports_);
      found_.warnings.push_back(text + ", so they are left out");
    }
    if (found_.samples.empty()) found_.samples.push_back({path});
    return std::move(found_);
  }

 private:
  bool is_named_for_input(const fs::path& file) const {
    return std::ranges::count(ports_, file.stem().string(), &InputPort::name) > 0;
  }

  bool is_named_for_output(const fs::path& file) const {
    return std::ranges::count(outputs_, file.stem().string()) > 0;
  }

  /// Whether the entries are one sample together, rather than samples each.
  bool is_one_sample(const fs::path& folder, const Paths& entries) const {
    const Paths arrays = those(entries, is_array);
    if (is_series(arrays)) return false;
    const auto names_its_input = [&](const fs::path& array) {
      return position_of(array) || (array.extension() == ".npy" && is_named_for_input(array));
    };
    if (std::ranges::any_of(arrays, names_its_input)) return true;
    if (sole_ == nullptr && !named_pictures(folder, ports_).empty()) return true;
    const bool has_others = !arrays.empty() || (std::ranges::any_of(ports_, takes_pictures) &&
                                                std::ranges::any_of(entries, is_picture));
    return !has_others && give_different_inputs(those(entries, is_archive));
  }

  /// Whether numbers in the names count samples of the sole input, as in x_7.npy or input_7.pb.
  bool is_series(const Paths& arrays) const {
    if (sole_ == nullptr) return false;
    const auto is_of_other_port = [&](const fs::path& array) {
      return (is_named_for_input(array) || is_named_for_output(array)) &&
             array.stem() != sole_->name;
    };
    if (std::ranges::any_of(arrays, is_of_other_port)) return false;
    // Numbers also go beyond the inputs in one sample of a model that was cut. Its tensors have
    // other names, or its outputs do not pair off with its inputs.
    const bool has_outputs = std::ranges::any_of(arrays, is_output);
    return std::ranges::any_of(arrays, [&](const fs::path& array) {
      if (has_outputs && output_beside(array).empty()) return false;
      const std::optional<size_t> position = position_of(array);
      if (!position) return number_after(sole_->name + '_', array.stem().string()).has_value();
      if (*position < ports_.size()) return false;
      const std::string name = array.extension() == ".pb" ? read_tensor_name(array) : "";
      return name.empty() || name == sole_->name;
    });
  }

  /// Archives may share out one sample's inputs and outputs.
  bool give_different_inputs(const Paths& archives) const {
    std::set<size_t> given;
    for (const fs::path& archive : archives) {
      for (const size_t input : inputs_among(ports_, find_input_sources(archive))) {
        if (!given.insert(input).second) return false;
      }
    }
    return archives.size() > 1 && !given.empty();
  }

  void add_sample_folder(const fs::path& folder) {
    const std::vector<InputSource> sources = find_input_sources(folder);
    std::set<fs::path> used;
    for (const InputSource* source : sources_taken(ports_, sources)) used.insert(source->file);
    SampleFiles::Sample sample = {folder};
    for (const fs::path& entry : entries_of(folder)) {
      const bool has_arrays = is_array(entry) || is_archive(entry);
      if (has_arrays) found_.sources.push_back(entry);
      if ((has_arrays || fs::is_directory(entry)) && !used.contains(entry) && !is_output(entry)) {
        sample.unused.push_back(entry);
      }
    }
    for (const auto& picture : named_pictures(folder, ports_)) {
      found_.sources.push_back(picture.path);
    }
    found_.samples.push_back(std::move(sample));
  }

  void add_folder(const fs::path& folder) {
    // A link may lead back to a folder that holds it.
    if (!visited_.insert(fs::canonical(folder)).second) return;
    found_.sources.push_back(folder);
    const Paths entries = entries_of(folder);
    const Paths sets = those(entries, is_test_data_set);
    for (const fs::path& set : sets) {
      found_.sources.push_back(set);
      add_sample_folder(set);
    }
    if (!sets.empty()) return;
    if (is_one_sample(folder, entries)) return add_sample_folder(folder);
    for (const fs::path& entry : entries) {
      fs::is_directory(entry) ? add_folder(entry) : add_file(entry);
    }
  }

  void add_file(const fs::path& file) {
    const bool has_input =
        is_archive(file) || (is_array(file) && !is_output(file) && sole_ != nullptr);
    if (is_other_picture(file)) {
      left_out_.emplace("are neither JPEG nor PNG files", file);
    } else if (is_picture(file)) {
      add_picture(file);
    } else if (has_input && is_named_as_labels(file) && !is_named_for_input(file)) {
      left_out_.emplace("seem to hold labels", file);
    } else if (has_input) {
      const fs::path output = output_beside(file);
      found_.samples.push_back({file, sole_ != nullptr ? sole_->name : "", output});
      found_.sources.push_back(file);
      if (!output.empty()) found_.sources.push_back(output);
    }
  }

  void add_picture(const fs::path& file) {
    if (const InputPort* port = only(ports_, takes_pictures)) {
      found_.samples.push_back({file, port->name});
      found_.sources.push_back(file);
    } else {
      left_out_.emplace(why_no_pictures(), file);
    }
  }

  std::string why_no_pictures() const {
    if (std::ranges::any_of(ports_, takes_pictures)) {
      return "need a folder for each sample, in which they are named for their inputs";
    }
    return fmt::format("need --image {}=rgb, with the --mean and --scale that the model expects",
                       sole_ != nullptr ? sole_->name : "NAME");
  }

  Ports ports_;
  std::span<const std::string> outputs_;
  /// It is null unless one array is enough for a run.
  const InputPort* sole_;
  std::set<fs::path> visited_;
  /// The first file that was left out for each reason.
  std::map<std::string, fs::path, std::greater<>> left_out_;
  SampleFiles found_;
};

}  // namespace

bool is_test_data_set(const fs::path& path) {
  const fs::path name = path.has_filename() ? path.filename() : path.parent_path().filename();
  return name.string().starts_with("test_data_set_") && fs::is_directory(path);
}

SampleFiles find_samples(const fs::path& path, Ports ports, std::span<const std::string> outputs) {
  return Search(ports, outputs).run(path);
}

std::vector<SampleFiles::Sample> named_pictures(const fs::path& folder, Ports ports) {
  std::vector<SampleFiles::Sample> pictures;
  for (const fs::path& file : those(entries_of(folder), is_picture)) {
    const auto port = std::ranges::find(ports, file.stem().string(), &InputPort::name);
    if (port != ports.end() && takes_pictures(*port)) pictures.push_back({file, port->name});
  }
  return pictures;
}

}  // namespace pith
