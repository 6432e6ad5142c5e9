#include "converter/onnx/tensor_reader.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/foreign_format.h"
#include "converter/system/contents.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"

namespace pith {
namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::byte>;

/// A few bytes of a model must not be able to fill the disk.
constexpr size_t largest_sparse_bytes = size_t{1} << 31;

/// `title` names the file in messages.
std::shared_ptr<const MappedFile> map_regular_file(const fs::path& path, std::string_view title) {
  std::error_code ignored;
  const fs::file_type type = fs::status(path, ignored).type();
  if (type == fs::file_type::not_found) throw Error(ErrorKind::invalid, "{} does not exist", title);
  if (type != fs::file_type::regular && type != fs::file_type::none) {
    throw Error(ErrorKind::invalid, "{} is {}, not a file", title,
                type == fs::file_type::directory ? "a folder" : "a pipe or a device");
  }
  return map_file(path, fmt::format("{}: ", title));
}

Shape checked_shape(ElementType element, std::span<const int64_t> sizes) {
  check_rank(sizes.size());
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    throw Error(ErrorKind::invalid, "the shape {} has a negative size", to_string(sizes));
  }
  if (!is_within_limits(element, sizes)) {
    throw Error(ErrorKind::invalid, "the shape {} overflows the limit of 2^40 bytes for a tensor",
                to_string(sizes));
  }
  return Shape(sizes);
}

uint64_t byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  uint64_t count = 0;
  if (!read_number(text, count)) {
    throw Error(ErrorKind::invalid, "its external data has the {} {:?}, which is no byte count",
                entry.key(), text);
  }
  return count;
}

/// Returns the low `width` bytes of each number.
template <class Number>
Bytes low_bytes(const google::protobuf::RepeatedField<Number>& numbers, size_t width) {
  Bytes bytes(static_cast<size_t>(numbers.size()) * width);
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

/// Returns what `raw_data` would hold.
Bytes inline_data(const onnx::TensorProto& tensor, ElementType element) {
  if (!tensor.raw_data().empty()) {
    const auto raw = std::as_bytes(std::span(tensor.raw_data()));
    return {raw.begin(), raw.end()};
  }
  const size_t width = size_of(element);
  switch (element) {
    case ElementType::f32: return low_bytes(tensor.float_data(), width);
    case ElementType::f64: return low_bytes(tensor.double_data(), width);
    case ElementType::i64: return low_bytes(tensor.int64_data(), width);
    case ElementType::u32:
    case ElementType::u64: return low_bytes(tensor.uint64_data(), width);
    case ElementType::boolean: {
      Bytes bytes;
      for (const int32_t number : tensor.int32_data()) bytes.push_back(std::byte{number != 0});
      return bytes;
    }
    default: return low_bytes(tensor.int32_data(), width);
  }
}

/// Gives each element of `packed`, where the first lies in the lowest bits, a byte of its own.
void unpack(ElementType element, const std::byte* packed, int64_t first, int64_t count,
            uint8_t* destination) {
  const int bits = info(element).bits;
  const int mask = (1 << bits) - 1;
  const int sign = is_signed(element) ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t bit = (first + i) * bits;
    const int value = std::to_integer<int>(packed[bit >> 3]) >> (bit & 7) & mask;
    destination[i] = element == ElementType::boolean ? value != 0 : (value ^ sign) - sign;
  }
}

/// Returns the row-major positions of a sparse tensor's `count` values.
std::vector<int64_t> sparse_positions(const Constant& indices, int64_t count, const Shape& shape) {
  const bool flat = indices.shape() == Shape{count};
  if (!is_integer(indices.element()) ||
      !(flat || indices.shape() == Shape{count, std::ssize(shape)})) {
    throw Error(ErrorKind::invalid, "{} sparse values cannot have the indices {}{}", count,
                name_of(indices.element()), to_string(indices.shape()));
  }
  const Shape sizes = flat ? Shape{element_count(shape)} : shape;
  const std::vector<int64_t> coordinates = indices.integers();
  std::vector<int64_t> positions(count);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t size = sizes[i % sizes.size()];
    if (coordinates[i] < 0 || coordinates[i] >= size) {
      throw Error(ErrorKind::invalid, "the sparse index {} lies outside the shape {}",
                  coordinates[i], to_string(shape));
    }
    int64_t& position = positions[i / sizes.size()];
    position = position * size + coordinates[i];
  }
  return positions;
}

}  // namespace

TensorReader::TensorReader(const fs::path& path)
    : path_(path), source_(map_regular_file(path, path.string())) {}

Constant TensorReader::read(const onnx::TensorProto& tensor) {
  const ElementType element = declared_element(tensor.data_type());
  const Shape shape = checked_shape(element, tensor.dims());
  const auto expected = static_cast<size_t>((element_count(shape) * info(element).bits + 7) / 8);
  Data data = stored_data(tensor, element, expected);
  if (data.bytes.size() != expected) {
    throw Error(ErrorKind::invalid, "{}{} takes {} bytes, but the tensor's data has {}",
                name_of(element), to_string(shape), expected, data.bytes.size());
  }
  if (info(element).bits >= 8 && element != ElementType::boolean) {
    return Constant::view(element, shape, data.bytes.data(), std::move(data.owner));
  }
  return Constant::derived(element, shape, [=](int64_t first, int64_t count, void* destination) {
    unpack(element, data.bytes.data(), first, count, static_cast<uint8_t*>(destination));
  });
}

Constant TensorReader::read(const onnx::SparseTensorProto& tensor) {
  const Constant values = read(tensor.values());
  const Shape shape = checked_shape(values.element(), tensor.dims());
  if (element_count(shape) * size_of(values.element()) > largest_sparse_bytes) {
    throw Error(ErrorKind::unsupported,
                "the sparse tensor {}{} would be stored dense, and is beyond the limit of 2 GiB",
                name_of(values.element()), to_string(shape));
  }
  // Each value's position in the dense tensor, and its index among the values.
  std::vector<std::pair<int64_t, int64_t>> entries;
  if (values.count() > 0) {
    for (const int64_t position : sparse_positions(read(tensor.indices()), values.count(), shape)) {
      entries.emplace_back(position, std::ssize(entries));
    }
  }
  std::ranges::sort(entries);
  auto fill = [values, entries = std::move(entries)](int64_t first, int64_t count, void* dense) {
    const auto width = static_cast<int64_t>(size_of(values.element()));
    auto* const bytes = static_cast<std::byte*>(dense);
    std::fill_n(bytes, count * width, std::byte{0});
    auto entry = std::ranges::lower_bound(entries, std::pair(first, int64_t{0}));
    for (; entry != entries.end() && entry->first < first + count; ++entry) {
      values.read(entry->second, 1, bytes + (entry->first - first) * width);
    }
  };
  return Constant::derived(values.element(), shape, std::move(fill));
}

TensorReader::Data TensorReader::stored_data(const onnx::TensorProto& tensor, ElementType element,
                                             size_t expected) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) return external_data(tensor, expected);
  if (tensor.has_segment()) {
    const int64_t begin = tensor.segment().begin();
    const int64_t end = tensor.segment().end();
    if (begin < 0 || begin > end || end > std::ssize(source())) {
      throw Error(ErrorKind::invalid, "the tensor's segment lies outside the file");
    }
    return {source().subspan(begin, end - begin), source_};
  }
  const auto copy = std::make_shared<const Bytes>(inline_data(tensor, element));
  return {*copy, copy};
}

TensorReader::Data TensorReader::external_data(const onnx::TensorProto& tensor, size_t expected) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = 0;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count(entry);
    if (entry.key() == "length") length = byte_count(entry);
  }
  if (length == 0) length = expected;
  const auto& file = data_file(location);
  const size_t size = file->bytes().size();
  if (offset > size || length > size - offset) {
    throw Error(ErrorKind::invalid,
                "the external data file {:?} is too short, at {} bytes. Copy or download it again",
                location, size);
  }
  return {file->bytes().subspan(offset, length), file};
}

const std::shared_ptr<const MappedFile>& TensorReader::data_file(const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    throw Error(ErrorKind::invalid, "its external data names no file");
  }
  // The path is judged as written, since caches fill a model's folder with links that lead out.
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.has_root_path() || *relative.begin() == "..") {
    throw Error(ErrorKind::invalid, "the external data path {:?} leaves the model's folder",
                location);
  }
  auto known = data_files_.find(relative);
  if (known == data_files_.end()) {
    const fs::path path = path_.parent_path() / relative;
    const std::string title = "the external data file " + path.string();
    const auto file = map_regular_file(path, title);
    if (const auto verdict = stand_in(file->bytes())) {
      throw Error(ErrorKind::invalid, "{} is {}", title, *verdict);
    }
    known = data_files_.emplace(relative, file).first;
  }
  return known->second;
}

std::vector<fs::path> TensorReader::files() const {
  std::vector<fs::path> paths = {path_};
  for (const auto& [relative, file] : data_files_) paths.push_back(path_.parent_path() / relative);
  return paths;
}

uint64_t TensorReader::file_bytes() const {
  uint64_t total = source().size();
  for (const auto& [relative, file] : data_files_) total += file->bytes().size();
  return total;
}

}  // namespace pith
