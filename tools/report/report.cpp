#include "tools/report/report.h"

#include <cstdio>
#include <nlohmann/json.hpp>

#include "runtime_stub/base/printable.h"

namespace pith {
namespace {

/// A model's names may hold any bytes. Those that are not UTF-8 become U+FFFD, and all beyond
/// ASCII is escaped, since the C1 controls are among it.
void print(const Json& json) {
  std::puts(json.dump(2, ' ', true, Json::error_handler_t::replace).c_str());
}

}  // namespace

void print_json(const Report& report) {
  Json json;
  report.store_as_json(json);
  print(json);
}

void print_json_error(ErrorKind kind, std::string_view message) {
  print({{"error", {{"kind", name_of(kind)}, {"message", message}}}});
}

const char* name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::failed: return "failed";
    case ErrorKind::usage: return "usage";
    case ErrorKind::invalid: return "invalid";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::system: break;
  }
  return "system";
}

void warn(std::string_view message) {
  fmt::println(stderr, "pith: warning: {}", printable(message));
}

}  // namespace pith
