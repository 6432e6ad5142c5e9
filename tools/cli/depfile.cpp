#include "tools/cli/depfile.h"

#include <string>

#include "converter/system/output_file.h"
#include "optimizer/errors/error.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

std::string make_word(const fs::path& path) {
  std::string word;
  for (const char letter : fs::absolute(path).string()) {
    if (letter == '\n' || letter == '\r' || letter == '\t' || letter == '\\') {
      throw Error(ErrorKind::usage,
                  "a depfile cannot name {:?}, for its line break, tab or backslash",
                  path.string());
    }
    if (letter == ' ' || letter == '#') word += '\\';
    if (letter == '$') word += '$';
    word += letter;
  }
  return word;
}

}  // namespace

void write_depfile(const fs::path& path, const fs::path& output,
                   std::span<const fs::path> sources) {
  const auto name = [&](const fs::path& file) {
    if (std::error_code missing; fs::equivalent(file, path, missing)) {
      throw Error(ErrorKind::usage, "the depfile would overwrite '{}'", file.string());
    }
    return make_word(file);
  };
  std::string rule = name(output) + ":";
  for (const fs::path& source : sources) rule += " \\\n  " + name(source);
  rule += '\n';

  OutputFile file(path);
  file.write(std::as_bytes(std::span(rule)));
  file.commit();
}

}  // namespace pith::cli
