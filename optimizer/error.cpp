#include "optimizer/error.h"

#include <fmt/format.h>

namespace pith {

Error::Error(ErrorKind kind, fmt::string_view message, fmt::format_args arguments, Erased)
    : std::runtime_error(fmt::vformat(message, arguments)), kind_(kind) {}

}  // namespace pith
