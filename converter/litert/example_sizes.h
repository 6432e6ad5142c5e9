// The numbers that a file shows for dynamic sizes until the app resizes the inputs.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "optimizer/ir/graph.h"

namespace pith::litert {

/// LiteRT prepares a model for these when tensors are first allocated, so the graph should be able
/// to run with them. They are 1 where it can, and else the least power of two that will do.
class ExampleSizes {
 public:
  explicit ExampleSizes(const Module& module);

  int32_t of(Size size);

 private:
  int64_t evaluate(Size size);

  std::unordered_map<const SizeExpression*, int64_t> known_;
};

}  // namespace pith::litert
