#include "tools/page/page.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace pith::cli {
namespace {

/// Without a "<", nothing in a script element can end it or open a comment. In JSON one can stand
/// only inside a string, where it has another spelling.
std::string script_text(const Json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    letter == '<' ? text += "\\u003c" : text += letter;
  }
  return text;
}

}  // namespace

std::string page_text(const PageSubject& subject) {
  const std::string data = script_text(page_data(subject));
  return fmt::format(fmt::runtime(&page_html[0]), fmt::arg("styles", &page_css[0]),
                     fmt::arg("scripts", &page_js[0]), fmt::arg("data", data));
}

}  // namespace pith::cli
