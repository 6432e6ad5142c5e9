#include "tools/check/typed_json.h"

#include <fmt/format.h>
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <algorithm>
#include <set>

#include "converter/system/contents.h"
#include "optimizer/errors/suggestions.h"

namespace pith::check {
namespace {

/// Parsing in place leaves each string where it stands in the file. Iteration takes any depth.
constexpr unsigned parse_flags =
    rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag |
    rapidjson::kParseInsituFlag | rapidjson::kParseIterativeFlag |
    rapidjson::kParseValidateEncodingFlag | rapidjson::kParseFullPrecisionFlag;

struct Document {
  [[noreturn]] void refuse(size_t position, std::string_view cause) const {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, position), '\n');
    throw Error(ErrorKind::invalid, "{}:{}: {}", path, line, cause);
  }

  /// Only strings know their positions, so other values go by their first key or by `otherwise`.
  size_t position_of(const rapidjson::Value& value, size_t otherwise) const {
    if (value.IsObject() && !value.ObjectEmpty()) return position_of(value.MemberBegin()->name, 0);
    return value.IsString() ? value.GetString() - parsed.data() : otherwise;
  }

  std::string path;
  std::string text;
  std::string parsed = text;
  rapidjson::Document root;
};

}  // namespace

struct TypedJson::Place {
  std::shared_ptr<const Document> document;
  const rapidjson::Value& value;
  size_t position;
  /// What messages call the value.
  std::string title;
};

TypedJson::TypedJson(Place place) : place_(std::make_shared<const Place>(std::move(place))) {}

TypedJson TypedJson::read(const std::filesystem::path& path) {
  const auto document = std::make_shared<Document>(path.string(), read_text_file(path));
  const rapidjson::ParseResult result =
      document->root.ParseInsitu<parse_flags>(document->parsed.data());
  if (result) return TypedJson({document, document->root, 0, "the manifest"});
  if (result.Code() == rapidjson::kParseErrorDocumentEmpty)
    document->refuse(0, "the file is empty");
  const std::string rest = document->text.substr(result.Offset(), 20);
  const bool is_other_quote = rest.starts_with('\'') || rest.starts_with("\xe2\x80");
  document->refuse(result.Offset(),
                   fmt::format("syntax error at {:?}. {}", rest.substr(0, rest.find('\n')),
                               is_other_quote ? "JSON takes only straight double quotes."
                                              : GetParseError_En(result.Code())));
}

void TypedJson::refuse(std::string_view cause) const {
  place_->document->refuse(place_->position, cause);
}

void TypedJson::expect(bool holds, std::string_view kind) const {
  if (!holds) refuse(fmt::format("{} must be {}", place_->title, kind));
}

std::vector<std::pair<std::string, TypedJson>> TypedJson::members() const {
  expect(place_->value.IsObject(), "an object");
  std::vector<std::pair<std::string, TypedJson>> all;
  std::set<std::string> keys;
  for (const auto& [name, value] : place_->value.GetObject()) {
    const std::string key(name.GetString(), name.GetStringLength());
    const size_t position = place_->document->position_of(name, 0);
    all.emplace_back(key, TypedJson({place_->document, value, position, fmt::format("{:?}", key)}));
    if (!keys.insert(key).second) all.back().second.refuse(fmt::format("{:?} is given twice", key));
  }
  return all;
}

void TypedJson::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : members()) value.blame([&] { choose("key", key, keys); });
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

bool TypedJson::is_text() const { return place_->value.IsString(); }

std::vector<TypedJson> TypedJson::items() const {
  expect(place_->value.IsArray(), "a list");
  std::vector<TypedJson> all;
  for (const rapidjson::Value& item : place_->value.GetArray()) {
    const size_t position = place_->document->position_of(item, place_->position);
    all.push_back(TypedJson({place_->document, item, position, "each of " + place_->title}));
  }
  return all;
}

std::string TypedJson::text() const {
  expect(is_text(), "a text in quotes");
  return {place_->value.GetString(), place_->value.GetStringLength()};
}

std::vector<std::string> TypedJson::texts() const {
  std::vector<std::string> all;
  for (const TypedJson& item : items()) all.push_back(item.text());
  return all;
}

double TypedJson::number(double least, double most) const {
  const rapidjson::Value& value = place_->value;
  expect(value.IsNumber() && value.GetDouble() >= least && value.GetDouble() <= most,
         fmt::format("a number from {:g} to {:g}, without quotes", least, most));
  return value.GetDouble();
}

bool TypedJson::flag() const {
  expect(place_->value.IsBool(), "true or false");
  return place_->value.GetBool();
}

}  // namespace pith::check
