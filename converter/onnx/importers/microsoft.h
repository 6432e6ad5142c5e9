// What the importers of com.microsoft's operators share.
#pragma once

#include <optional>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Reads an attribute that must be positive, and within 32 bits.
int64_t read_count(NodeImport& node, std::string_view name, std::optional<int64_t> fallback = {});

/// Emits ONNX's MatMul in float32, as a `dense` where the weights are a constant matrix.
Formula layer_product(const Formula& x, const Formula& weights);

/// Adds the operand at `index`, if there is one.
Formula with_bias(NodeImport& node, const Formula& x, size_t index);

/// EmbedLayerNormalization's operands, other than the ids of words and segments and the mask.
struct Embeddings {
  Formula words;
  Formula positions;
  std::optional<Formula> segments;
  Formula scale;
  Formula bias;
  std::optional<Formula> position_ids = {};
};
void embed_and_normalize(NodeImport& node, const Embeddings& embeddings);

/// Attention's operands, after the projection that gives queries, keys and values side by side.
struct SelfAttention {
  Formula projected;
  std::optional<Formula> mask;
  std::optional<Formula> past;
  std::optional<Formula> bias = {};
};
void attend_to_self(NodeImport& node, const SelfAttention& attention, ElementType element);

}  // namespace pith
