#include "converter/litert/integers/saturation.h"

#include <algorithm>
#include <cfloat>
#include <set>

#include "converter/litert/integers/kernels.h"
#include "converter/litert/model/emitter.h"

namespace pith::litert {
namespace {

using enum ElementType;
using B = Builtin;

/// Returns the floats that an integer graph takes, and what is only moved of them. It must have no
/// arithmetic on those, or an NPU could not take it whole.
std::set<TensorId> integer_graph_inputs(const Subgraph& graph) {
  std::set<TensorId> inputs(graph.inputs.begin(), graph.inputs.end());
  bool multiplies_bytes = false;
  for (const Operator& op : graph.operators) {
    const ByteKernel kernel = byte_kernel(op.builtin, i8);
    multiplies_bytes |= kernel == ByteKernel::multiplies && is_byte(graph.data(op).element);
    if (kernel == ByteKernel::picks && inputs.contains(op.inputs[0])) inputs.insert(op.outputs[0]);
  }
  return multiplies_bytes ? inputs : std::set<TensorId>();
}

}  // namespace

bool fits_16_bits(double reach, Grid result) { return reach / result.scale < INT16_MAX - 256; }

bool fits_32_bits(double unit, double largest, double terms, Grid result) {
  // A kernel first shifts its sum by the next power of two.
  const double gain = unit / result.scale;
  return gain < 1 || gain * largest * terms < 0x1p29;
}

void clamp_before_rounding(Subgraph& graph) {
  const std::set<TensorId> exempt = integer_graph_inputs(graph);
  Emitter emitter(graph);
  const auto number = [&](double value) {
    return emitter.real(static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX)));
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.builtin == B::quantize) {
      TensorId& x = op.inputs[0];
      const Grid grid = tensor_grid(graph.output(op));
      const bool is_bytes = is_byte(graph.tensors[x].element);
      if (is_bytes ? !fits_32_bits(tensor_grid(graph.tensors[x]).scale, 255, 1, grid)
                   : !exempt.contains(x)) {
        if (is_bytes) x = emitter.emit_like({B::dequantize, {x}}, x, f32);
        x = emitter.emit_like({B::maximum, {x, number(grid.value(-128))}}, x, f32);
        x = emitter.emit_like({B::minimum, {x, number(grid.value(127))}}, x, f32);
      }
    }
    emitter.emit(std::move(op));
  }
}

}  // namespace pith::litert
