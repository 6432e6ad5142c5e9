// Any bytes as the IR's text: they are refused, or they print as text that parses, and convert.
#include <stdexcept>

#include "optimizer/errors/error.h"
#include "optimizer/ir/text.h"
#include "tests/fuzz/conversion.h"

namespace {

void check_parses_back(const pith::Module& module) {
  const std::string text = print(module);
  try {
    pith::parse(text);
  } catch (const pith::Error& error) {
    throw std::logic_error("printed text does not parse: " + (error.what() + ("\n" + text)));
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const auto module = pith::parse({data, size});
    check_parses_back(*module);
    pith::fuzz::convert_and_run(*module);
  } catch (const pith::Error&) {
    return 0;
  }
  return 0;
}
