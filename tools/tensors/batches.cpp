#include "tools/tensors/batches.h"

#include <fmt/format.h>

#include <algorithm>

namespace pith {
namespace {

/// An open batch is cut to about this, so that memory does not grow with a stack's length.
constexpr int64_t usual_batch_bytes = int64_t{1} << 20;

bool is_within(int64_t size, SizeRange range) { return range.least <= size && size <= range.most; }

/// Whether the shape's last `count` sizes are ones that the input's last axes take.
bool ends_alike(const Shape& shape, const InputPort& port, size_t count) {
  return shape.size() >= count &&
         std::equal(shape.end() - count, shape.end(), port.sizes->end() - count, is_within);
}

/// Returns null for an input that takes more than one tensor, or one of any rank.
const Constant* tensor_in(const GivenInput& given, const InputPort& port) {
  return port.sizes && given.value.tensors.size() == 1 ? given.value.tensors.data() : nullptr;
}

/// Returns how many entries of the tensor's first axis a run is to take, if that axis is a batch or
/// a stack.
std::optional<int64_t> step_of(const Constant& tensor, const InputPort& port) {
  const Shape& shape = tensor.shape();
  const size_t rank = port.sizes->size();
  if (tensor.count() == 0) return std::nullopt;
  if (shape.size() == rank + 1 && ends_alike(shape, port, rank)) return 1;
  if (shape.size() != rank || rank == 0 || !ends_alike(shape, port, rank - 1)) return std::nullopt;
  const auto [least, most] = port.sizes->front();
  const int64_t row_bytes = static_cast<int64_t>(tensor.bytes()) / shape[0];
  const int64_t wanted = port.has_batch ? usual_batch_bytes / row_bytes : most;
  return std::max<int64_t>(std::clamp(wanted, least, most), 1);
}

Constant as_batch(Constant tensor, const InputPort& port) {
  const size_t rank = port.sizes->size();
  Shape shape = tensor.shape();
  if (shape.size() == rank + 1 && shape[0] == 1 && ends_alike(shape, port, rank)) {
    return tensor.reshaped(Shape(shape.range(1, shape.size())));
  }
  if (rank == 0 || !ends_alike(shape, port, rank - 1)) return tensor;
  if (shape.size() == rank - 1) shape.insert(0, 1);
  if (shape.size() != rank) return tensor;
  // A vector that is too short is no sample of a batch.
  const int64_t least = port.sizes->front().least;
  if (rank == 1 && shape[0] < least) return tensor;
  if (shape[0] == 0 || shape[0] >= least) return tensor.reshaped(shape);

  Shape copies = shape;
  copies.insert(0, (least + shape[0] - 1) / shape[0]);
  tensor = tensor.reshaped(shape).broadcast(copies);
  shape[0] *= copies[0];
  return tensor.reshaped(shape).sliced(0, 0, least);
}

Constant with_element(const Constant& tensor, ElementType wanted) {
  const ElementType given = tensor.element();
  if (given == wanted) return tensor;
  if (is_real(given) && is_real(wanted)) {
    return Constant::of_reals(wanted, tensor.shape(), tensor.reals());
  }
  if (!is_integer(given) || !is_integer(wanted)) return tensor;
  const std::vector<int64_t> values = tensor.integers();
  Constant converted = Constant::of_integers(wanted, tensor.shape(), values);
  return converted.integers() == values ? converted : tensor;
}

}  // namespace

Batches::Batches(std::span<const InputPort> ports, std::map<size_t, GivenInput> given)
    : ports_(ports), given_(std::move(given)) {
  const GivenInput* first = nullptr;
  for (const auto& [index, input] : given_) {
    const Constant* tensor = tensor_in(input, ports[index]);
    const auto step = tensor != nullptr ? step_of(*tensor, ports[index]) : std::nullopt;
    if (!step || tensor->shape()[0] <= *step) continue;
    if (first != nullptr && tensor->shape()[0] != rows_) {
      throw Error(ErrorKind::invalid, "{} stacks {} samples, but {} stacks {}", first->origin,
                  rows_, input.origin, tensor->shape()[0]);
    }
    step_ = first != nullptr ? std::min(step_, *step) : *step;
    rows_ = tensor->shape()[0];
    first = &input;
  }
}

std::map<std::string, PortValue> Batches::at(int64_t index) const {
  std::map<std::string, PortValue> values;
  for (const auto& [position, input] : given_) {
    const InputPort& port = ports_[position];
    PortValue& value = values[port.name] = input.value;
    if (tensor_in(input, port) == nullptr) continue;
    Constant& tensor = value.tensors.front();
    // Any other array is the same for the whole stack.
    const bool is_stack =
        rows_ > 1 && step_of(tensor, port) && tensor.shape()[0] == rows_ &&
        (tensor.shape().size() > port.sizes->size() || port.sizes->front().least < rows_);
    if (is_stack) tensor = tensor.sliced(0, start_of(index), step_);
    tensor = with_element(as_batch(tensor, port), port.element).materialized();
  }
  return values;
}

std::string Batches::place_of(int64_t index) const {
  if (count() == 1) return "";
  const int64_t start = start_of(index);
  return step_ == 1 ? fmt::format("[{}]", start) : fmt::format("[{}:{}]", start, start + step_);
}

}  // namespace pith
