#include "tests/fuzz/bounded_run.h"

#include <chrono>
#include <deque>
#include <semaphore>
#include <thread>
#include <vector>

#include "schema/number.h"

namespace pith::fuzz {
namespace {

constexpr size_t most_bytes = size_t{1} << 18;
constexpr std::chrono::milliseconds timeout(100);

/// Exactly as large as its elements, so that a read past them is seen.
struct Input {
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;
};

/// Small numbers, which make sense as indices and sizes. Fails if the input would be large.
bool make_up(const pith_port& port, int64_t open_size, Input& input) {
  const size_t width = pith_type_size(port.type);
  size_t count = 1;
  for (int32_t axis = 0; axis < port.rank; ++axis) {
    input.shape.push_back(port.sizes[axis] == PITH_UNKNOWN ? open_size : port.sizes[axis]);
    if (__builtin_mul_overflow(count, input.shape.back(), &count)) return false;
  }
  if (count > most_bytes / 8) return false;
  input.bytes.resize(count * width);
  const auto element = static_cast<ElementType>(port.type);
  for (size_t index = 0; index < count; ++index) {
    const auto number = static_cast<int64_t>((index + open_size) % 3);
    if (is_real(element)) {
      store_real(element, static_cast<double>(number), &input.bytes[index * width]);
    } else {
      store_integer(element, number, &input.bytes[index * width]);
    }
  }
  return true;
}

bool set_inputs(const Model& model, Session& session, int64_t open_size, std::deque<Input>& kept) {
  for (size_t index = 0; index < model.input_count(); ++index) {
    const pith_port& port = model.input(index);
    if (port.default_value != nullptr) continue;
    Input& input = kept.emplace_back();
    if (!make_up(port, open_size, input)) return false;
    const TensorView tensor(port.type, input.shape, input.bytes.data());
    const pith_tensor items[] = {tensor, tensor};
    const bool single = port.container == PITH_TENSOR || port.container == PITH_OPTIONAL;
    if (!(single ? session.set_input(index, tensor) : session.set_sequence(index, items))) {
      return false;
    }
  }
  return true;
}

/// A model may rightly loop forever.
bool run_briefly(Session& session) {
  std::binary_semaphore done(0);
  const std::jthread watchdog([&] {
    if (!done.try_acquire_for(timeout)) session.cancel();
  });
  const bool ran = session.run().ok();
  done.release();
  return ran;
}

void read(const TensorView& tensor) {
  [[maybe_unused]] const std::vector copy(tensor.bytes().begin(), tensor.bytes().end());
}

}  // namespace

void run_bounded(const Model& model) {
  Result<Session> session = Session::create(model, {.memory_cap = most_bytes});
  std::deque<Input> inputs;
  // The second run plans anew, in the memory of the first.
  for (const int64_t open_size : {2, 3}) {
    if (!session || !set_inputs(model, *session, open_size, inputs)) return;
    if (!run_briefly(*session)) continue;
    for (size_t index = 0; index < model.output_count(); ++index) {
      if (const auto tensor = session->get_output(index)) read(*tensor);
      for (const pith_tensor& item : *session->get_sequence(index)) read(item);
    }
  }
}

}  // namespace pith::fuzz
