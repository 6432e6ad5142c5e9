#include "tools/check/typed_json.h"

#define JSON_DIAGNOSTIC_POSITIONS 1

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "converter/system/text_file.h"
#include "optimizer/errors/error.h"
#include "optimizer/errors/suggestions.h"

namespace pith::check {
namespace {

using Json = nlohmann::ordered_json;

constexpr int deepest_nesting = 16;

struct Document {
  [[noreturn]] void refuse(size_t position, std::string_view cause) const {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, position), '\n');
    throw Error(ErrorKind::invalid, "{}:{}: {}", path, line, cause);
  }

  /// Of a quote, which is the position of its partner.
  size_t end_of_string(size_t at) const {
    for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
    return at;
  }

  /// Turns comments and trailing commas into spaces, so that all else stays where it is, and
  /// refuses what the parser would let pass or name no line for.
  void tidy() {
    std::vector<std::set<std::string, std::less<>>> keys;
    size_t comma = std::string::npos;
    std::string last_string;
    for (size_t at = 0; at < text.size(); ++at) {
      if (text.compare(at, 2, "//") == 0) blank(at, text.find('\n', at));
      if (text.compare(at, 2, "/*") == 0) blank_block(at);
      const char letter = text[at];
      if (letter == ' ' || letter == '\t' || letter == '\n') continue;
      if (letter == '\'' || text.compare(at, 2, "\xe2\x80") == 0) {
        refuse(at, "JSON takes only straight double quotes");
      }
      if (letter == '}' || letter == ']') {
        if (comma != std::string::npos) text[comma] = ' ';
        if (!keys.empty()) keys.pop_back();
      }
      if (letter == '{' || letter == '[') keys.emplace_back();
      if (keys.size() > deepest_nesting) refuse(at, "it nests deeper than the limit of 16");
      if (letter == ':' && !keys.empty() && !keys.back().insert(last_string).second) {
        refuse(at, fmt::format("the key {}\" is given twice", last_string));
      }
      comma = letter == ',' ? at : std::string::npos;
      if (letter != '"') continue;
      const size_t start = std::exchange(at, end_of_string(at));
      last_string = text.substr(start, at - start);
    }
  }

  void blank(size_t start, size_t end) {
    for (size_t at = start; at < std::min(end, text.size()); ++at) {
      if (text[at] != '\n') text[at] = ' ';
    }
  }

  void blank_block(size_t start) {
    const size_t end = text.find("*/", start + 2);
    if (end == std::string::npos) refuse(start, "the comment is not closed");
    blank(start, end + 2);
  }

  std::string path;
  std::string text;
  Json root;
};

}  // namespace

struct TypedJson::Place {
  std::shared_ptr<const Document> document;
  const Json& value;
  /// For messages.
  std::string title;
};

TypedJson::TypedJson(Place place) : place_(std::make_shared<const Place>(std::move(place))) {}

TypedJson TypedJson::read(const std::filesystem::path& path) {
  const auto document = std::make_shared<Document>(Document{path.string(), read_text_file(path)});
  document->tidy();
  if (document->text.find_first_not_of(" \t\n") == std::string::npos) {
    document->refuse(0, "the file is empty");
  }
  try {
    document->root = Json::parse(document->text);
  } catch (const Json::parse_error& error) {
    const std::string_view message = error.what();
    document->refuse(error.byte - 1, message.substr(message.find(": ") + 2));
  } catch (const Json::out_of_range& error) {
    const std::string_view message = error.what();
    const size_t quote = message.find('\'') + 1;
    document->refuse(document->text.find(message.substr(quote, message.size() - quote - 1)),
                     "the number is too large");
  }
  return TypedJson({document, document->root, "the manifest"});
}

void TypedJson::refuse(std::string_view cause) const {
  place_->document->refuse(place_->value.start_pos(), cause);
}

void TypedJson::expect(bool holds, std::string_view kind) const {
  if (!holds) refuse(fmt::format("{} must be {}", place_->title, kind));
}

std::vector<std::pair<std::string, TypedJson>> TypedJson::members() const {
  expect(place_->value.is_object(), "an object");
  std::vector<std::pair<std::string, TypedJson>> all;
  for (const auto& [key, value] : place_->value.items()) {
    all.emplace_back(key, TypedJson({place_->document, value, fmt::format("\"{}\"", key)}));
  }
  return all;
}

void TypedJson::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : members()) {
    try {
      cli::choose("key", key, keys);
    } catch (const Error& error) {
      value.refuse(error.what());
    }
  }
}

std::optional<TypedJson> TypedJson::find(std::string_view key) const {
  for (const auto& [own, value] : members()) {
    if (own == key) return value;
  }
  return std::nullopt;
}

TypedJson TypedJson::at(std::string_view key) const {
  const std::optional<TypedJson> value = find(key);
  if (!value) refuse(fmt::format("{} needs the key \"{}\"", place_->title, key));
  return *value;
}

bool TypedJson::is_text() const { return place_->value.is_string(); }

std::vector<TypedJson> TypedJson::items() const {
  expect(place_->value.is_array(), "a list");
  std::vector<TypedJson> all;
  for (const Json& item : place_->value) {
    all.push_back(TypedJson({place_->document, item, "each of " + place_->title}));
  }
  return all;
}

std::string TypedJson::text() const {
  expect(is_text(), "a text in quotes");
  return place_->value.get<std::string>();
}

std::vector<std::string> TypedJson::texts() const {
  std::vector<std::string> all;
  for (const TypedJson& item : items()) all.push_back(item.text());
  return all;
}

double TypedJson::number(double least, double most) const {
  const Json& value = place_->value;
  expect(value.is_number() && value.get<double>() >= least && value.get<double>() <= most,
         fmt::format("a number from {:g} to {:g}, without quotes", least, most));
  return value.get<double>();
}

bool TypedJson::flag() const {
  expect(place_->value.is_boolean(), "true or false");
  return place_->value.get<bool>();
}

}  // namespace pith::check
