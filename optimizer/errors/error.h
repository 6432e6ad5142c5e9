// The exception that the converter's side of Pith reports failure with.
#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace pith {

/// The numbers are the command's exit statuses. `failed` is the verdict of a comparison or budget.
enum class ErrorKind : uint8_t { failed = 1, usage = 2, invalid = 3, unsupported = 4, system = 5 };

/// Something the user can act on. A fault in Pith itself is a `std::logic_error`.
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  Error(ErrorKind kind, fmt::format_string<Arguments...> message, Arguments&&... arguments)
      : Error(kind, message.get(), fmt::make_format_args(arguments...), {}) {}

  ErrorKind kind() const { return kind_; }

 private:
  struct Erased {};
  Error(ErrorKind kind, fmt::string_view message, fmt::format_args arguments, Erased);

  ErrorKind kind_;
};

/// An operator's operands are such that it would surely fail if it ran.
class TypeError : public Error {
 public:
  template <class... Arguments>
  explicit TypeError(fmt::format_string<Arguments...> message, Arguments&&... arguments)
      : Error(ErrorKind::invalid, message, std::forward<Arguments>(arguments)...) {}
};

}  // namespace pith
