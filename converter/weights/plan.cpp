#include "converter/weights/plan.h"

#include <fmt/format.h>

#include <sstream>

#include "converter/text_file.h"
#include "optimizer/error.h"

namespace pith {
namespace {

void read_line(const std::string& line, std::map<std::string, Width>& widths) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::string name;
  std::string width;
  if (!(words >> name)) return;
  if (std::string more; !(words >> width) || words >> more) {
    throw Error(ErrorKind::invalid, "a line has a name and a width, as in `fc.weight int8`");
  }
  if (!widths.emplace(name, Width::parse(width)).second) {
    throw Error(ErrorKind::invalid, "'{}' has had a width already", name);
  }
}

}  // namespace

std::map<std::string, Width> read_plan(const std::filesystem::path& path) {
  std::map<std::string, Width> widths;
  std::istringstream lines(read_text_file(path));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    try {
      read_line(line, widths);
    } catch (const Error& error) {
      throw Error(ErrorKind::invalid, "{}:{}: {}", path.string(), number, error.what());
    }
  }
  if (widths.empty()) throw Error(ErrorKind::invalid, "{} names no tensor", path.string());
  return widths;
}

std::string plan_text(const std::map<std::string, Width>& widths) {
  std::string text = "# Each weight tensor's width, for `pith convert --plan`.\n";
  for (const auto& [name, width] : widths) text += fmt::format("{} {}\n", name, to_string(width));
  return text;
}

}  // namespace pith
