// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace pith {

/// All members throw an `Error`.
class NpzArchive {
 public:
  /// The bytes must outlive it.
  explicit NpzArchive(std::span<const std::byte> bytes);
  ~NpzArchive();

  std::vector<std::string> names() const;
  std::vector<std::byte> extract(size_t index) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace pith
