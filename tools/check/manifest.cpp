#include "tools/check/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "converter/pith/backend.h"
#include "converter/pith/loading.h"
#include "optimizer/errors/suggestions.h"
#include "tools/check/typed_json.h"

namespace pith::check {
namespace {

namespace fs = std::filesystem;

fs::path path_of(const TypedJson& value, const fs::path& folder) {
  std::string text = value.text();
  if (text.empty()) value.refuse("the path is empty");
  if (std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; })) {
    value.refuse("the path has a control character; write / or \\\\ between folders");
  }
  std::ranges::replace(text, '\\', '/');
  return (folder / text).lexically_normal();
}

ConvertOptions conversion_of(const TypedJson& flags, const fs::path& folder) {
  const std::vector<std::string> words =
      flags.is_text() ? flags.blame([&] { return shell_words(flags.text()); }) : flags.texts();
  return flags.blame([&] { return parse_options(words, folder); });
}

Ports ports_of(const TypedJson& object) {
  Ports ports;
  for (const auto& [name, type] : object.members()) ports.emplace_back(name, type.text());
  return ports;
}

uint64_t bytes_of(const TypedJson& megabytes) {
  return std::llround(megabytes.number(0, 1e9) * 1e6);
}

size_t threads_of(const TypedJson& count) {
  const double number = count.number(1, most_threads);
  if (number != std::floor(number)) count.refuse("the number of threads must be whole");
  return static_cast<size_t>(number);
}

void read_answers(const TypedJson& outputs, verify::Budgets& budgets) {
  for (const auto& [output, bounds] : outputs.members()) {
    if (bounds.members().empty()) bounds.refuse(fmt::format("\"{}\" has no measure", output));
    for (const auto& [key, bound] : bounds.members()) {
      const double number = bound.number(-1, 1e9);
      bound.blame([&] { budgets.named[output].set(key, number); });
    }
  }
}

std::vector<std::pair<std::string, int64_t>> counts_of(const TypedJson& object) {
  std::vector<std::pair<std::string, int64_t>> counts;
  for (const auto& [name, value] : object.members()) {
    counts.emplace_back(name, static_cast<int64_t>(value.number(1, 1e9)));
  }
  return counts;
}

void read_budgets(const TypedJson& object, Entry& entry) {
  object.allow_only({"max_error", "min_cosine", "answers", "max_file_mb", "max_working_mb",
                     "max_multiply_adds", "operators", "inputs", "outputs", "delegates",
                     "max_partitions", "integer_graph", "up_to_date"});
  Budgets& budgets = entry.budgets;
  for (const auto& [key, value] : object.members()) {
    if (key == "max_error") entry.verification.budgets.common.max_error = value.number(0, 1e9);
    if (key == "min_cosine") entry.verification.budgets.common.min_cosine = value.number(-1, 1);
    if (key == "answers") read_answers(value, entry.verification.budgets);
    if (key == "max_file_mb") budgets.max_file_bytes = bytes_of(value);
    if (key == "max_working_mb") budgets.max_working_bytes = bytes_of(value);
    if (key == "max_multiply_adds") budgets.max_multiply_adds = std::llround(value.number(0, 1e18));
    if (key == "operators") budgets.operators = value.texts();
    if (key == "inputs") budgets.inputs = ports_of(value);
    if (key == "outputs") budgets.outputs = ports_of(value);
    if (key == "delegates") budgets.delegates = value.texts();
    if (key == "max_partitions") budgets.max_partitions = counts_of(value);
    if (key == "integer_graph") budgets.integer_graph = value.flag();
    if (key == "up_to_date") budgets.up_to_date = value.flag();
  }

  const auto refuse_if = [&](bool wrong, std::string_view key, std::string_view cause) {
    if (const auto value = object.find(key); value && wrong) {
      value->refuse(fmt::format("\"{}\" {}", key, cause));
    }
  };
  const Backend& backend = backend_for(entry.output);
  refuse_if(budgets.up_to_date && entry.output.empty(), "up_to_date",
            "needs the model's \"output\"");
  for (const std::string_view key : {"delegates", "max_partitions"}) {
    refuse_if(backend.delegates.empty(), key,
              "needs an \"output\" in a format that has any, such as .tflite");
  }
  for (const std::string_view key : {"max_working_mb", "max_multiply_adds"}) {
    refuse_if(&backend != &pith_backend, key, "is only known of a .pith file");
  }
  for (const std::string_view key : {"max_error", "min_cosine", "answers"}) {
    refuse_if(!entry.verifies, key, "cannot go with \"verify\": false");
  }
  const auto check_delegate = [&](std::string_view key, const std::string& name) {
    object.at(key).blame([&] {
      return choose("delegate", name, {backend.delegates.begin(), backend.delegates.end()});
    });
  };
  for (const std::string& name : budgets.delegates) check_delegate("delegates", name);
  for (const auto& [name, most] : budgets.max_partitions) check_delegate("max_partitions", name);
}

Entry read_entry(const TypedJson& object, const fs::path& folder, size_t threads) {
  object.allow_only(
      {"name", "source", "output", "flags", "test_data", "verify", "threads", "budgets"});
  Entry entry = {.source = path_of(object.at("source"), folder), .threads = threads};
  if (const auto value = object.find("output")) {
    entry.output = path_of(*value, folder);
    value->blame([&] { check_output_name(entry.output); });
  }
  entry.name = (entry.output.empty() ? object.at("source") : object.at("output")).text();
  if (const auto value = object.find("name")) entry.name = value->text();
  if (const auto value = object.find("flags"))
    entry.verification.conversion = conversion_of(*value, folder);
  if (const auto value = object.find("test_data"))
    entry.verification.inputs = path_of(*value, folder);
  if (const auto value = object.find("verify")) entry.verifies = value->flag();
  if (const auto value = object.find("threads")) entry.threads = threads_of(*value);
  if (const auto value = object.find("budgets")) read_budgets(*value, entry);
  return entry;
}

}  // namespace

std::vector<Entry> read_manifest(const fs::path& path, size_t threads) {
  const TypedJson manifest = TypedJson::read(path);
  manifest.allow_only({"models"});
  std::vector<Entry> entries;
  for (const TypedJson& object : manifest.at("models").items()) {
    Entry entry = read_entry(object, path.parent_path(), threads);
    if (std::ranges::count(entries, entry.name, &Entry::name) > 0) {
      object.refuse(
          fmt::format("two models are called '{}'; give each its own \"name\"", entry.name));
    }
    entries.push_back(std::move(entry));
  }
  if (entries.empty()) manifest.at("models").refuse("there is no model to check");
  return entries;
}

}  // namespace pith::check
