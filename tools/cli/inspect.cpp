// `pith inspect`.

#include <fstream>
#include <nlohmann/json.hpp>

#include "converter/pith/backend.h"
#include "converter/pith/reader.h"
#include "optimizer/ir/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/inspect/model_report.h"
#include "tools/page/page.h"
#include "tools/report/text_layout.h"
#include "tools/tensors/measured_costs.h"

namespace pith::cli {
namespace {

namespace fs = std::filesystem;

struct Findings {
  StoredModel model;
  std::string ir;
};

void print_text(const Findings& findings) {
  print_text(findings.model);
  if (!findings.ir.empty()) print_lines("\n" + findings.ir);
}

void to_json(Json& json, const Findings& findings) {
  json = findings.model;
  if (!findings.ir.empty()) json["ir"] = findings.ir;
}

/// Goes by a .pith file's identifier; or by the name, so that a damaged one gets its reader's
/// message.
bool is_converted(const fs::path& path) {
  std::string start(8, '\0');
  if (std::error_code unreadable; fs::is_regular_file(path, unreadable)) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  return start.ends_with("PITH") || path.extension() == pith_backend.extension ||
         &backend_for(path) != &pith_backend;
}

Report inspect_converted(const fs::path& path, const Arguments& arguments) {
  for (const Flag& flag : conversion_flags()) {
    const bool is_for_page = arguments.has("html") && (flag.name == "dim" || flag.name == "shape");
    if (arguments.has(flag.name) && !is_for_page) {
      throw Error(ErrorKind::usage, "--{} is only for ONNX files", flag.name);
    }
  }
  for (const std::string_view flag : {"ir", "html", "inputs"}) {
    if (arguments.has(flag) && &backend_for(path) != &pith_backend) {
      throw Error(ErrorKind::usage, "--{} is only for {}.pith files", flag,
                  flag != "inputs" ? "ONNX and " : "");
    }
  }
  Findings findings = {describe_with_costs(path, thread_count())};
  if (findings.model.costs) measure_open_costs(path, FLAGS_inputs, *findings.model.costs);
  if (FLAGS_ir) findings.ir = print(*read_graph(load_model(path)).module);
  if (arguments.has("html")) {
    check_not_overwritten({&path, 1}, FLAGS_html, "page");
    write_file(FLAGS_html, page_of_file(path, parse_options(arguments).import, thread_count()));
  }
  return findings;
}

Report inspect_onnx(const fs::path& path, const Arguments& arguments) {
  if (arguments.has("inputs")) throw Error(ErrorKind::usage, "--inputs is only for .pith files");
  const ConvertOptions options = parse_options(arguments);
  SourceReport report = inspect_source(path, options);
  for (const std::string& warning : report.source.warnings) warn(warning);
  try {
    throw_if_problems(report.source);
  } catch (const Error& problems) {
    return {std::move(report), problems};
  }
  if (FLAGS_ir) report.ir = print(*report.module);
  if (arguments.has("html")) {
    check_not_overwritten(report.source.files, FLAGS_html, "page");
    write_file(FLAGS_html, page_of_source(report, options, thread_count()));
  }
  return report;
}

}  // namespace

Report inspect_command(const Arguments& arguments) {
  const fs::path path = arguments.operands[0];
  return is_converted(path) ? inspect_converted(path, arguments) : inspect_onnx(path, arguments);
}

}  // namespace pith::cli
