#include "converter/onnx/opset_stamps.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "converter/onnx/expansion.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/topology.h"

namespace pith {
namespace {

/// Returns the latest version up to `stamp` in which one of the nodes' operators changed. Pith's
/// importers know of opsets that libonnx does not.
int64_t latest_change(const Nodes& nodes, std::string_view domain, int64_t stamp) {
  int64_t latest = 0;
  for (const onnx::NodeProto& node : nodes) {
    for (const auto& [attribute, graph] : subgraphs_of(node)) {
      latest = std::max(latest, latest_change(graph->node(), domain, stamp));
    }
    if (canonical_domain(node.domain()) != domain) continue;
    if (const Importer* row = find_importer(domain, node.op_type(), stamp)) {
      latest = std::max(latest, row->first_opset);
    }
    if (const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(
            node.op_type(), static_cast<int>(stamp), domain == domain::onnx ? "" : node.domain())) {
      latest = std::max<int64_t>(latest, schema->since_version());
    }
  }
  return latest;
}

}  // namespace

void lower_opset_stamps(onnx::ModelProto& model) {
  // Runtimes have dropped what is older.
  constexpr int64_t oldest_supported = 7;
  for (onnx::OperatorSetIdProto& stamp : *model.mutable_opset_import()) {
    const std::string_view domain = canonical_domain(stamp.domain());
    if (latest_opset(domain) == 0) continue;
    int64_t least = std::max(domain == domain::onnx ? oldest_supported : 1,
                             latest_change(model.graph().node(), domain, stamp.version()));
    for (const onnx::FunctionProto& function : model.functions()) {
      least = std::max(least, latest_change(function.node(), domain, stamp.version()));
    }
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      for (onnx::OperatorSetIdProto& own : *function.mutable_opset_import()) {
        if (canonical_domain(own.domain()) == domain)
          own.set_version(std::min(own.version(), least));
      }
    }
    stamp.set_version(std::min(stamp.version(), least));
  }
}

}  // namespace pith
