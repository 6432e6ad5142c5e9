#include "converter/weights/quantization_config.h"

#include <fmt/format.h>

#include <sstream>

#include "converter/system/text_file.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

void read_line(const std::string& line, std::map<std::string, Precision>& precisions) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::string name;
  std::string precision;
  if (!(words >> name)) return;
  if (std::string more; !(words >> precision) || words >> more) {
    throw Error(ErrorKind::invalid, "a line has a name and a precision, as in `fc.weight int8`");
  }
  if (!precisions.emplace(name, Precision::parse(precision)).second) {
    throw Error(ErrorKind::invalid, "'{}' has had a precision already", name);
  }
}

}  // namespace

std::map<std::string, Precision> read_quantization_config(const std::filesystem::path& path) {
  std::map<std::string, Precision> precisions;
  std::istringstream lines(read_text_file(path));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    try {
      read_line(line, precisions);
    } catch (const Error& error) {
      throw Error(ErrorKind::invalid, "{}:{}: {}", path.string(), number, error.what());
    }
  }
  if (precisions.empty()) throw Error(ErrorKind::invalid, "{} names no tensor", path.string());
  return precisions;
}

std::string quantization_config_text(const std::map<std::string, Precision>& precisions) {
  std::string text = "# Each weight tensor's precision, for `pith convert --plan`.\n";
  for (const auto& [name, precision] : precisions)
    text += fmt::format("{} {}\n", name, to_string(precision));
  return text;
}

}  // namespace pith
