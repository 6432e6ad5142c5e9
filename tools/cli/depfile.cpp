#include "tools/cli/depfile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "optimizer/errors/error.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

using Escapes = std::map<char, std::string_view>;

/// Every reader knows these.
const Escapes common_escapes = {{' ', "\\ "}, {'#', "\\#"}, {'$', "$$"}};
/// Make needs these too in a target. It looks for a semicolon twice, and cannot escape `=` at all.
const Escapes make_escapes = {
    {':', "\\:"}, {'%', "\\%"}, {'*', "\\*"}, {';', R"(\\\;)"}, {'=', "$(or =)"}};

std::string escaped(const fs::path& path, const Escapes& further = {}) {
  std::string word;
  for (const char letter : path.generic_string()) {
    const Escapes& escapes = further.contains(letter) ? further : common_escapes;
    word += escapes.contains(letter) ? escapes.at(letter) : std::string_view(&letter, 1);
  }
  return word;
}

/// Tells whether every reader takes the path, once escaped, for that file.
bool is_portable(const fs::path& path) {
  const auto is_safe = [](unsigned char letter) {
    constexpr std::string_view marks = " !#$()+,-./@_{}~";
    return letter >= 0x80 || std::isalnum(letter) != 0 || marks.find(letter) != marks.npos;
  };
  // To Make, `~a` is a home folder and `a(b)` a member of an archive.
  const std::string text = path.relative_path().generic_string();
  return std::ranges::all_of(text, is_safe) && !text.starts_with('~') && !text.ends_with(')') &&
         !text.ends_with(' ');
}

/// A target is matched by its spelling, so no link can stand for it.
std::vector<std::string> targets_for(const fs::path& output) {
  if (output.generic_string().find_first_of("\n\r\t\\") != std::string::npos) {
    throw Error(ErrorKind::usage,
                "a depfile cannot name the output {:?}, for its line break, tab or backslash",
                output.string());
  }
  const std::string for_make = escaped(output, make_escapes);
  if (output.string().find_first_of("%*;=") == std::string::npos) return {for_make};
  // CMake does not know those escapes, nor comments, so it gets a rule that Make skips.
  return {for_make, "# " + escaped(output)};
}

/// Returns when a file was last written, or an entry of its folder was.
fs::file_time_type last_change_at(const fs::path& file) {
  return std::max(fs::last_write_time(file),
                  fs::last_write_time(fs::canonical(file).parent_path()));
}

}  // namespace

Depfile::Depfile(const fs::path& path, const fs::path& output)
    : path_(path), output_(output), targets_(targets_for(output)), file_(path) {}

void Depfile::commit(std::span<const fs::path> sources) {
  const auto check_spared = [&](const fs::path& file) {
    if (std::error_code missing; !fs::equivalent(file, path_, missing)) return;
    throw Error(ErrorKind::usage, "the depfile would overwrite '{}'", file.string());
  };
  check_spared(output_);
  std::ranges::for_each(sources, check_spared);

  std::set<std::string> words;
  for (const fs::path& source : sources) words.insert(word_for(source));
  std::string text;
  for (const std::string& target : targets_) {
    text += target + ":";
    for (const std::string& word : words) text += " \\\n  " + word;
    text += "\n\n";
  }
  // With a rule of its own, a source that has gone makes Make convert again, rather than stop.
  for (const std::string& word : words) text += word + ":\n";
  file_.write(text);
  file_.commit();

  // Either file may lie in a folder of samples, which has changed by its arrival.
  fs::last_write_time(output_, std::max(last_change_at(output_), last_change_at(path_)));
}

std::string Depfile::word_for(const fs::path& source) const {
  // A relative path stays right when the project is moved or copied. But only a relative output
  // shows that the reader works in this folder.
  fs::path path = output_.is_absolute() ? fs::absolute(source) : source;
  if (!is_portable(path)) path = link_to(path);
  // The slash keeps a folder apart from a phony target of its name, such as `test`.
  return escaped(fs::is_directory(source) ? path / "" : path);
}

/// The link's name follows from where it leads, so conversions can share a folder of them.
fs::path Depfile::link_to(const fs::path& source) const {
  const fs::path beside = path_.parent_path() / ".pith-links";
  const fs::path folder = is_portable(beside) ? beside : beside.filename();
  fs::create_directory(folder);
  const fs::path destination = fs::relative(".", folder) / source;
  const fs::path link = folder / fmt::format("{:016x}", fs::hash_value(destination));
  std::error_code error;
  fs::create_symlink(destination, link, error);
  if (error && error != std::errc::file_exists) {
    throw Error(ErrorKind::system, "a depfile can name {:?} only by a link, and '{}' fails: {}",
                source.string(), link.string(), error.message());
  }
  return link;
}

}  // namespace pith::cli
