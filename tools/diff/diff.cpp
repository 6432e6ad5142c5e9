// `pith diff`.

#include "tools/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "converter/litert/reader.h"
#include "runtime_stub/api/handles.h"
#include "tools/cli/commands.h"
#include "tools/cli/contents/attributes.h"
#include "tools/inspect/example.h"
#include "tools/tensors/sessions.h"

namespace pith::cli {
namespace {

template <class T>
using Named = std::map<std::string, T>;

struct OpenFile {
  Differences::File facts;
  /// Only for a .pith file, whose weights view it.
  std::optional<Model> loaded;
  std::vector<StoredWeight> weights;
};

OpenFile open_file(const std::string& path) {
  if (std::filesystem::path(path).extension() == ".onnx") {
    throw Error(ErrorKind::usage, "`pith diff` compares converted files, so convert '{}' first",
                path);
  }
  if (is_litert(path)) return {{describe_file(path)}, {}, stored_weights(litert::read(path))};
  Model model = load_model(path);
  const runtime::LoadedModel& contents = *model.get();
  Example example = choose_example(contents);
  return {{describe(model, path), example.memory, std::move(example.choices)},
          std::move(model),
          stored_weights(contents)};
}

bool have_same_bytes(const std::string& first, const std::string& second) {
  const auto map = [](MappedFile& file, const std::string& path) {
    if (const Status status = file.map(path.c_str()); !status.ok()) {
      throw Error(ErrorKind::system, "cannot read '{}': {}", path, status.message());
    }
    return file.bytes();
  };
  std::array<MappedFile, 2> files;
  return std::ranges::equal(map(files[0], first), map(files[1], second));
}

/// In the order of their names.
template <class T>
std::vector<Change<T>> changes_between(const Named<T>& before, const Named<T>& after) {
  Named<Change<T>> all;
  for (const auto& [name, value] : before) all[name].before = value;
  for (const auto& [name, value] : after) all[name].after = value;
  std::vector<Change<T>> changes;
  for (const auto& [name, change] : all) {
    if (change.before != change.after) changes.push_back({name, change.before, change.after});
  }
  return changes;
}

Differences::Ports compare_ports(const std::vector<PortReport>& before,
                                 const std::vector<PortReport>& after) {
  const auto by_name = [](const std::vector<PortReport>& ports) {
    Named<Differences::Port> named;
    for (size_t i = 0; i < ports.size(); ++i) {
      named[ports[i].name] = {i, ports[i].type, ports[i].has_default, ports[i].labels};
    }
    return named;
  };
  const auto old_ports = by_name(before);
  const auto new_ports = by_name(after);
  const auto has_moved = [&](const auto& port) {
    const auto found = new_ports.find(port.first);
    return found != new_ports.end() && found->second.position != port.second.position;
  };
  return {changes_between(old_ports, new_ports), std::ranges::any_of(old_ports, has_moved)};
}

Named<int64_t> operator_counts(const OpenFile& file) {
  const OperatorCounts& counts = file.facts.model.operators;
  return {counts.begin(), counts.end()};
}

/// Leaves out the operators that are in `recounted`.
Named<int64_t> attribute_counts(const Model& model, const std::vector<Change<int64_t>>& recounted) {
  Named<int64_t> counts;
  for (const runtime::LoadedModel::Node& node : model.get()->nodes) {
    std::string form(name_of(node.op));
    if (std::ranges::count(recounted, form, &Change<int64_t>::name) != 0) continue;
    for (const auto& [name, text] : attribute_texts(node))
      form += fmt::format(" {}={}", name, text);
    ++counts[form];
  }
  return counts;
}

}  // namespace

Report diff_command(const Invocation& invocation) {
  const OpenFile before = open_file(invocation.operand(0));
  const OpenFile after = open_file(invocation.operand(1));
  const PithModelReport& old_model = before.facts.model;
  const PithModelReport& new_model = after.facts.model;
  Differences found = {
      .before = before.facts,
      .after = after.facts,
      .identical = have_same_bytes(old_model.path, new_model.path),
      .inputs = compare_ports(old_model.inputs, new_model.inputs),
      .outputs = compare_ports(old_model.outputs, new_model.outputs),
      .operators = changes_between(operator_counts(before), operator_counts(after)),
      .metadata = changes_between(old_model.metadata, new_model.metadata),
  };
  const bool same_format = before.loaded.has_value() == after.loaded.has_value();
  found.weights = found.identical ? WeightChanges{.unchanged = std::ssize(after.weights)}
                                  : compare_weights(before.weights, after.weights, same_format);
  if (before.loaded && after.loaded) {
    found.attributes = changes_between(attribute_counts(*before.loaded, found.operators),
                                       attribute_counts(*after.loaded, found.operators));
  }
  return found;
}

}  // namespace pith::cli
