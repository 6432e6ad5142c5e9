#include "tools/tensors/npz.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "optimizer/errors/error.h"

namespace pith::cli {
namespace {

enum Signature : uint32_t {
  local_header = 0x04034b50,
  directory_entry = 0x02014b50,
  directory_end = 0x06054b50,
  wide_directory_end = 0x06064b50,
  wide_directory_locator = 0x07064b50,
};

enum Method : uint16_t { stored = 0, deflated = 8 };

/// A 32-bit field with this value is found among the 64-bit ones instead.
constexpr uint64_t widened = 0xffffffff;

[[noreturn]] void damaged() {
  throw Error(ErrorKind::invalid, "it is truncated, damaged or not a .npz file");
}

/// Reads little-endian fields in turn, and never past the end.
class Cursor {
 public:
  Cursor(std::span<const std::byte> bytes, uint64_t offset) : rest_(bytes) { take(offset); }

  bool at_end() const { return rest_.empty(); }

  std::span<const std::byte> take(uint64_t count) {
    if (count > rest_.size()) damaged();
    const auto taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  void expect(Signature signature) {
    if (read<uint32_t>() != signature) damaged();
  }

 private:
  std::span<const std::byte> rest_;
};

struct Directory {
  uint64_t entries;
  uint64_t offset;
};

/// A comment of any length may follow the record that ends the directory.
size_t find_directory_end(std::span<const std::byte> archive) {
  constexpr size_t record_size = 22;
  for (size_t back = record_size; back <= archive.size() && back <= record_size + 0xffff; ++back) {
    const size_t offset = archive.size() - back;
    if (Cursor(archive, offset).read<uint32_t>() == directory_end) return offset;
  }
  damaged();
}

Directory find_directory(std::span<const std::byte> archive) {
  const size_t end = find_directory_end(archive);
  constexpr size_t locator_size = 20;
  if (end >= locator_size) {
    Cursor locator(archive, end - locator_size);
    if (locator.read<uint32_t>() == wide_directory_locator) {
      locator.take(4);  // Disk.
      Cursor record(archive, locator.read<uint64_t>());
      record.expect(wide_directory_end);
      record.take(28);  // Size, versions, disks, and the entries on this disk.
      const auto entries = record.read<uint64_t>();
      record.take(8);  // The directory's size.
      return {entries, record.read<uint64_t>()};
    }
  }
  Cursor record(archive, end);
  record.take(10);  // Signature, disks, and the entries on this disk.
  const auto entries = record.read<uint16_t>();
  record.take(4);  // The directory's size.
  return {entries, record.read<uint32_t>()};
}

/// Replaces those of `fields` that are marked as widened.
void read_wide_fields(Cursor extras, std::initializer_list<uint64_t*> fields) {
  constexpr uint16_t wide_fields_tag = 1;
  while (!extras.at_end()) {
    const auto tag = extras.read<uint16_t>();
    Cursor extra(extras.take(extras.read<uint16_t>()), 0);
    for (uint64_t* field : fields) {
      if (tag == wide_fields_tag && *field == widened) *field = extra.read<uint64_t>();
    }
  }
}

std::span<const std::byte> data_after(Cursor header, uint64_t size) {
  header.expect(local_header);
  header.take(22);  // What the directory also says.
  const auto name_size = header.read<uint16_t>();
  header.take(name_size + header.read<uint16_t>());
  return header.take(size);
}

ZipMember read_entry(std::span<const std::byte> archive, Cursor& entry) {
  ZipMember member;
  entry.expect(directory_entry);
  entry.take(6);  // Versions and flags.
  member.method = entry.read<uint16_t>();
  entry.take(4);  // Time and date.
  member.checksum = entry.read<uint32_t>();
  uint64_t stored_size = entry.read<uint32_t>();
  member.size = entry.read<uint32_t>();
  const auto name_size = entry.read<uint16_t>();
  const auto extras_size = entry.read<uint16_t>();
  const auto comment_size = entry.read<uint16_t>();
  entry.take(8);  // Disk and attributes.
  uint64_t offset = entry.read<uint32_t>();
  member.name.assign(reinterpret_cast<const char*>(entry.take(name_size).data()), name_size);
  read_wide_fields(Cursor(entry.take(extras_size), 0), {&member.size, &stored_size, &offset});
  entry.take(comment_size);
  member.stored = data_after(Cursor(archive, offset), stored_size);
  return member;
}

/// The result grows as the data proves to hold it, whatever size the directory claims.
std::vector<std::byte> inflated(const ZipMember& member) {
  constexpr size_t step = size_t{1} << 16;
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(member.stored.data());
  std::vector<std::byte> bytes;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (status != Z_OK || bytes.size() > member.size) damaged();
    bytes.resize(stream.total_out + step);
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[stream.total_out]);
    stream.avail_out = step;
    stream.avail_in = std::min<size_t>(step, member.stored.size() - stream.total_in);
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.resize(stream.total_out);
  }
  return bytes;
}

}  // namespace

std::vector<ZipMember> list_zip(std::span<const std::byte> archive) {
  const Directory directory = find_directory(archive);
  Cursor entry(archive, directory.offset);
  std::vector<ZipMember> members;
  while (members.size() < directory.entries) members.push_back(read_entry(archive, entry));
  return members;
}

std::vector<std::byte> extract(const ZipMember& member) {
  if (member.method != stored && member.method != deflated) {
    throw Error(ErrorKind::unsupported,
                "it is compressed in a way that NumPy never uses; save it with numpy.savez");
  }
  std::vector<std::byte> bytes = member.method == deflated
                                     ? inflated(member)
                                     : std::vector(member.stored.begin(), member.stored.end());
  if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != member.checksum) {
    damaged();
  }
  return bytes;
}

}  // namespace pith::cli
