// Puts pairs of `quantize` and `dequantize` around the nodes that are to work on bytes.
#pragma once

#include <map>
#include <span>
#include <string>

#include "converter/integers/byte_forms.h"

namespace pith {

/// A node that reads bytes. If it is a product, it has no later stages unless it gives floats.
struct ByteNode {
  Node* node;
  bool gives_bytes;
};

/// The nodes must be in the order in which they run, and their tensors must have ranges. Returns
/// the parameters of each tensor that is rounded, by its name.
std::map<std::string, Grid> insert_pairs(Module& module, std::span<const ByteNode> nodes,
                                         const TensorNames& names, const IntegerOptions& options);

}  // namespace pith
