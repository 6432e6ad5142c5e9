// Imports the nodes of one graph or function call into a region of the IR.
//
// A node that fails is reported and its results are poisoned, so that import goes on and one run
// finds every problem without repeating any.
#pragma once

#include <onnx/onnx_pb.h>

#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "converter/onnx/diagnostics.h"
#include "converter/onnx/local_functions.h"
#include "converter/onnx/model_file.h"
#include "converter/onnx/scope.h"
#include "converter/onnx/topology.h"
#include "optimizer/ir/builder.h"

namespace pith {

/// What all the graphs of one model share while it is imported.
struct ModelImport {
  ModelFile& file;
  const ImportOptions& options;
  /// The nodes that `number_strings` refused, each with its cause.
  const std::unordered_map<const onnx::NodeProto*, std::string>& refusals;
  LocalFunctions functions;
  Topologies topologies;
  Diagnostics diagnostics;
  /// These are keyed by message, so that a graph that is imported many times has its weights once.
  std::unordered_map<const void*, Value*> initializers;
  /// The bodies that libonnx made to measure. Topologies and scopes refer to them.
  std::deque<onnx::FunctionProto> built_functions;
  int64_t node_count = 0;
};

/// A graph's place in the model, which stays the same however often the loops around it have it
/// imported.
struct Site {
  /// Returns the site of a subgraph or a call, given its message.
  Site& inner(const void* message);

  Builder::LoopMemory loop_memory;
  std::map<const void*, std::unique_ptr<Site>> inner_sites;
};

/// A graph lacks a result, for a reason that has been reported.
struct Poisoned : std::exception {};

/// A node would surely fail, in a region that may never run.
struct CertainFailure : std::exception {
  CertainFailure(std::string where, std::string cause)
      : where(std::move(where)), cause(std::move(cause)) {}

  std::string where;
  std::string cause;
};

// Each throws an `Error` beyond its limit.
void check_subgraph_depth(int depth);
void check_function_depth(int depth);
void check_node_count(int64_t count);

class GraphImport {
 public:
  /// A node's attribute that holds a graph.
  struct Subgraph {
    std::string_view attribute;
    const onnx::GraphProto& proto;
    /// The scope in which it finds outer names.
    const ConverterScope& outer;
    Site& site;
  };

  /// Whether a subgraph runs whenever its node does.
  enum class Runs : uint8_t { always, perhaps };

  /// Starts the import of the main graph.
  GraphImport(ModelImport& model, ConverterScope& scope, Site& site, Region& body);

  /// The graph's inputs must be defined. Throws `Poisoned`.
  Values import_graph(const onnx::GraphProto& graph);

  // These serve the importer of the current node.

  ModelImport& model() const { return model_; }
  const ConverterScope& scope() const { return scope_; }
  Builder& builder() { return builder_; }
  bool is_main() const { return path_.empty(); }
  /// Names the node, after the path of scopes that leads to it.
  std::string_view where() const { return builder_.origins.front(); }
  BoundAttribute attribute(const onnx::NodeProto& node, std::string_view name) const;
  /// Returns what this graph says of the type of one of its values, or null.
  const onnx::TypeProto* annotation(std::string_view name);

  Subgraph subgraph(NodeImport& node, std::string_view attribute);
  /// Adds the subgraph's nodes through `builder`, and returns its results. Throws `Poisoned`, and
  /// in a region that may never run, `CertainFailure`.
  Values import_subgraph(const Subgraph& subgraph, const Builder& builder, const Values& arguments,
                         Runs runs);
  /// Gives the node the results of the function's body.
  void inline_call(NodeImport& node, const onnx::FunctionProto& function,
                   std::map<std::string_view, BoundAttribute> attributes);

 private:
  using Annotations = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

  GraphImport(const GraphImport& outer, ConverterScope& scope, Site& site, Builder builder,
              std::string path);

  std::string_view place() const {
    return path_.empty() ? "the main graph" : std::string_view(path_);
  }
  std::string within(std::string_view part) const;
  void define_initializer(std::string_view name, const void* message, FunctionRef<Value*()> read);
  Values import_body(const Topology& topology);
  void import_node(const onnx::NodeProto& node);
  std::optional<Values> try_node(const onnx::NodeProto& node);
  std::optional<Values> find_all(std::span<const std::string_view> names, std::string_view role,
                                 std::string_view where);

  ModelImport& model_;
  ConverterScope& scope_;
  Site& site_;
  Builder builder_;
  /// The path of scopes, which is empty for the main graph.
  std::string path_;
  int subgraph_depth_ = 0;
  int function_depth_ = 0;
  bool may_never_run_ = false;
  std::vector<const Annotations*> annotation_lists_;
  /// This index is made from those lists on first use.
  std::unordered_map<std::string_view, const onnx::TypeProto*> annotations_;
};

}  // namespace pith
