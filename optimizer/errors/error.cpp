#include "optimizer/errors/error.h"

#include <fmt/format.h>

#include "runtime_stub/base/printable.h"

namespace pith {
namespace {

/// A name in a message cannot break its line. A message that is given whole may have several.
std::string shown(fmt::string_view message, fmt::format_args arguments) {
  return printable(fmt::vformat(message, arguments), message == "{}" ? Lines::several : Lines::one);
}

}  // namespace

Error::Error(ErrorKind kind, fmt::string_view message, fmt::format_args arguments, Erased)
    : std::runtime_error(shown(message, arguments)), kind_(kind) {}

}  // namespace pith
