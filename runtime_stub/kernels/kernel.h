// A primitive's implementation: its shape rule and its kernel, and what the kernel is called with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime_stub/base/function_ref.h"
#include "runtime_stub/base/status.h"
#include "runtime_stub/base/tensor.h"
#include "runtime_stub/kernels/shape_rule.h"
#include "runtime_stub/simd/cpu_features.h"
#include "schema/math.h"
#include "schema/operators.h"

namespace pith::runtime {

/// What a kernel keeps for one node, from call to call, as long as the session lasts.
struct NodeState {
  uint64_t word = 0;
  /// Holds a few figures that it works out once from constant operands.
  std::vector<float> table;
};

/// What a kernel may ask of whoever runs it. Only the calling thread may ask.
class KernelContext {
 public:
  /// Handles the items from `begin` up to `end`. `worker` is below `workers()`, and no two tasks
  /// with the same one run at once.
  using Task = FunctionRef<void(int64_t begin, int64_t end, size_t worker)>;

  // Any worker may read these two.
  CpuFeatures cpu;
  const Math math;

  /// While this is set, a kernel only asks for the most scratch memory that any data could make it
  /// need, and a dynamic one for its largest results. It touches none of that memory, an operand
  /// that is not known yet has no data, and `parallel_for` does nothing.
  bool only_measures = false;
  /// Is set when a run has not fitted under the cap. A method that needs less is then the better.
  bool saves_memory = false;
  /// Is set when a half_product has overflowed. Its general kernel then computes in float32.
  bool widens_halves = false;

  /// Returns uninitialized memory, aligned to 64 bytes, that lasts until the kernel returns, or
  /// null if memory has run out.
  template <class T>
  T* scratch(int64_t count) {
    if (count < 0 || static_cast<uint64_t>(count) > PTRDIFF_MAX / sizeof(T)) return nullptr;
    return static_cast<T*>(scratch_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

  virtual size_t workers() const = 0;
  /// Covers `count` items, in chunks that are multiples of `grain` except for the last.
  virtual void parallel_for(int64_t count, int64_t grain, Task task) = 0;

  /// Gives a dynamic operator's result its shape and memory.
  virtual Status allocate(Tensor& result, const Shape& shape) = 0;
  /// Does the same for a result that starts with the bytes of `prefix`, one of the operands. They
  /// are shared where its buffer has unclaimed room behind them, and else copied. `prefix` may also
  /// be the result itself, with a smaller shape, which leaves the rest of its buffer unclaimed.
  /// The result has dropped what `prefix` has.
  virtual Status extend(Tensor& result, const Shape& shape, const Tensor& prefix) = 0;

  virtual NodeState& node_state() = 0;

 protected:
  explicit KernelContext(CpuFeatures cpu, Math math = Math::safe) : cpu(cpu), math(math) {}
  ~KernelContext() = default;
  virtual void* scratch_bytes(size_t bytes) = 0;
};

/// Operands that the shape rule has accepted, and results with their types, shapes and memory. Only
/// two results may share memory with an operand: an elementwise operator's with one of its own
/// shape and element size, and scatter_nd's with the tensor that it updates. Unless it is dynamic,
/// a kernel is not called if all its results are empty.
struct KernelCall {
  const Tensor& input(size_t index) const { return *inputs[index]; }
  const Tensor* optional_input(size_t index) const {
    return index < inputs.size() ? inputs[index] : nullptr;
  }
  Tensor& output(size_t index = 0) const { return *outputs[index]; }

  const Attributes& attributes;
  std::span<const Tensor* const> inputs;
  std::span<Tensor* const> outputs;
  KernelContext& context;
  /// The pads of a window over a band of rows. They replace what the attributes say.
  std::span<const int64_t> pads = {};
};

using KernelFunction = Status (*)(const KernelCall&);

/// An operator's shape rule, and its general kernel, which runs any node.
struct Kernel {
  enum Scratch : bool { takes_none, takes_scratch };

  /// Is null for container operators, whose kernels check their own operands.
  void (*shape)(ShapeRule&);
  /// Is null for views.
  KernelFunction run;
  /// One that takes scratch memory heeds `only_measures`, and so do its variants.
  Scratch scratch = takes_none;
};

/// What is known of a node when its model loads. No shape rule has checked it yet, and an operand
/// that is no constant has only its element type.
struct Operands {
  const Tensor& input(size_t index) const { return *inputs[index]; }

  const Attributes& attributes;
  std::span<const Tensor* const> inputs;
};

/// A faster way to run some of an operator's nodes. It takes inputs of every size, and leaves those
/// at which it would gain nothing to the general kernel.
struct Variant {
  bool (*applies)(const Operands&);
  KernelFunction run;
};

/// Each is defined beside its shape rule, as `const Kernel kernels::name{...}`.
namespace kernels {
#define PITH_OPERATOR(name, ...) extern const Kernel name;
#define PITH_CONTROL(...)
#include "schema/operators.def"
#undef PITH_CONTROL
#undef PITH_OPERATOR
}  // namespace kernels

#define PITH_VARIANT(op, name) \
  namespace variants::op {     \
  extern const Variant name;   \
  }
#include <pith/variants.def>
#undef PITH_VARIANT

}  // namespace pith::runtime
