#include "runtime_stub/base/printable.h"

#include <bit>
#include <cstdint>

namespace pith {
namespace {

/// Returns the first character's length, or 0 if it is a C0 or C1 control, or is not UTF-8.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  // Below these lie the C1 controls, and the characters that have a shorter form.
  const uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

std::string printable(std::string_view text, Lines lines) {
  constexpr const char* digits = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const auto byte = static_cast<uint8_t>(text[0]);
    const size_t length = byte == '\n' && lines == Lines::several ? 1 : printable_length(text);
    const char escape[] = {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
    shown.append(length > 0 ? text.data() : escape, length > 0 ? length : sizeof escape);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown;
}

}  // namespace pith
