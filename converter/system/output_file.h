// A file that appears at its path whole, or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "runtime_stub/base/function_ref.h"

namespace pith {

/// A callback that is given the bytes of a file in order, one piece at a time.
using ByteSink = FunctionRef<void(std::span<const std::byte>)>;

/// Until `commit`, whatever is at the path stays as it is. Where the file system allows, the bytes
/// have no name until then, so that even a killed process leaves nothing behind. All members throw
/// an `Error`.
class OutputFile {
 public:
  /// A symbolic link is written through.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  void commit();

 private:
  [[noreturn]] void fail(int error) const;

  /// The path as the user wrote it, and the same with links resolved.
  std::filesystem::path path_;
  std::filesystem::path target_;
  /// It is empty while the bytes have no name.
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Returns a name for something temporary that is to be renamed to `target`.
std::filesystem::path unused_name_beside(const std::filesystem::path& target);

/// Throws a usage error if `output` is one of a model's files: by identity, so that no spelling or
/// link gets past. `noun` is what the message calls it.
void check_not_overwritten(std::span<const std::filesystem::path> sources,
                           const std::filesystem::path& output, std::string_view noun = "output");

}  // namespace pith
