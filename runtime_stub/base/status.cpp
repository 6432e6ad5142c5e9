#include "runtime_stub/base/status.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

namespace pith {
namespace {

[[gnu::format(printf, 1, 0)]] std::string formatted(const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  const int length = std::vsnprintf(nullptr, 0, format, copy);
  va_end(copy);
  std::string text(static_cast<size_t>(std::max(length, 0)), '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, arguments);
  return text;
}

}  // namespace

Status Status::error(StatusCode code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status status;
  status.failure_ = new Failure{code, formatted(format, arguments)};
  va_end(arguments);
  return status;
}

Status Status::out_of_memory() { return error(StatusCode::out_of_memory, "out of memory"); }

Status Status::within(const char* format, ...) && {
  if (!ok()) {
    va_list arguments;
    va_start(arguments, format);
    *this = error(code(), "%s: %s", formatted(format, arguments).c_str(), message());
    va_end(arguments);
  }
  return std::move(*this);
}

void Status::discard(Failure* failure) { delete failure; }

}  // namespace pith
