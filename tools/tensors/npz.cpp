#include "tools/tensors/npz.h"

#include <miniz.h>

#include "converter/system/contents.h"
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

NpzArchive::NpzArchive(const std::filesystem::path& path) : reader_(std::make_unique<Reader>()) {
  // Mapping gives the reasons why a file cannot be read, but would keep each page that is.
  map_file(path);
  reader_->check(mz_zip_reader_init_file(reader_.get(), path.string().c_str(), 0));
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

void NpzArchive::extract(size_t index, ByteSink sink) const {
  const auto release = mz_zip_reader_extract_iter_free;
  std::unique_ptr<mz_zip_reader_extract_iter_state, decltype(release)> stream(
      mz_zip_reader_extract_iter_new(reader_.get(), index, 0), release);
  reader_->check(stream != nullptr);
  std::vector<std::byte> piece(size_t{1} << 16);
  for (size_t read = piece.size(); read == piece.size();) {
    read = mz_zip_reader_extract_iter_read(stream.get(), piece.data(), piece.size());
    sink(std::span(piece).first(read));
  }
  // Freeing it is what compares the size and the checksum.
  reader_->check(release(stream.release()));
}

}  // namespace pith
