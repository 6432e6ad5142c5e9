#include "converter/litert/weights/storage.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "converter/litert/integers/constants.h"
#include "converter/litert/model/blocks.h"
#include "converter/litert/model/emitter.h"
#include "converter/litert/weights/widening.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

bool is_convolution(const Operator& op) {
  return op.builtin == B::conv_2d || op.builtin == B::depthwise_conv_2d ||
         op.builtin == B::transpose_conv;
}

bool is_weight(const Operator& op, size_t operand) {
  if (op.builtin == B::gather) return operand == 0;
  return operand == 1 &&
         (is_convolution(op) || op.builtin == B::fully_connected || op.builtin == B::batch_matmul);
}

Builtin clamp_for(FusedActivation activation) {
  if (activation == FusedActivation::relu) return B::relu;
  return activation == FusedActivation::relu6 ? B::relu6 : B::relu_n1_to_1;
}

class Storer : Emitter {
 public:
  Storer(Subgraph& graph, bool hybrid) : Emitter(graph), hybrid_(hybrid) {}

  void run() {
    for (Operator& op : std::exchange(graph_.operators, {})) {
      if (!look_up(op) && !multiply_nibbles(op)) add(std::move(op));
    }
    std::ranges::move(graph_.operators, std::back_inserter(loading_));
    graph_.operators = std::move(loading_);
    graph_.prune();
  }

 private:
  const Constant* floats_of(const Operator& op, size_t operand) const {
    const Tensor& tensor = graph_.input(op, operand);
    return tensor.data && tensor.element == f32 ? &*tensor.data : nullptr;
  }

  /// Widens only the rows that a GATHER takes of a table of nibbles.
  bool look_up(const Operator& op) {
    if (op.builtin != B::gather || op.options.integer("axis") != 0) return false;
    const Constant* floats = floats_of(op, 0);
    const Tensor& indices = graph_.input(op, 1);
    if (floats == nullptr || !is_lookup_table(*floats) || indices.shape.size() != 1) return false;
    TensorId rows = op.inputs[1];
    const bool are_words = indices.element == i32;
    const TensorId table = graph_.add(floats->quantization()->integers, graph_.input(op, 0).name);
    graph_.tensors[table].scales = {{1}, {0}};
    if (!are_words) rows = emit_like({B::cast, {rows}}, rows, i32);
    emit({B::embedding_lookup, {rows, table}, {}, op.outputs, op.has_effect});
    return true;
  }

  bool multiply_nibbles(Operator op) {
    const Constant* floats = op.builtin == B::fully_connected ? floats_of(op, 1) : nullptr;
    if (floats == nullptr || !is_for_nibble_kernel(*floats)) return false;
    const Quantization rows = *floats->quantization();
    op.inputs[1] = graph_.add(rows.integers, graph_.input(op, 1).name);
    Tensor& weights = graph_.tensors[op.inputs[1]];
    if (rows.scales.shape()[1] > 1) {
      weights.blocks = {static_cast<int32_t>(rows.block[1]), in_halves(rows.scales)};
    } else {
      weights.scales = scales_along(0, rows);
    }
    // Some versions of the plain kernel for blocks ignore an activation.
    const auto activation = op.options.choice<FusedActivation>("activation");
    op.options =
        op.options.with({{"activation", FusedActivation::none}, {"asymmetric_inputs", true}});
    if (activation != FusedActivation::none) {
      op = {clamp_for(activation),
            {emit_like(op, op.outputs[0], f32)},
            {},
            op.outputs,
            op.has_effect};
    }
    emit(std::move(op));
    return true;
  }

  void multiply_bytes(Operator& op) {
    const bool is_plain_conv =
        op.builtin == B::conv_2d && graph_.input(op, 0).shape[3] == graph_.input(op, 1).shape[3];
    if (!is_plain_conv && op.builtin != B::fully_connected) return;
    if (std::optional<Tensor> weights = symmetric_weights(op, graph_)) {
      op.inputs[1] = graph_.add(*std::move(weights));
      op.options.set({"asymmetric_inputs", true});
    }
  }

  void store(const Operator& op, size_t operand) {
    const Constant* floats = floats_of(op, operand);
    if (floats == nullptr || (!is_weight(op, operand) && !is_packed(*floats))) return;
    const TensorId id = op.inputs[operand];
    if (const Quantization* given = floats->quantization(); given && scaled_axis(*given)) {
      // XNNPACK takes a convolution only with weights that it has widened itself, from bytes.
      if (has_nibbles(*given) && (is_convolution(op) || !is_packed(*floats))) {
        Quantization bytes = centred(*given);
        bytes.integers = shifted(bytes.integers, 0, i8);
        if (bytes.zero_points) bytes.zero_points = shifted(*bytes.zero_points, 0, i8);
        graph_.tensors[id].data = Constant::dequantized(std::move(bytes));
      }
    }
    if (is_packed(*graph_.tensors[id].data)) computed_.insert(id);
    widen(id, graph_, loading_);
  }

  /// Adds a RESHAPE to these sizes, of which one may be open.
  TensorId reshaped(TensorId x, const Sizes& shape, const Sizes& signature) {
    const TensorId result = like(x, shape);
    graph_.tensors[result].signature = signature;
    return emit_reshape(x, result);
  }

  /// XNNPACK takes computed weights in a BATCH_MATMUL, but not in a FULLY_CONNECTED. The GPU
  /// delegate would misread that product, so it gets the five axes at which that declines it.
  void multiply_matrices(const Operator& dense) {
    const Tensor y = graph_.output(dense);
    const int32_t columns = graph_.input(dense, 1).shape[1];
    const int32_t rows = std::reduce(y.shape.begin(), y.shape.end() - 1, 1, std::multiplies());
    const int32_t declared = y.is_dynamic() ? -1 : rows;
    const TensorId x =
        reshaped(dense.inputs[0], {1, 1, 1, rows, columns}, {1, 1, 1, declared, columns});
    computed_.insert(dense.inputs[1]);
    widen(dense.inputs[1], graph_, loading_, x);
    const TensorId product =
        emit_like({B::batch_matmul, {x, dense.inputs[1]}, {{"transpose_b", true}}}, x, f32);
    graph_.tensors[product].name = y.name;
    graph_.tensors[product].shape.back() = graph_.tensors[product].signature.back() =
        y.shape.back();
    const TensorId sums = reshaped(product, y.shape, y.signature);

    const Constant* bias = floats_of(dense, 2);
    if (bias && bias->real(0) == 0 && bias->is_uniform() && !dense.options.flag("activation")) {
      graph_.operators.back().outputs = dense.outputs;
    } else {
      emit({B::add, {sums, dense.inputs[2]}, dense.options, dense.outputs});
    }
  }

  bool suits_matmul(const Operator& op) const {
    if (op.builtin != B::fully_connected) return false;
    const Constant* weights = floats_of(op, 1);
    return (weights != nullptr ? is_packed(*weights) : computed_.contains(op.inputs[1])) &&
           std::ranges::count(graph_.output(op).signature, -1) <= 1;
  }

  void add(Operator op) {
    if (hybrid_) multiply_bytes(op);
    if (suits_matmul(op)) return multiply_matrices(op);
    for (size_t operand = 0; operand < op.inputs.size(); ++operand) store(op, operand);
    emit(std::move(op));
  }

  bool hybrid_;
  std::vector<Operator> loading_;
  /// The constants that XNNPACK will not know as such.
  std::set<TensorId> computed_;
};

}  // namespace

void narrow_constants(Subgraph& graph, bool hybrid) { Storer(graph, hybrid).run(); }

}  // namespace pith::litert
