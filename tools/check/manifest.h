// The JSON file that lists a project's models, and what each must keep to.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/verify/verify.h"

namespace pith::check {

/// Names and types, in order.
using Ports = std::vector<std::pair<std::string, std::string>>;

struct Budgets {
  std::optional<uint64_t> max_file_bytes;
  std::optional<uint64_t> max_working_bytes;
  std::optional<uint64_t> max_multiply_adds;
  std::optional<std::vector<std::string>> operators;
  std::optional<Ports> inputs;
  std::optional<Ports> outputs;
  std::vector<std::string> delegates;
  /// The most partitions for each delegate that is named.
  std::vector<std::pair<std::string, int64_t>> max_partitions;
  bool integer_graph = false;
  bool up_to_date = false;
};

struct Entry {
  std::string name;
  /// Paths are as the current folder sees them.
  std::filesystem::path source;
  /// The committed file, which also chooses the format. It may be empty.
  std::filesystem::path output;
  /// It has the conversion's options, and the budgets for the error.
  verify::Options verification;
  bool verifies = true;
  /// How many the app runs it on, which its memory depends on.
  size_t threads = 1;
  Budgets budgets;
};

/// `threads` is for the models that name no number. Throws an `Error` that names the line.
std::vector<Entry> read_manifest(const std::filesystem::path& path, size_t threads);

}  // namespace pith::check
