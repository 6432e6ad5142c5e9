// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "converter/system/output_file.h"

namespace pith {

/// All members throw an `Error`.
class NpzArchive {
 public:
  /// The bytes must outlive it.
  explicit NpzArchive(std::span<const std::byte> bytes);
  explicit NpzArchive(const std::filesystem::path& path);
  ~NpzArchive();

  std::vector<std::string> names() const;
  /// Gives a member's bytes in pieces.
  void extract(size_t index, ByteSink sink) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace pith
