// The weights of MoE and QMoE: one layer's matrices for all the experts, stacked along axis 0.
#pragma once

#include <optional>
#include <string>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Where a node has a layer. Only QMoE has the last two operands.
struct LayerOperands {
  std::string_view name;
  size_t weights;
  size_t bias;
  std::optional<size_t> scales = {};
  size_t zero_points = 0;
};

/// Which of a layer's rows are meant, where it holds the gate and the linear part side by side.
struct LayerPart {
  /// It ends the matrix's name.
  std::string_view name = {};
  int64_t index = 0;
  int64_t count = 1;
  bool interleaved = false;
};

/// Returns the shape of a layer's operand, with its last axis counted in weights and not in bytes.
Shape stored_shape(NodeImport& node, const LayerOperands& operands);

class StackedLayer {
 public:
  /// `shape` is [experts, rows, columns].
  StackedLayer(NodeImport& node, const LayerOperands& operands, const Shape& shape);

  /// Emits one expert's `dense`, under the builder of x. Quantized weights keep their integers.
  Formula apply(const Formula& x, int64_t expert, const LayerPart& part = {}) const;

 private:
  std::string name_;
  Value* weights_;
  Value* bias_ = nullptr;
};

}  // namespace pith
