#include "tools/verify/dropped_entries.h"

#include <algorithm>

#include "runtime_stub/api/handles.h"

namespace pith::verify {
namespace {

Constant filled(const Constant& cache, const Constant& other, size_t axis, int64_t window) {
  const Shape& shape = cache.shape();
  if (cache.count() == 0 || shape.size() <= axis || shape != other.shape() ||
      cache.element() != other.element()) {
    return cache;
  }
  const size_t line = cache.bytes() / element_count(shape.range(0, axis));
  const size_t entry = line / shape[axis];
  const auto* first = static_cast<const std::byte*>(cache.data());
  std::vector bytes(first, first + cache.bytes());
  size_t dropped = std::max<int64_t>(shape[axis] - window + 1, 0);
  for (size_t start = 0; start < bytes.size(); start += line) {
    const std::span candidates(first + start, dropped * entry);
    const auto kept =
        std::ranges::find_if(candidates, [](std::byte b) { return b != std::byte(); });
    dropped = (kept - candidates.begin()) / entry;
  }
  for (size_t start = 0; start < bytes.size(); start += line) {
    std::copy_n(static_cast<const std::byte*>(other.data()) + start, dropped * entry,
                &bytes[start]);
  }
  return Constant::copy(cache.element(), shape, bytes.data());
}

}  // namespace

NamedValues with_dropped_entries(const Runner& file, NamedValues answer, const NamedValues& other) {
  const auto* runner = dynamic_cast<const PithRunner*>(&file);
  if (runner == nullptr) return answer;
  const runtime::LoadedModel& model = *runner->model().get();
  for (const runtime::LoadedModel::State& state : model.states) {
    const char* name = model.outputs[state.output].name;
    if (state.window == 0 || !answer.contains(name) || !other.contains(name)) continue;
    const std::vector<Constant>& others = other.at(name).tensors;
    Constant& cache = answer.at(name).tensors.front();
    if (others.size() == 1) cache = filled(cache, others.front(), state.growing_axis, state.window);
  }
  return answer;
}

}  // namespace pith::verify
