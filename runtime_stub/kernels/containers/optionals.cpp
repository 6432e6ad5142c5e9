// The operators on optionals. As in ONNX, a bare tensor or sequence counts as one that is present.
#include "runtime_stub/kernels/containers/items.h"

namespace pith::runtime {
namespace {

Status run_optional(const KernelCall& call) {
  const Tensor& result = call.output();
  const bool of_sequence = result.container == Container::optional_sequence;
  if (!of_sequence) PITH_TRY(require_type(result, Container::optional, result.element));
  const Tensor* item = call.optional_input(0);
  if (item == nullptr) return write_items(call, {});
  PITH_TRY(
      require_type(*item, of_sequence ? Container::sequence : Container::tensor, result.element));
  return write_items(call, {&item, 1});
}

Status run_optional_has(const KernelCall& call) {
  return write_scalar(call, !is_optional(call.input(0).container) || call.input(0).bytes() > 0);
}

Status run_optional_get(const KernelCall& call) {
  const Tensor& optional = call.input(0);
  if (!is_optional(optional.container)) return copy_to_result(call, optional);
  if (optional.bytes() == 0)
    return Status::error(StatusCode::invalid_input, "the optional is empty");
  const std::optional<Tensor> item = RecordReader(optional).next();
  return item ? copy_to_result(call, *item) : damaged_records();
}

}  // namespace

const Kernel kernels::optional{nullptr, run_optional};
const Kernel kernels::optional_has{nullptr, run_optional_has};
const Kernel kernels::optional_get{nullptr, run_optional_get};

}  // namespace pith::runtime
