// Writes a module as a .pith file, in one pass and in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "converter/ports/labels.h"
#include "optimizer/ir/graph.h"
#include "runtime_stub/base/function_ref.h"

namespace pith {

/// What a file says of itself, beyond the module.
struct FileInfo {
  /// The conversion's options, without paths.
  std::string options;
  PortLabels labels;
};

/// A callback that is told how many bytes of the weights are done, and of how many.
using WriteProgress = std::function<void(uint64_t done, uint64_t total)>;

/// `closed` has been through `close_regions`. `sink` is given the file's bytes in order, one piece
/// at a time, on any thread.
void write_pith(const Module& closed, const FileInfo& info,
                FunctionRef<void(std::span<const std::byte>)> sink,
                const WriteProgress& progress = {});

std::vector<std::byte> write_pith(const Module& closed, const FileInfo& info = {});

}  // namespace pith
