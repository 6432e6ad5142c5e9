#include "tools/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "converter/convert.h"
#include "converter/pith/backend.h"
#include "converter/system/contents.h"
#include "optimizer/ir/text.h"
#include "tools/inspect/example.h"

namespace pith {
namespace {

template <class T>
using Named = std::map<std::string, T>;

struct OpenFile {
  Differences::File facts;
  std::vector<StoredWeight> weights;
  /// It is null but for a .pith file, which alone reads back into the IR.
  std::unique_ptr<Module> module;
};

OpenFile open_file(const std::filesystem::path& path, size_t threads) {
  if (path.extension() == ".onnx") {
    throw Error(ErrorKind::usage, "`pith diff` compares converted files, so convert '{}' first",
                path.string());
  }
  const Backend& backend = backend_for(path);
  OpenFile file = {{describe_file(path)}, backend.read_weights(path)};
  if (&backend != &pith_backend) return file;
  Example example = choose_example(load_model(path), threads);
  file.facts.model.costs = example.costs;
  if (!example.costs.covers_ranges) file.facts.example_sizes = std::move(example.choices);
  file.module = std::move(example.graph.module);
  return file;
}

/// Returns the changes in the order of their names.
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

Differences::Ports compare_ports(const std::vector<PortDescription>& before,
                                 const std::vector<PortDescription>& after) {
  const auto by_name = [](const std::vector<PortDescription>& ports) {
    Named<Differences::Port> named;
    for (size_t i = 0; i < ports.size(); ++i) {
      const PortDescription& port = ports[i];
      Differences::Port& entry = named[port.name] = {i, port.type, port.has_default, port.labels};
      if (!port.scale) continue;
      entry.scale = port.scale->scale;
      entry.zero_point = port.scale->zero_point_in(port.element);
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
Named<int64_t> attribute_counts(const Module& module,
                                const std::vector<Change<int64_t>>& recounted) {
  Named<int64_t> counts;
  walk(module.body(), [&](const Node& node) {
    std::string form(name_of(node.op()));
    if (node.op() == Op::yield || std::ranges::count(recounted, form, &Change<int64_t>::name) != 0)
      return;
    for (const auto& [name, text] : attribute_texts(node))
      form += fmt::format(" {}={}", name, text);
    ++counts[form];
  });
  return counts;
}

}  // namespace

Differences diff(const std::filesystem::path& old_path, const std::filesystem::path& new_path,
                 size_t threads) {
  const OpenFile before = open_file(old_path, threads);
  const OpenFile after = open_file(new_path, threads);
  const StoredModel& old_model = before.facts.model;
  const StoredModel& new_model = after.facts.model;
  Differences found = {
      .before = before.facts,
      .after = after.facts,
      .identical = have_same_bytes(old_path, new_path),
      .inputs = compare_ports(old_model.inputs, new_model.inputs),
      .outputs = compare_ports(old_model.outputs, new_model.outputs),
      .operators = changes_between(operator_counts(before), operator_counts(after)),
      .metadata = changes_between(old_model.metadata, new_model.metadata),
  };
  const bool same_format = old_model.format == new_model.format;
  found.weights = found.identical ? WeightChanges{.unchanged = std::ssize(after.weights)}
                                  : compare_weights(before.weights, after.weights, same_format);
  if (before.module != nullptr && after.module != nullptr) {
    found.attributes = changes_between(attribute_counts(*before.module, found.operators),
                                       attribute_counts(*after.module, found.operators));
  }
  return found;
}

}  // namespace pith
