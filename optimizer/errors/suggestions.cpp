#include "optimizer/errors/suggestions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

/// Returns how many characters must be inserted, dropped or replaced.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

void throw_unknown(std::string_view kind, std::string_view name,
                   const std::vector<std::string_view>& known) {
  const auto distance = [&](std::string_view other) { return edit_distance(name, other); };
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest != known.end() && distance(*closest) <= (name.size() + 1) / 3) {
    throw Error(ErrorKind::usage, "unknown {} '{}'; did you mean '{}'?", kind, name, *closest);
  }
  throw Error(ErrorKind::usage, "unknown {} '{}'; there are: {}", kind, name,
              fmt::join(known, ", "));
}

size_t choose(std::string_view kind, std::string_view name,
              const std::vector<std::string_view>& known) {
  const auto found = std::ranges::find(known, name);
  if (found == known.end()) throw_unknown(kind, name, known);
  return found - known.begin();
}

}  // namespace pith
