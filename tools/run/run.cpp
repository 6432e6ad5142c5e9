#include "tools/run/run.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "converter/pith/loading.h"
#include "converter/system/output_file.h"
#include "tools/report/text_layout.h"
#include "tools/tensors/inputs.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/session_values.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

using Format = RunRequest::Format;

void check_numpy_holds_outputs(const Model& model) {
  for (size_t i = 0; i < model.output_count(); ++i) {
    const pith_port& port = model.output(i);
    if (port.container != PITH_TENSOR || !numpy_has(static_cast<ElementType>(port.type))) {
      throw Error(ErrorKind::usage,
                  "the output '{}' is {}, which .npy cannot hold; add --format pb", port.name,
                  runtime::describe(model.get()->outputs[i]));
    }
  }
}

bool is_plain_file_name(std::string_view name) {
  constexpr size_t longest = 255 - std::string_view(".npy").size();
  const auto awkward = [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; };
  return !name.empty() && name != "." && name != ".." && name.size() <= longest &&
         std::ranges::none_of(name, awkward);
}

/// Two outputs share a file only if they share a name, and so are one value.
std::vector<std::string> file_names(const Model& model, Format format) {
  std::set<std::string_view> taken;
  for (size_t i = 0; i < model.output_count(); ++i) taken.insert(model.output(i).name);
  std::vector<std::string> names;
  for (size_t i = 0; i < model.output_count(); ++i) {
    std::string stem = fmt::format("output_{}", i);
    if (format == Format::npy) {
      while (taken.contains(stem)) stem += '_';
      if (is_plain_file_name(model.output(i).name)) stem = model.output(i).name;
    }
    names.push_back(stem + (format == Format::npy ? ".npy" : ".pb"));
  }
  return names;
}

RunReport::Output describe(const PortValue& output, const std::string& declared_type,
                           const fs::path& path) {
  if (output.container != Container::tensor) {
    return {output.name, declared_type,
            output.container == Container::sequence ? "sequence" : "optional", path};
  }
  const Constant& tensor = output.tensors.front();
  return {output.name, name_of(tensor.element()) + to_string(tensor.shape()), "tensor", path};
}

}  // namespace

RunReport run_once(const RunRequest& request) {
  const Format format = request.format;
  const Model model = load_model(request.model);
  if (format == Format::npy) check_numpy_holds_outputs(model);
  const Inputs inputs(model, request.inputs);
  Session session = create_session(model, {.threads = request.threads});
  inputs.set_on(session);
  require(session.run(), "the run failed");

  const fs::path& folder = request.folder;
  if (std::error_code error; !fs::create_directories(folder, error) && error) {
    throw Error(ErrorKind::system, "cannot make the folder '{}': {}", folder.string(),
                error.message());
  }
  const std::vector<std::string> names = file_names(model, format);
  RunReport report;
  for (size_t i = 0; i < names.size(); ++i) {
    const PortValue output = read_output(session, i, model.output(i));
    if (format == Format::pb) {
      write_file(folder / names[i], serialize(output));
    } else {
      write_npy(folder / names[i], output.tensors.front());
    }
    report.outputs.push_back(
        describe(output, runtime::describe(model.get()->outputs[i]), folder / names[i]));
  }
  return report;
}

void print_text(const RunReport& report) {
  Table table;
  for (const RunReport::Output& output : report.outputs) {
    table.push_back({output.name, output.type, "-> " + output.file});
  }
  print_table(table, "");
}

void to_json(Json& json, const RunReport& report) {
  const auto output = [](const RunReport::Output& each) {
    return Json{{"name", each.name},
                {"type", each.type},
                {"container", each.container},
                {"file", each.file}};
  };
  json = {{"outputs", list_of(report.outputs, output)}};
}

}  // namespace pith
