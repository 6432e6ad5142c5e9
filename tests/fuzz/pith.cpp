// Any bytes as a .pith file: they are refused, or they run without harm.
#include "tests/fuzz/bounded_run.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  if (const auto model = pith::Model::load(std::span(data, size))) pith::fuzz::run_bounded(*model);
  return 0;
}
