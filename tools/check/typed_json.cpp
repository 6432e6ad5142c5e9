#include "tools/check/typed_json.h"

#include <fmt/format.h>
#include <json/reader.h>

#include <algorithm>

#include "converter/system/contents.h"
#include "optimizer/errors/suggestions.h"

namespace pith::check {
namespace {

constexpr int deepest_nesting = 16;

struct Document {
  [[noreturn]] void refuse(size_t position, std::string_view cause) const {
    const auto line = 1 + std::ranges::count(std::string_view(text).substr(0, position), '\n');
    throw Error(ErrorKind::invalid, "{}:{}: {}", path, line, cause);
  }

  std::string path;
  std::string text;
  Json::Value root;
};

}  // namespace

struct TypedJson::Place {
  std::shared_ptr<const Document> document;
  const Json::Value& value;
  /// What messages call the value.
  std::string title;
};

TypedJson::TypedJson(Place place) : place_(std::make_shared<const Place>(std::move(place))) {}

TypedJson TypedJson::read(const std::filesystem::path& path) {
  const auto document = std::make_shared<Document>(Document{path.string(), read_text_file(path)});
  const std::string& text = document->text;
  if (text.find_first_not_of(" \t\n") == std::string::npos)
    document->refuse(0, "the file is empty");
  Json::CharReaderBuilder settings;
  settings["allowComments"] = settings["allowTrailingCommas"] = true;
  settings["rejectDupKeys"] = settings["failIfExtra"] = true;
  settings["stackLimit"] = deepest_nesting;
  const std::unique_ptr<Json::CharReader> reader(settings.newCharReader());
  try {
    reader->parse(text.data(), text.data() + text.size(), &document->root, nullptr);
  } catch (const Json::RuntimeError&) {
    throw Error(ErrorKind::invalid, "{}: it nests deeper than the limit of {}", document->path,
                deepest_nesting);
  }
  for (const Json::CharReader::StructuredError& error : reader->getStructuredErrors()) {
    const std::string_view rest = std::string_view(text).substr(error.offset_start);
    const bool is_other_quote = rest.starts_with('\'') || rest.starts_with("\xe2\x80");
    document->refuse(error.offset_start,
                     is_other_quote ? "JSON takes only straight double quotes" : error.message);
  }
  return TypedJson({document, document->root, "the manifest"});
}

void TypedJson::refuse(std::string_view cause) const {
  place_->document->refuse(place_->value.getOffsetStart(), cause);
}

void TypedJson::expect(bool holds, std::string_view kind) const {
  if (!holds) refuse(fmt::format("{} must be {}", place_->title, kind));
}

std::vector<std::pair<std::string, TypedJson>> TypedJson::members() const {
  expect(place_->value.isObject(), "an object");
  std::vector<std::pair<std::string, TypedJson>> all;
  for (const std::string& key : place_->value.getMemberNames()) {
    const Place place = {place_->document, place_->value[key], fmt::format("\"{}\"", key)};
    all.emplace_back(key, TypedJson(place));
  }
  std::ranges::sort(all, {},
                    [](const auto& each) { return each.second.place_->value.getOffsetStart(); });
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

bool TypedJson::is_text() const { return place_->value.isString(); }

std::vector<TypedJson> TypedJson::items() const {
  expect(place_->value.isArray(), "a list");
  std::vector<TypedJson> all;
  for (const Json::Value& item : place_->value) {
    all.push_back(TypedJson({place_->document, item, "each of " + place_->title}));
  }
  return all;
}

std::string TypedJson::text() const {
  expect(is_text(), "a text in quotes");
  return place_->value.asString();
}

std::vector<std::string> TypedJson::texts() const {
  std::vector<std::string> all;
  for (const TypedJson& item : items()) all.push_back(item.text());
  return all;
}

double TypedJson::number(double least, double most) const {
  const Json::Value& value = place_->value;
  expect(value.isNumeric() && value.asDouble() >= least && value.asDouble() <= most,
         fmt::format("a number from {:g} to {:g}, without quotes", least, most));
  return value.asDouble();
}

bool TypedJson::flag() const {
  expect(place_->value.isBool(), "true or false");
  return place_->value.asBool();
}

}  // namespace pith::check
