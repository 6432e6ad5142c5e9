#include "tools/verify/interface_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace pith::verify {

void check_interface(const std::filesystem::path& file, const SourceModel& source) {
  const auto refuse = [&](const std::string& unlikeness) {
    throw Error(ErrorKind::failed, "'{}' was not converted from '{}': its {}", file.string(),
                source.path.string(), unlikeness);
  };
  const auto check = [&](std::string_view kind, const std::vector<PortDescription>& ports,
                         const std::vector<std::string>& wanted,
                         const std::map<std::string, Labels>& labels) {
    std::vector<std::string> names;
    for (const PortDescription& port : ports) names.push_back(port.name);
    if (names != wanted) refuse(fmt::format("{} are {}, not {}", kind, names, wanted));
    // Equal indices would else pass for equal strings.
    for (const PortDescription& port : ports) {
      const auto own = labels.find(port.name);
      if (own != labels.end() ? port.labels == own->second : !port.labels) continue;
      refuse(fmt::format("'{}' has other labels", port.name));
    }
  };

  const StoredModel stored = describe_file(file);
  const Module& module = *source.module;
  std::vector<std::string> inputs;
  for (const Module::Input& input : module.inputs) inputs.push_back(input.name);
  check("inputs", stored.inputs, inputs, source.report.labels.inputs);
  check("outputs", stored.outputs, module.output_names, source.report.labels.outputs);
  for (size_t i = 0; i < stored.outputs.size(); ++i) {
    const Type& wanted = module.body().results()[i]->type;
    const PortDescription& port = stored.outputs[i];
    if (!wanted.is_tensor() || port.element == wanted.element) continue;
    if (port.scale && wanted.element == ElementType::f32) continue;
    refuse(fmt::format("output '{}' is {}, not {}", port.name, port.type, to_string(wanted)));
  }
}

}  // namespace pith::verify
