// Reads a loaded .pith file back into the IR.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "converter/pith/loading.h"
#include "optimizer/ir/graph.h"

namespace pith {

/// The sizes of each input's axes. -1 leaves one as the file has it.
using InputSizes = std::vector<std::vector<int64_t>>;

struct StoredGraph {
  /// Its regions are closed, as they were written. A file keeps only its ports' shapes, so the
  /// others are inferred anew. Weights are decoded as they are read, and keep the model alive.
  std::unique_ptr<Module> module;
  /// These are indexed by the loaded model's numbers.
  std::vector<Value*> values;
  std::vector<Node*> nodes;
  /// The type error of the first ill-typed node that would run. The results of such a node have no
  /// rank.
  std::string failure;
};

/// Infers the types for inputs of these `sizes`, if any are given. Throws an `Error`.
StoredGraph read_graph(const Model& model, const InputSizes& sizes = {});

/// Reads only the inputs, the names of the outputs and the states, and leaves the body empty.
std::unique_ptr<Module> read_interface(const Model& model, const InputSizes& sizes = {});

/// Returns one of the model's constants.
Constant read_constant(const Model& model, size_t index);

}  // namespace pith
