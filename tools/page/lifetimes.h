// Which tensors hold memory at each step of a run.
#pragma once

#include <cstdint>
#include <vector>

#include "converter/pith/reader.h"

namespace pith {

struct Lifetimes {
  struct Tensor {
    runtime::ValueId value = 0;
    /// It is less than its size where it is made and used a band of rows at a time.
    uint64_t bytes = 0;
    /// The first and the last step at which it holds them.
    int64_t first = 0;
    int64_t last = 0;
  };

  /// Every node once, each `if` and `while` after the nodes of its two subgraphs.
  std::vector<runtime::NodeId> steps;
  /// These leave out inputs, constants and views, which hold no working memory.
  std::vector<Tensor> tensors;
  /// How many more there are, whose sizes only a run can tell.
  int64_t unsized = 0;
};

/// The graph must have been read for inputs of fixed sizes.
Lifetimes find_lifetimes(const runtime::LoadedModel& model, const StoredGraph& typed,
                         size_t threads);

}  // namespace pith
