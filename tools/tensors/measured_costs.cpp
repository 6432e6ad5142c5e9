#include "tools/tensors/measured_costs.h"

#include <algorithm>

#include "converter/pith/loading.h"
#include "tools/tensors/inputs.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> data_sets_in(const fs::path& path) {
  std::vector<fs::path> sets;
  std::error_code no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) sets.push_back(entry);
  }
  std::ranges::sort(sets);
  return sets.empty() ? std::vector{path} : sets;
}

void add_multiply_adds(void* total, const pith_profile_event* event) {
  *static_cast<uint64_t*>(total) += event->multiply_adds;
}

}  // namespace

void measure_open_costs(const fs::path& file, const fs::path& inputs, StoredModel::Costs& costs) {
  if (inputs.empty() || costs.decided_at.empty()) return;
  const Model model = load_model(file);
  uint64_t multiply_adds = 0;
  Session session = create_session(
      model,
      {.threads = costs.threads, .profiler = add_multiply_adds, .user_data = &multiply_adds});
  uint64_t most_bytes = 0;
  uint64_t most_multiply_adds = 0;
  for (const fs::path& set : data_sets_in(inputs)) {
    const Inputs given(model, set);
    given.set_on(session);
    require(session.run(), fmt::format("the run on '{}' failed", set.string()));
    most_bytes = std::max<uint64_t>(most_bytes, session.memory());
    most_multiply_adds = std::max(most_multiply_adds, std::exchange(multiply_adds, 0));
    // The next set may leave out an input, whose bytes would be gone.
    for (size_t i = 0; i < model.input_count(); ++i)
      pith_session_set_input(session.get(), i, nullptr);
  }
  costs.is_memory_measured = !costs.working_bytes;
  costs.is_work_measured = !costs.multiply_adds;
  costs.working_bytes = costs.working_bytes.value_or(most_bytes);
  costs.multiply_adds = costs.multiply_adds.value_or(most_multiply_adds);
}

}  // namespace pith
