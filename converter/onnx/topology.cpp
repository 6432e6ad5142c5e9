#include "converter/onnx/topology.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "converter/onnx/importer_table.h"

namespace pith {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

class TopologyBuilder {
 public:
  TopologyBuilder(Topologies& topologies, const Nodes& nodes)
      : topologies_(topologies), nodes_(nodes) {
    producers_.reserve(nodes.size());
  }

  void define_input(std::string_view name) {
    define(name, given);
    without_default_.insert(name);
  }

  /// An input and its default are one definition.
  void define_initializer(std::string_view name) {
    if (without_default_.erase(name) == 0) define(name, given);
  }

  Topology finish(std::vector<std::string_view> outputs) && {
    topology_.outputs = std::move(outputs);
    for (int node = 0; node < nodes_.size(); ++node) {
      for (const std::string& name : nodes_[node].output()) define(name, node);
    }
    for (const onnx::NodeProto& node : nodes_) collect_reads(node);
    starts_.push_back(reads_.size());
    for (const std::string_view name : topology_.outputs) add_read(name);
    keep_needed(sorted());
    return std::move(topology_);
  }

 private:
  /// These stand in place of a node's index.
  enum : int8_t { given = -1, outer = -2 };

  struct Read {
    std::string_view name;
    int producer;
  };

  /// A node on the search's path, and the next of its reads to follow.
  struct Visit {
    int node;
    size_t read;
  };

  void define(std::string_view name, int producer) {
    if (name.empty()) return;
    const auto [entry, added] = producers_.emplace(name, producer);
    if (added) return;
    const auto definer = [&](int node) {
      return node == given ? "an input or initializer" : label_of(nodes_[node]);
    };
    topology_.faults.push_back(fmt::format("the name {:?} is defined twice: by {} and by {}", name,
                                           definer(entry->second), definer(producer)));
  }

  void add_read(std::string_view name) {
    if (name.empty()) return;
    const auto found = producers_.find(name);
    reads_.push_back({name, found == producers_.end() ? outer : found->second});
  }

  void collect_reads(const onnx::NodeProto& node) {
    starts_.push_back(reads_.size());
    for (const std::string& name : node.input()) add_read(name);
    for (const auto& [attribute, graph] : subgraphs_of(node)) {
      for (const std::string_view name : topologies_.of(*graph).captures) add_read(name);
    }
  }

  std::span<const Read> reads_of(int node) const {
    return std::span(reads_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

  /// Sorts by a depth-first search, on a stack of its own since chains may be millions long.
  std::vector<int> sorted() {
    enum class State : uint8_t { unseen, open, done };
    std::vector<State> states(nodes_.size(), State::unseen);
    std::vector<int> order;
    std::vector<Visit> path;
    const auto open = [&](int node) {
      states[node] = State::open;
      path.push_back({node, starts_[node]});
    };
    for (int root = 0; root < nodes_.size(); ++root) {
      if (states[root] == State::unseen) open(root);
      while (!path.empty()) {
        Visit& visit = path.back();
        if (visit.read == starts_[visit.node + 1]) {
          states[visit.node] = State::done;
          order.push_back(visit.node);
          path.pop_back();
        } else if (const int producer = reads_[visit.read++].producer; producer >= 0) {
          if (states[producer] == State::open) report_cycle(path, producer);
          if (states[producer] == State::unseen) open(producer);
        }
      }
    }
    return order;
  }

  /// Reports only the first cycle, since one wrong edge may close any number of them.
  void report_cycle(std::span<const Visit> path, int start) {
    if (std::exchange(cyclic_, true)) return;
    constexpr size_t most_shown = 6;
    const std::span cycle(std::ranges::find(path, start, &Visit::node), path.end());
    std::string text = "the nodes form a cycle: " + label_of(nodes_[start]);
    for (size_t i = 0; i < std::min(cycle.size(), most_shown); ++i) {
      text += i == 0 ? " reads " : ", which reads ";
      text += label_of(nodes_[cycle[(i + 1) % cycle.size()].node]);
    }
    topology_.faults.push_back(cycle.size() > most_shown ? text + ", and so on" : text);
  }

  void keep_needed(const std::vector<int>& order) {
    const auto output_reads = std::span<const Read>(reads_).subspan(starts_.back());
    std::vector<bool> needed(order.size(), false);
    const auto need = [&](std::span<const Read> reads) {
      for (const Read& read : reads) {
        if (read.producer >= 0) needed[read.producer] = true;
      }
    };
    need(output_reads);
    for (const auto node : std::views::reverse(order)) {
      if (needed[node]) need(reads_of(node));
    }

    absl::flat_hash_set<std::string_view> captured;
    const auto note = [&](std::span<const Read> reads) {
      for (const auto& [name, producer] : reads) {
        if (producer == given) topology_.given_and_read.insert(name);
        if (producer == outer && captured.insert(name).second) topology_.captures.push_back(name);
      }
    };
    for (const int node : order) {
      if (!needed[node]) continue;
      topology_.nodes.push_back(&nodes_[node]);
      note(reads_of(node));
    }
    note(output_reads);
  }

  Topologies& topologies_;
  const Nodes& nodes_;
  absl::flat_hash_map<std::string_view, int> producers_;
  absl::flat_hash_set<std::string_view> without_default_;
  /// The reads of each node in turn, then those of the outputs.
  std::vector<Read> reads_;
  std::vector<size_t> starts_;
  bool cyclic_ = false;
  Topology topology_;
};

}  // namespace

const Topology& Topologies::of(const onnx::GraphProto& graph) {
  if (const auto known = topologies_.find(&graph); known != topologies_.end()) return known->second;
  TopologyBuilder builder(*this, graph.node());
  for (const auto& input : graph.input()) builder.define_input(input.name());
  for (const auto& tensor : graph.initializer()) builder.define_initializer(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) {
    builder.define_initializer(tensor.values().name());
  }
  std::vector<std::string_view> outputs;
  for (const auto& output : graph.output()) outputs.emplace_back(output.name());
  return topologies_.emplace(&graph, std::move(builder).finish(std::move(outputs))).first->second;
}

const Topology& Topologies::of(const onnx::FunctionProto& function) {
  if (const auto known = topologies_.find(&function); known != topologies_.end())
    return known->second;
  TopologyBuilder builder(*this, function.node());
  for (const std::string& input : function.input()) builder.define_input(input);
  std::vector<std::string_view> outputs(function.output().begin(), function.output().end());
  return topologies_.emplace(&function, std::move(builder).finish(std::move(outputs)))
      .first->second;
}

std::vector<std::pair<std::string_view, const onnx::GraphProto*>> subgraphs_of(
    const onnx::NodeProto& node) {
  std::vector<std::pair<std::string_view, const onnx::GraphProto*>> graphs;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) graphs.emplace_back(attribute.name(), &attribute.g());
    for (const auto& graph : attribute.graphs()) graphs.emplace_back(attribute.name(), &graph);
  }
  return graphs;
}

std::string_view canonical_domain(std::string_view domain) {
  return domain.empty() ? domain::onnx : domain;
}

std::string operator_name(const onnx::NodeProto& node) {
  if (canonical_domain(node.domain()) == domain::onnx) return node.op_type();
  return node.domain() + "." + node.op_type();
}

std::string label_of(const onnx::NodeProto& node) {
  if (!node.name().empty()) return fmt::format("{} {:?}", node.op_type(), node.name());
  for (const std::string& output : node.output()) {
    if (!output.empty()) return fmt::format("{} of {:?}", node.op_type(), output);
  }
  return node.op_type();
}

}  // namespace pith
