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

bool is_other_picture(const fs::path& file) {
  static const std::set<std::string> endings = {".avif", ".bmp", ".gif",  ".heic",
                                                ".ppm",  ".tif", ".tiff", ".webp"};
  return endings.contains(lower_case(file.extension().string()));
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

class Search {
 public:
  explicit Search(Ports ports)
      : ports_(ports),
        sole_(ports.size() == 1 ? ports.data() : only(ports, &InputPort::is_required)) {}

  SampleFiles run(const fs::path& path) && {
    if (fs::is_directory(path)) {
      add_folder(path);
    } else if (is_picture(path)) {
      add_file(path);
    } else {
      const bool is_numbered = position_of(path).value_or(ports_.size()) < ports_.size();
      found_.samples.push_back({path, sole_ != nullptr && !is_numbered ? sole_->name : ""});
      found_.sources.push_back(path);
    }
    for (const auto& [reason, file] : left_out_) {
      std::string text = fmt::format("pictures such as '{}' {}", file.string(), reason);
      if (found_.samples.empty()) throw input_error(ErrorKind::usage, text + '.', ports_);
      found_.warnings.push_back(text + ", so they are left out");
    }
    if (found_.samples.empty()) found_.samples.push_back({path});
    return std::move(found_);
  }

 private:
  bool are_one_sample(const Paths& arrays) const {
    const auto is_named = [&](const fs::path& file) {
      return file.extension() == ".npy" &&
             std::ranges::count(ports_, file.stem().string(), &InputPort::name) > 0;
    };
    if (std::ranges::any_of(arrays, is_named)) return true;
    const Paths numbered = those(arrays, position_of);
    if (numbered.empty()) return false;
    // Numbers that go beyond the inputs count samples, unless they are of a model that was cut.
    const auto counts_samples = [&](const fs::path& file) {
      if (*position_of(file) < ports_.size()) return false;
      const std::string name = file.extension() == ".pb" ? read_tensor_name(file) : "";
      return name.empty() || name == sole_->name;
    };
    return sole_ == nullptr || std::ranges::any_of(arrays, is_output) ||
           std::ranges::none_of(numbered, counts_samples);
  }

  /// Archives may share out one sample's inputs and outputs.
  bool archives_are_one_sample(const Paths& archives) const {
    std::set<size_t> given;
    for (const fs::path& archive : archives) {
      for (const size_t input : inputs_among(ports_, find_input_sources(archive))) {
        if (!given.insert(input).second) return false;
      }
    }
    return archives.size() > 1 && !given.empty();
  }

  bool is_one_sample(const fs::path& folder, const Paths& entries) const {
    const Paths arrays = those(entries, is_array);
    if (are_one_sample(arrays)) return true;
    if (sole_ == nullptr && !named_pictures(folder, ports_).empty()) return true;
    const bool has_others = !arrays.empty() || (std::ranges::any_of(ports_, takes_pictures) &&
                                                std::ranges::any_of(entries, is_picture));
    return !has_others && archives_are_one_sample(those(entries, is_archive));
  }

  void add_sample_folder(const fs::path& folder) {
    found_.samples.push_back({folder});
    for (const fs::path& file : entries_of(folder)) {
      if (is_array(file) || is_archive(file)) found_.sources.push_back(file);
    }
    for (const auto& picture : named_pictures(folder, ports_)) {
      found_.sources.push_back(picture.path);
    }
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
    const InputPort* port = sole_;
    if (is_picture(file) || is_other_picture(file)) {
      port = only(ports_, takes_pictures);
      if (const std::string reason = why_unread(file); !reason.empty()) {
        left_out_.emplace(reason, file);
        return;
      }
    } else if (!is_archive(file) && (!is_array(file) || is_output(file) || sole_ == nullptr)) {
      return;
    }
    found_.samples.push_back({file, port != nullptr ? port->name : ""});
    found_.sources.push_back(file);
  }

  std::string why_unread(const fs::path& picture) const {
    if (!is_picture(picture)) return "are neither JPEG nor PNG files";
    if (only(ports_, takes_pictures) != nullptr) return "";
    if (std::ranges::any_of(ports_, takes_pictures)) {
      return "need a folder for each sample, in which they are named for their inputs";
    }
    return fmt::format("need --image {}=rgb, with the --mean and --scale that the model expects",
                       sole_ != nullptr ? sole_->name : "NAME");
  }

  Ports ports_;
  /// It is null unless one array is enough for a run.
  const InputPort* sole_;
  std::set<fs::path> visited_;
  /// The first picture that was left out for each reason.
  std::map<std::string, fs::path, std::greater<>> left_out_;
  SampleFiles found_;
};

}  // namespace

bool is_test_data_set(const fs::path& path) {
  const fs::path name = path.has_filename() ? path.filename() : path.parent_path().filename();
  return name.string().starts_with("test_data_set_") && fs::is_directory(path);
}

SampleFiles find_samples(const fs::path& path, Ports ports) { return Search(ports).run(path); }

std::vector<SampleFiles::Sample> named_pictures(const fs::path& folder, Ports ports) {
  std::vector<SampleFiles::Sample> pictures;
  for (const fs::path& file : those(entries_of(folder), is_picture)) {
    const auto port = std::ranges::find(ports, file.stem().string(), &InputPort::name);
    if (port != ports.end() && takes_pictures(*port)) pictures.push_back({file, port->name});
  }
  return pictures;
}

}  // namespace pith
