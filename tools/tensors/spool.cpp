#include "tools/tensors/spool.h"

#include <cerrno>
#include <cstring>

#include "optimizer/errors/error.h"

namespace pith {

void Spool::append(std::span<const std::byte> bytes) {
  if (file_ == nullptr) file_.reset(std::tmpfile());
  if (file_ == nullptr || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() ||
      std::fflush(file_.get()) != 0) {
    throw Error(ErrorKind::system, "cannot write a temporary file: {}", std::strerror(errno));
  }
  size_ += bytes.size();
}

std::shared_ptr<const MappedFile> Spool::map(uint64_t offset, uint64_t length) const {
  auto mapping = std::make_shared<MappedFile>();
  if (!mapping->map(fileno(file_.get()), offset, length).ok()) {
    throw Error(ErrorKind::system, "cannot map a temporary file");
  }
  return mapping;
}

}  // namespace pith
