// Runs a converted model once, and writes its outputs into a folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/report/report.h"

namespace pith {

struct RunRequest {
  enum class Format : uint8_t { npy, pb };

  std::filesystem::path model;
  /// These are as `Inputs` takes them.
  std::filesystem::path inputs;
  std::filesystem::path folder;
  Format format = Format::npy;
  size_t threads = 1;
};

struct RunReport {
  struct Output {
    std::string name;
    std::string type;
    /// Which message a .pb file holds: "tensor", "sequence" or "optional".
    std::string_view container;
    std::string file;
  };

  std::vector<Output> outputs;
};

/// Throws an `Error`.
RunReport run_once(const RunRequest& request);

void print_text(const RunReport& report);
void to_json(Json& json, const RunReport& report);

}  // namespace pith
