// Any bytes as a .npy or .npz file: they are refused, or all their elements can be read.
#include "tools/tensors/npy.h"

#include "optimizer/errors/error.h"
#include "tools/tensors/npz.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  using namespace pith;
  const auto read = [](std::span<const std::byte> file) {
    const pith::Constant array = parse_npy(file, nullptr);
    std::vector<uint64_t> elements((array.bytes() + 7) / 8);
    array.read(0, array.count(), elements.data());
  };
  try {
    if (size == 0 || *data != std::byte{'P'}) {
      read({data, size});
    } else {
      const NpzArchive archive({data, size});
      for (size_t i = archive.names().size(); i-- > 0;) {
        std::vector<std::byte> member;
        archive.extract(i, [&](std::span<const std::byte> piece) {
          member.insert(member.end(), piece.begin(), piece.end());
        });
        read(member);
      }
    }
  } catch (const pith::Error&) {
    return 0;
  }
  return 0;
}
