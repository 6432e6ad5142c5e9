#include "tools/tensors/npz.h"

#include <miniz.h>

#include "optimizer/errors/error.h"

namespace pith {

struct NpzArchive::Reader : mz_zip_archive {
  void check(bool succeeded) {
    if (succeeded) return;
    if (mz_zip_get_last_error(this) == MZ_ZIP_UNSUPPORTED_METHOD) {
      throw Error(ErrorKind::unsupported,
                  "it is compressed in a way that NumPy never uses; save it with numpy.savez");
    }
    throw Error(ErrorKind::invalid, "it is truncated, damaged or not a .npz file");
  }
};

NpzArchive::NpzArchive(std::span<const std::byte> bytes) : reader_(std::make_unique<Reader>()) {
  reader_->check(mz_zip_reader_init_mem(reader_.get(), bytes.data(), bytes.size(), 0));
}

NpzArchive::~NpzArchive() { mz_zip_reader_end(reader_.get()); }

std::vector<std::string> NpzArchive::names() const {
  std::vector<std::string> names(mz_zip_reader_get_num_files(reader_.get()));
  for (size_t index = 0; index < names.size(); ++index) {
    std::string& name = names[index];
    name.resize(mz_zip_reader_get_filename(reader_.get(), index, nullptr, 0));
    reader_->check(mz_zip_reader_get_filename(reader_.get(), index, name.data(), name.size()) > 0);
    name.pop_back();
  }
  return names;
}

std::vector<std::byte> NpzArchive::extract(size_t index) const {
  const auto release = mz_zip_reader_extract_iter_free;
  std::unique_ptr<mz_zip_reader_extract_iter_state, decltype(release)> stream(
      mz_zip_reader_extract_iter_new(reader_.get(), index, 0), release);
  reader_->check(stream != nullptr);
  // The result grows as the data proves to hold it, whatever size the archive claims.
  constexpr size_t step = size_t{1} << 16;
  std::vector<std::byte> bytes;
  for (size_t read = step; read == step; bytes.resize(bytes.size() - step + read)) {
    bytes.resize(bytes.size() + step);
    read = mz_zip_reader_extract_iter_read(stream.get(), &bytes[bytes.size() - step], step);
  }
  // Freeing it is what compares the size and the checksum.
  reader_->check(release(stream.release()));
  return bytes;
}

}  // namespace pith
