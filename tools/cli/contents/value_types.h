// The types of a loaded model's values. A file keeps only its inputs' shapes, so the optimizer's
// inference works out the others again.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "optimizer/ir/graph.h"
#include "runtime_stub/model/model.h"

namespace pith::cli {

/// The sizes of each input. `Port::unknown` leaves one open.
using InputSizes = std::vector<std::vector<int64_t>>;

class ValueTypes {
 public:
  /// For the sizes that the model declares.
  explicit ValueTypes(const runtime::LoadedModel& model);
  ValueTypes(const runtime::LoadedModel& model, const InputSizes& sizes);

  const Type& operator[](runtime::ValueId value) const { return values_[value]->type; }
  /// Why the first node that cannot take its operands cannot, or else empty.
  const std::string& failure() const { return failure_; }

 private:
  using Node = runtime::LoadedModel::Node;
  using Subgraph = runtime::LoadedModel::Subgraph;

  Type input_type(const runtime::LoadedModel::Port& port, std::span<const int64_t> sizes);
  void bind(const Subgraph& graph, std::span<const runtime::ValueId> operands);
  void infer_nodes(const Subgraph& graph);
  void infer_kernel(const Node& node);
  void infer_if(const Node& node);
  void infer_while(const Node& node);
  void open_changing_sizes(runtime::ValueId state);
  bool note_changes(runtime::ValueId state, const Type& next);

  const runtime::LoadedModel& model_;
  /// Owns the values and the symbols.
  Module module_;
  std::vector<Value*> values_;
  std::map<std::string, Size> named_sizes_;
  /// For the arguments of loops, the axes that were seen to change. They are kept from one
  /// iteration of an enclosing loop to the next, so that the work does not multiply by depth.
  std::map<runtime::ValueId, std::set<size_t>> changing_axes_;
  std::string failure_;
};

InputSizes declared_sizes(const runtime::LoadedModel& model);

}  // namespace pith::cli
