// Writes a module as a .pith file, in one pass and in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "converter/ports/labels.h"
#include "converter/system/output_file.h"
#include "optimizer/ir/graph.h"

namespace pith {

/// What a file says of itself, beyond the module.
struct FileInfo {
  /// The conversion's options, without paths.
  std::string options;
  PortLabels labels;
};

/// A callback that is told how many bytes of the weights are done, and of how many.
using WriteProgress = std::function<void(uint64_t done, uint64_t total)>;

/// `closed` has been through `close_regions`. `sink` may be called on any thread.
void write_pith(const Module& closed, const FileInfo& info, ByteSink sink,
                const WriteProgress& progress = {});

std::vector<std::byte> write_pith(const Module& closed, const FileInfo& info = {});

/// Returns how many bytes `write_pith` would write.
uint64_t size_of_pith(const Module& closed, const FileInfo& info);

}  // namespace pith
