// Changes to a model that let a check see what its runs would otherwise hide.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "optimizer/ir/constant.h"
#include "schema/choices.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace pith {

struct Alteration {
  /// Whether each node that draws random numbers goes round its `fixed_draws` instead.
  bool fixes_draws = false;
  /// The keys of the Ifs that take their other branch, and of the Loops that run just once.
  std::set<std::string, std::less<>> forced;
};

/// Returns the end of a node's label or origin, which a converted file keeps too.
std::string_view node_key(std::string_view origin);

/// Returns a float32 vector, which differs from key to key.
Constant fixed_draws(Distribution distribution, std::string_view key);

/// A random node of a function stays as it is, if it takes attributes from the caller.
void alter(onnx::ModelProto& model, const Alteration& alteration);

}  // namespace pith
