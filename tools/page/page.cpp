#include "tools/page/page.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "converter/pith/writer.h"
#include "tools/page/page_data.h"

namespace pith {
namespace {

constexpr char html[] = {
#include "tools/page/html.inc"
};
constexpr char css[] = {
#include "tools/page/css.inc"
};
constexpr char js[] = {
#include "tools/page/js.inc"
};

/// Without a "<", nothing in a script element can end it or open a comment. In JSON one can stand
/// only inside a string, where it has another spelling.
std::string script_text(const Json& data) {
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
    letter == '<' ? text += "\\u003c" : text += letter;
  }
  return text;
}

std::string page_text(const PageSubject& subject) {
  const auto text = [](const auto& array) { return std::string_view(array, sizeof array); };
  return fmt::format(fmt::runtime(text(html)), fmt::arg("styles", text(css)),
                     fmt::arg("scripts", text(js)),
                     fmt::arg("data", script_text(page_data(subject))));
}

/// The memory plan is the runtime's own, so it takes a loaded model. That comes by way of a file
/// that has no name, so that the weights need not fit in memory.
Model write_and_load(const Module& module, const FileInfo& info) {
  const auto check = [](bool succeeded) {
    if (succeeded) return;
    throw std::system_error(errno, std::generic_category(), "cannot write a temporary file");
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::tmpfile());
  check(file != nullptr);
  uint64_t length = 0;
  write_pith(module, info, [&](std::span<const std::byte> bytes) {
    check(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1);
    length += bytes.size();
  });
  check(std::fflush(file.get()) == 0);
  return value_or_throw(Model::load(fileno(file.get()), 0, length),
                        "cannot load the converted model");
}

/// Gives a region that was read back the names, the types and all the origins that a file drops.
void annotate(const Region& read, const Region& written) {
  const auto annotate_values = [](std::span<Value* const> values, std::span<Value* const> sources) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] == nullptr) continue;
      values[i]->type = sources[i]->type;
      if (values[i]->name.empty()) values[i]->name = sources[i]->name;
    }
  };
  annotate_values(read.arguments(), written.arguments());
  const Node* source = written.first();
  for (Node* node : read.nodes()) {
    node->origins = source->origins;
    annotate_values(node->inputs(), source->inputs());
    annotate_values(node->outputs(), source->outputs());
    for (size_t i = 0; i < node->regions().size(); ++i)
      annotate(node->region(i), source->region(i));
    source = source->next();
  }
}

}  // namespace

std::string page_of_file(const std::filesystem::path& path, const ImportOptions& overrides,
                         size_t threads) {
  const Model model = load_model(path);
  return page_text({path.filename().string(), model, read_graph(model),
                    choose_example(model, threads, overrides)});
}

std::string page_of_source(const SourceReport& report, const ConvertOptions& options,
                           size_t threads, const std::optional<Accuracy>& accuracy) {
  const Model model =
      write_and_load(*report.module, {canonical_text(options), report.source.labels});
  const PageSubject subject = {std::filesystem::path(report.path).filename().string(),
                               model,
                               read_graph(model),
                               choose_example(model, threads),
                               &report,
                               accuracy ? &*accuracy : nullptr};
  annotate(subject.graph.module->body(), report.module->body());
  return page_text(subject);
}

std::string page_of_conversion(const std::filesystem::path& source, const ConvertOptions& options,
                               size_t threads, const std::optional<Accuracy>& accuracy) {
  const SourceReport report = inspect_source(source, options);
  throw_if_problems(report.source);
  return page_of_source(report, options, threads, accuracy);
}

}  // namespace pith
