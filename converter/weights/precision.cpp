#include "converter/weights/precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "converter/weights/ranges.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"

namespace pith {
namespace {

struct Named {
  std::string_view name;
  Precision precision;
};

constexpr Named named[] = {{"f32", precisions::f32},   {"f16", precisions::f16},
                           {"int8", precisions::int8}, {"sym8", precisions::sym8},
                           {"int6", precisions::int6}, {"int5", precisions::int5},
                           {"int4", precisions::int4}, {"lut4", precisions::lut4}};

int64_t parse_block(std::string_view text, int64_t grain) {
  if (text == "channel") return 0;
  constexpr int64_t largest = 1 << 16;
  int64_t block = 0;
  if (!read_number(text, block) || block < grain || block > largest || block % grain != 0) {
    throw Error(ErrorKind::usage,
                "'{}' is no block of weights; give a multiple of {} up to {}, or 'channel'", text,
                grain, largest);
  }
  return block;
}

}  // namespace

Precision Precision::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const bool has_block = slash != std::string_view::npos;
  const auto* found = std::ranges::find(named, text.substr(0, slash), &Named::name);
  if (found == std::end(named) || (has_block && !found->precision.is_integer())) {
    throw Error(ErrorKind::usage, "'{}' is no precision; give {}, or a block too, as in int4/64",
                text, precision_names());
  }
  Precision precision = found->precision;
  if (has_block) precision.block = parse_block(text.substr(slash + 1), block_grain(precision));
  return precision;
}

std::string precision_names() {
  return fmt::to_string(fmt::join(named | std::views::transform(&Named::name), "|"));
}

std::string to_string(Precision precision) {
  const Named& plain = *std::ranges::find_if(named, [&](const Named& each) {
    return each.precision.bits == precision.bits && each.precision.coding == precision.coding;
  });
  if (precision == plain.precision) return std::string(plain.name);
  return fmt::format("{}/{}", plain.name,
                     precision.block == 0 ? "channel" : std::to_string(precision.block));
}

}  // namespace pith
