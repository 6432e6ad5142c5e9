#include "converter/weights/width.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "optimizer/error.h"

namespace pith {
namespace {

struct Named {
  std::string_view name;
  Width width;
};

constexpr std::array<Named, 4> named{
    {{"f32", widths::f32}, {"f16", widths::f16}, {"int8", widths::int8}, {"int4", widths::int4}}};

int64_t parse_block(std::string_view text) {
  if (text == "channel") return 0;
  constexpr int64_t largest = 1 << 16;
  int64_t block = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, block);
  if (error != std::errc() || stop != end || block < 8 || block > largest || block % 8 != 0) {
    throw Error(ErrorKind::usage,
                "'{}' is no block of weights; give a multiple of 8 up to {}, or 'channel'", text,
                largest);
  }
  return block;
}

}  // namespace

Width Width::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const bool has_block = slash != std::string_view::npos;
  const auto* found = std::ranges::find(named, text.substr(0, slash), &Named::name);
  if (found == named.end() || (has_block && !found->width.is_integer())) {
    throw Error(ErrorKind::usage,
                "'{}' is no width; there are f32, f16, int8 and int4, or with a block as int4/64",
                text);
  }
  return has_block ? Width{found->width.bits, parse_block(text.substr(slash + 1))} : found->width;
}

std::string to_string(Width width) {
  const Named& plain =
      *std::ranges::find(named, width.bits, [](const Named& each) { return each.width.bits; });
  if (width == plain.width) return std::string(plain.name);
  return fmt::format("{}/{}", plain.name,
                     width.block == 0 ? "channel" : std::to_string(width.block));
}

}  // namespace pith
