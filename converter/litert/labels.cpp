#include "converter/litert/labels.h"

#include <optional>
#include <ranges>

namespace pith::litert {
namespace {

/// A port's name follows each of these prefixes.
constexpr std::string_view input_key = "pith.labels.input.";
constexpr std::string_view output_key = "pith.labels.output.";

/// Returns the kind's name and then the labels, with a zero before each.
std::string encoded(const Labels& labels) {
  std::string value(name_of(labels.kind));
  for (const std::string& text : labels.texts) value.append(1, '\0').append(text);
  return value;
}

std::optional<Labels> decoded(std::string_view value) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(value, '\0'))
    parts.emplace_back(part.begin(), part.end());
  using enum Labels::Kind;
  for (const Labels::Kind kind : {strings, string_keys, integer_keys}) {
    if (parts.empty() || parts[0] != name_of(kind)) continue;
    return Labels{kind, {parts.begin() + 1, parts.end()}};
  }
  return std::nullopt;
}

}  // namespace

void store_labels(const PortLabels& labels, TfliteModel& model) {
  for (const auto& [name, each] : labels.inputs) {
    model.metadata.emplace_back(std::string(input_key) + name, encoded(each));
  }
  for (const auto& [name, each] : labels.outputs) {
    model.metadata.emplace_back(std::string(output_key) + name, encoded(each));
  }
}

PortLabels take_labels(TfliteModel& model) {
  PortLabels labels;
  const auto take = [&](std::string_view prefix, std::map<std::string, Labels>& ports) {
    std::erase_if(model.metadata, [&](const auto& entry) {
      const auto& [key, value] = entry;
      const std::optional<Labels> found = key.starts_with(prefix) ? decoded(value) : std::nullopt;
      if (found) ports.emplace(key.substr(prefix.size()), *found);
      return found.has_value();
    });
  };
  take(input_key, labels.inputs);
  take(output_key, labels.outputs);
  return labels;
}

}  // namespace pith::litert
