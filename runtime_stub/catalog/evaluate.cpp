#include "runtime_stub/catalog/evaluate.h"

#include <algorithm>
#include <new>

namespace pith::runtime {
namespace {

std::shared_ptr<void> aligned_memory(size_t bytes) {
  constexpr std::align_val_t alignment{64};
  return {operator new(bytes, alignment, std::nothrow),
          [](void* memory) { operator delete(memory, alignment); }};
}

void copy_bytes(const Tensor& source, const Tensor& destination) {
  std::copy_n(source.as<const std::byte>(), source.bytes(), destination.as<std::byte>());
}

class HeapContext final : public KernelContext {
 public:
  explicit HeapContext(CpuFeatures cpu) : KernelContext(cpu) {}

  size_t workers() const override { return 1; }
  void parallel_for(int64_t count, int64_t /*grain*/, Task task) override {
    if (count > 0) task(0, count, 0);
  }
  Status allocate(Tensor& result, const Shape& shape) override {
    return static_cast<OwnedTensor&>(result).allocate(shape);
  }
  Status extend(Tensor& result, const Shape& shape, const Tensor& prefix) override {
    if (&prefix == &result) {
      result.shape = shape;
      return {};
    }
    PITH_TRY(allocate(result, shape));
    copy_bytes(prefix, result);
    result.dropped = prefix.dropped;
    return {};
  }
  NodeState& node_state() override { return state_; }

 private:
  void* scratch_bytes(size_t bytes) override {
    return scratch_.emplace_back(aligned_memory(bytes)).get();
  }

  NodeState state_;
  std::vector<std::shared_ptr<void>> scratch_;
};

}  // namespace

Status OwnedTensor::allocate(const Shape& sizes) {
  if (!is_within_limits(element, sizes)) return Status::out_of_memory();
  shape = sizes;
  memory = aligned_memory(bytes());
  data = memory.get();
  return data != nullptr ? Status() : Status::out_of_memory();
}

Status evaluate(Op op, const Attributes& attributes, std::span<const Tensor* const> inputs,
                std::span<OwnedTensor> results, CpuFeatures cpu) {
  if (find_kernel(op) == nullptr) {
    return Status::error(StatusCode::unsupported, "there is no such kernel");
  }
  std::vector<Tensor*> outputs;
  for (OwnedTensor& result : results) outputs.push_back(&result);
  PITH_TRY(infer_shapes(op, attributes, inputs, outputs));

  if (!has(op, trait::dynamic)) {
    for (OwnedTensor& result : results) PITH_TRY(result.allocate(result.shape));
    if (std::ranges::all_of(results, [](const Tensor& result) { return result.count() == 0; })) {
      return {};
    }
  }
  if (has(op, trait::view)) {
    copy_bytes(*inputs[0], results[0]);
    return {};
  }
  HeapContext context(cpu);
  const KernelFunction run = function_of(op, choose_variant(op, {attributes, inputs}));
  return run({attributes, inputs, outputs, context});
}

}  // namespace pith::runtime
