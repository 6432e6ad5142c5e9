#include "converter/ports/labels.h"

#include <algorithm>
#include <unordered_map>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

const Labels* find_in(const std::map<std::string, Labels>& ports, const std::string& name) {
  const auto found = ports.find(name);
  return found != ports.end() ? &found->second : nullptr;
}

}  // namespace

Constant Labels::indices_of(std::span<const std::string> strings, const Shape& shape) const {
  if (!is_within_limits(ElementType::i64, shape) || element_count(shape) != std::ssize(strings)) {
    throw Error(ErrorKind::invalid, "{} strings cannot have the shape {}", strings.size(),
                to_string(shape));
  }
  std::unordered_map<std::string_view, int64_t> known;
  for (int64_t index = 0; index < std::ssize(texts); ++index) known.emplace(texts[index], index);
  std::vector<int64_t> indices;
  for (const std::string& text : strings) {
    const auto found = known.find(text);
    indices.push_back(found != known.end() ? found->second : unknown);
  }
  return Constant::of(shape, indices);
}

std::vector<std::string> Labels::strings_at(const Constant& indices) const {
  std::string stranger = "?";
  while (std::ranges::count(texts, stranger) > 0) stranger += '?';
  std::vector<std::string> strings;
  for (const int64_t index : indices.integers()) {
    strings.push_back(index >= 0 && index < std::ssize(texts) ? texts[index] : stranger);
  }
  return strings;
}

Constant Labels::matrix_of(std::span<const Map> maps) const {
  std::vector<float> values;
  for (const Map& map : maps) {
    for (const std::string& key : texts) {
      const auto entry = map.find(key);
      if (entry == map.end()) throw Error(ErrorKind::invalid, "a map lacks the key '{}'", key);
      values.push_back(entry->second);
    }
  }
  return Constant::of({std::ssize(maps), std::ssize(texts)}, values);
}

std::string_view name_of(Labels::Kind kind) {
  constexpr std::string_view names[] = {"strings", "string_keys", "integer_keys"};
  return names[static_cast<size_t>(kind)];
}

const Labels* PortLabels::of_input(const std::string& name) const { return find_in(inputs, name); }

const Labels* PortLabels::of_output(const std::string& name) const {
  return find_in(outputs, name);
}

}  // namespace pith
