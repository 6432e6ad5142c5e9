// `pith generate`.

#include <cctype>
#include <nlohmann/json.hpp>

#include "converter/pith/loading.h"
#include "converter/system/output_file.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/generate/c_source.h"
#include "tools/report/text_layout.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

struct GenerateReport {
  std::vector<std::string> files;
};

void print_text(const GenerateReport& report) {
  for (const std::string& file : report.files) print_line("Wrote {}", file);
}

void to_json(Json& json, const GenerateReport& report) { json = {{"files", report.files}}; }

std::string chosen_name(const fs::path& model) {
  const std::string name = FLAGS_name.empty() ? identifier_from(model.stem().string()) : FLAGS_name;
  if (name.empty() || name != identifier_from(name) || std::isdigit(name[0]) != 0) {
    throw Error(ErrorKind::usage,
                "'{}' cannot start a C identifier; give --name a lower-case letter, then letters, "
                "digits and single underscores, as in face_detector_2",
                name);
  }
  if (name == "pith" || name.starts_with("pith_")) {
    throw Error(ErrorKind::usage, "'{}' would clash with the runtime; give another --name", name);
  }
  return name;
}

}  // namespace

Report generate_command(const Arguments& arguments) {
  if (FLAGS_output.empty()) throw Error(ErrorKind::usage, "name the output folder with -o DIR");
  const fs::path path = arguments.operands[0];
  const std::string name = chosen_name(path);
  const Model model = load_model(path);
  fs::create_directories(FLAGS_output);

  GenerateReport report;
  const auto write = [&](std::string_view extension, const std::string& text) {
    write_file(report.files.emplace_back(fs::path(FLAGS_output) / name += extension), text);
  };
  write(".h", c_header(model, name, FLAGS_embed));
  if (FLAGS_embed) write(".c", c_embedding(path, name));
  return report;
}

}  // namespace pith::cli
