// Any bytes as an ONNX file: they are refused, or they convert to a file that loads and runs.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "converter/onnx/import.h"
#include "tests/fuzz/conversion.h"

namespace {

namespace fs = std::filesystem;

/// Of this process alone, with a file for external data to refer to.
struct Folder {
  Folder() {
    fs::create_directory(path);
    std::ofstream(path / "weights") << std::string(4096, '\1');
  }
  Folder(const Folder&) = delete;
  ~Folder() { fs::remove_all(path); }

  fs::path path = fs::temp_directory_path() / ("pith-fuzz-" + std::to_string(getpid()));
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const Folder folder;
  const fs::path path = folder.path / "model.onnx";
  // Some file systems flush a file that is overwritten.
  fs::remove(path);
  std::ofstream(path, std::ios::binary).write(data, static_cast<std::streamsize>(size));
  try {
    const pith::Imported imported = pith::import_onnx(
        path, {.fold_budget = {.result_growth = 1 << 16, .total_growth = 1 << 18}});
    throw_if_problems(imported.report);
    pith::fuzz::convert_and_run(*imported.module);
  } catch (const pith::Error&) {
    return 0;
  }
  return 0;
}
