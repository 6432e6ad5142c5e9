#include "tools/tensors/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "converter/system/output_file.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

struct TypeCode {
  ElementType element;
  std::string_view code;
};

constexpr TypeCode type_codes[] = {
    {ElementType::boolean, "b1"}, {ElementType::i8, "i1"},  {ElementType::i16, "i2"},
    {ElementType::i32, "i4"},     {ElementType::i64, "i8"}, {ElementType::u8, "u1"},
    {ElementType::u16, "u2"},     {ElementType::u32, "u4"}, {ElementType::u64, "u8"},
    {ElementType::f16, "f2"},     {ElementType::f32, "f4"}, {ElementType::f64, "f8"},
};

const TypeCode* code_of(ElementType element) {
  const auto* found = std::ranges::find(type_codes, element, &TypeCode::element);
  return found == std::end(type_codes) ? nullptr : found;
}

struct Header {
  /// A text such as "<f4".
  std::string_view description;
  /// Strings have the type of one character here.
  ElementType element = ElementType::none;
  /// The characters of each string, where it holds strings.
  std::optional<uint32_t> string_length;
  bool big_endian = false;
  bool fortran_order = false;
  std::optional<Shape> shape;
};

/// Reads, for example, {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        parse_type();
      } else if (key == "fortran_order") {
        header_.fortran_order = accept("True");
        if (!header_.fortran_order) expect("False");
      } else if (key == "shape") {
        parse_shape();
      } else {
        damaged();
      }
      accept(",");
    }
    if (header_.element == ElementType::none || !header_.shape) damaged();
    return header_;
  }

 private:
  [[noreturn]] static void damaged() {
    throw Error(ErrorKind::invalid, "its .npy header is damaged");
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  std::string_view quoted() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  void parse_type() {
    if (accept("[")) throw Error(ErrorKind::invalid, "it holds records, not numbers");
    const std::string_view description = header_.description = quoted();
    const std::string_view code =
        description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
    header_.big_endian = description.starts_with('>');
    if (code.starts_with('U') || code.starts_with('S')) return parse_string_type(code);
    if (code.starts_with('O')) {
      throw Error(ErrorKind::invalid,
                  "it holds Python's objects, as '{}'; save strings with .astype(str)",
                  description);
    }
    const auto* found = std::ranges::find(type_codes, code, &TypeCode::code);
    if (found == std::end(type_codes)) {
      throw Error(ErrorKind::invalid,
                  "it holds NumPy's type '{}', not booleans, integers or floats of up to 64 bits; "
                  "give types that NumPy lacks as input_K.pb",
                  description);
    }
    header_.element = found->element;
  }

  /// Reads a code such as "U7" for code points, or "S7" for bytes.
  void parse_string_type(std::string_view code) {
    header_.element = code[0] == 'U' ? ElementType::u32 : ElementType::u8;
    uint32_t& length = header_.string_length.emplace();
    const char* const end = code.data() + code.size();
    if (std::from_chars(code.data() + 1, end, length).ptr != end || length == 0) damaged();
  }

  void parse_shape() {
    Shape& shape = header_.shape.emplace();
    expect("(");
    while (!accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) damaged();
      if (shape.size() == limits::rank) {
        throw Error(ErrorKind::invalid, "it has more than {} axes", limits::rank);
      }
      shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marked long integers so.
      accept(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

std::string_view take(std::string_view& rest, size_t count) {
  if (rest.size() < count) {
    throw Error(ErrorKind::invalid, "it is truncated: {} more bytes should follow",
                count - rest.size());
  }
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& rest) {
  if (!rest.starts_with(magic)) throw Error(ErrorKind::invalid, "it is not a .npy file");
  const int version = take(rest, magic.size() + 2)[magic.size()];
  if (version < 1 || version > 3) {
    throw Error(ErrorKind::invalid, "it has the unknown .npy version {}", version);
  }
  const std::string_view length_bytes = take(rest, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderParser(take(rest, length)).parse();
}

/// Returns the elements as the runtime wants them: little-endian, and booleans 0 or 1.
Constant native_elements(const Header& header, const Shape& shape, std::string_view data,
                         const std::shared_ptr<const void>& owner) {
  const bool boolean = header.element == ElementType::boolean;
  if (!header.big_endian && !boolean) {
    return Constant::view(header.element, shape, data.data(), owner);
  }
  const auto copy = std::make_shared<std::vector<char>>(data.begin(), data.end());
  const size_t width = size_of(header.element);
  for (auto element = copy->begin(); element != copy->end(); element += width) {
    std::reverse(element, element + width);
    if (boolean) *element = static_cast<char>(*element != 0);
  }
  return Constant::view(header.element, shape, copy->data(), copy);
}

void append_utf8(std::string& text, int64_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr int leads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(leads[tail] | code >> 6 * tail);
  for (int i = tail; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

/// NumPy pads each string with zeros.
std::vector<std::string> take_strings(std::string_view& rest, const Header& header) {
  const int64_t length = *header.string_length;
  std::vector<std::string> strings;
  while (std::ssize(strings) < element_count(*header.shape)) {
    const std::string_view data = take(rest, length * size_of(header.element));
    std::string& text = strings.emplace_back(header.element == ElementType::u8 ? data : "");
    if (header.element == ElementType::u32) {
      const Constant codes = native_elements(header, {length}, data, nullptr);
      for (const int64_t code : codes.integers()) append_utf8(text, code);
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return strings;
}

/// Returns the elements in the order in which they are stored.
Constant take_elements(std::string_view& rest, const Header& header, const Shape& shape,
                       const std::shared_ptr<const void>& owner, const Labels* labels) {
  if (!header.string_length) {
    const std::string_view data = take(rest, element_count(shape) * size_of(header.element));
    return native_elements(header, shape, data, owner);
  }
  if (labels == nullptr) {
    throw Error(ErrorKind::invalid, "it holds strings, as '{}', and not numbers",
                header.description);
  }
  return labels->indices_of(take_strings(rest, header), shape);
}

/// Returns what precedes the dense, row-major elements.
std::string npy_header(ElementType element, std::span<const int64_t> shape) {
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(element) == 1 ? '|' : '<', code_of(element)->code, fmt::join(shape, ", "),
                  shape.size() == 1 ? "," : "");
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  constexpr size_t preamble = magic.size() + 4;
  dictionary.append(63 - (preamble + dictionary.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size() & 0xff),
                                          static_cast<char>(dictionary.size() >> 8)};
  return std::string(magic) + version_and_length + dictionary;
}

}  // namespace

Constant parse_npy(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
                   const Labels* labels) {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const Header header = take_header(rest);
  Shape shape = *header.shape;
  if (!is_within_limits(header.element, shape)) {
    throw Error(ErrorKind::invalid, "its shape {} is negative or too large", to_string(shape));
  }
  if (!header.fortran_order) return take_elements(rest, header, shape, owner, labels);

  // Column-major elements are the row-major ones of the tensor with its axes reversed.
  std::ranges::reverse(shape);
  std::vector<int64_t> reversal(shape.size());
  std::iota(reversal.rbegin(), reversal.rend(), 0);
  return take_elements(rest, header, shape, owner, labels).transposed(reversal);
}

bool numpy_has(ElementType element) { return code_of(element) != nullptr; }

void write_npy(const std::filesystem::path& path, const Constant& tensor) {
  OutputFile file(path);
  file.write(npy_header(tensor.element(), tensor.shape()));
  file.write(std::span(static_cast<const std::byte*>(tensor.data()), tensor.bytes()));
  file.commit();
}

}  // namespace pith
