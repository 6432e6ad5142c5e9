#include "tools/tensors/input_matching.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime_stub/base/printable.h"
#include "tools/report/report.h"

namespace pith {
namespace {

using Ports = std::span<const InputPort>;

/// Returns the input that each position stands for. As in ONNX's test data, positions skip the
/// inputs that have defaults, unless there are too many of them for that.
std::vector<size_t> inputs_by_position(Ports ports, std::span<const InputSource> sources) {
  std::vector<size_t> all;
  std::vector<size_t> without_default;
  for (size_t i = 0; i < ports.size(); ++i) {
    all.push_back(i);
    if (!ports[i].has_default) without_default.push_back(i);
  }
  const auto beyond = [&](const InputSource& source) {
    return source.position && *source.position >= without_default.size();
  };
  return std::ranges::any_of(sources, beyond) ? all : without_default;
}

struct Matching {
  /// Each input's source, by the input's index.
  std::map<size_t, const InputSource*> sources;
  /// The origins of the sources that are for no input.
  std::vector<std::string> strays;
};

/// Names come before positions; otherwise an input takes the first source that is for it.
Matching match(Ports ports, std::span<const InputSource> sources) {
  Matching matching;
  std::vector<const InputSource*> nameless;
  for (const InputSource& source : sources) {
    const auto port = std::ranges::find(ports, source.name, &InputPort::name);
    if (port != ports.end()) {
      matching.sources.emplace(port - ports.begin(), &source);
    } else {
      nameless.push_back(&source);
    }
  }
  const std::vector<size_t> inputs = inputs_by_position(ports, sources);
  for (const InputSource* source : nameless) {
    const bool claims_name = !source->named_by_file && !source->name.empty();
    if (claims_name) {
      matching.strays.push_back(fmt::format("{} (named '{}')", source->origin, source->name));
    } else if (source->position && *source->position < inputs.size()) {
      matching.sources.emplace(inputs[*source->position], source);
    } else {
      matching.strays.push_back(source->origin);
    }
  }
  return matching;
}

void check_complete(Ports ports, const Matching& matching, const std::filesystem::path& path) {
  std::vector<std::string> missing;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].is_required && !matching.sources.contains(i)) {
      missing.emplace_back(ports[i].name);
    }
  }
  if (missing.empty()) return;
  if (path.empty()) throw input_error(ErrorKind::usage, "--inputs is missing.", ports);
  const std::string strays =
      matching.strays.empty()
          ? ""
          : fmt::format(" No input matches {}.", fmt::join(matching.strays, ", "));
  throw input_error(ErrorKind::invalid, lack_of(missing, path) + strays, ports);
}

}  // namespace

std::map<size_t, GivenInput> read_inputs(Ports ports, const std::filesystem::path& path) {
  return read_inputs(ports, path.empty() ? std::vector<InputSource>() : find_input_sources(path),
                     path);
}

std::map<size_t, GivenInput> read_inputs(Ports ports, std::span<const InputSource> sources,
                                         const std::filesystem::path& path, bool warns) {
  const Matching matching = match(ports, sources);
  check_complete(ports, matching, path);
  // Such a file may be a misspelt input, whose default would otherwise be taken in silence.
  if (warns && matching.sources.size() < ports.size() && !matching.strays.empty()) {
    warn(fmt::format("no input matches {}", fmt::join(matching.strays, ", ")));
  }

  std::map<size_t, GivenInput> given;
  for (const auto& [index, source] : matching.sources) {
    const InputPort& port = ports[index];
    PortValue value = source->read(port.container, port.labels ? &*port.labels : nullptr);
    if (is_sequence(port.container) && value.container == Container::tensor) {
      throw Error(ErrorKind::invalid, "{} is one array, but '{}' is a {}; give it as input_{}.pb",
                  source->origin, port.name, port.type, index);
    }
    value.name = port.name;
    value.container = port.container;
    given.emplace(index, GivenInput{source->origin, std::move(value)});
  }
  return given;
}

std::vector<size_t> inputs_among(Ports ports, std::span<const InputSource> sources) {
  std::vector<size_t> inputs;
  for (const auto& [index, source] : match(ports, sources).sources) inputs.push_back(index);
  return inputs;
}

std::vector<const InputSource*> sources_taken(Ports ports, std::span<const InputSource> sources) {
  std::vector<const InputSource*> taken;
  for (const auto& [index, source] : match(ports, sources).sources) taken.push_back(source);
  return taken;
}

std::string lack_of(std::span<const std::string> inputs, const std::filesystem::path& path) {
  return fmt::format("'{}' has no {} '{}'.", path.string(),
                     path.extension() == ".npz" ? "array named" : "NAME.npy or input_K.pb for",
                     fmt::join(inputs, "', '"));
}

Error input_error(ErrorKind kind, std::string_view cause, Ports ports) {
  std::string text = printable(cause) + "\nThe model's inputs are:";
  for (const InputPort& port : ports) {
    text += fmt::format("\n  {}: {}{}{}", printable(port.name), printable(port.type),
                        port.labels ? ", or strings" : "",
                        port.is_required ? "" : ", which may be left out");
  }
  return {kind, "{}", text};
}

}  // namespace pith
