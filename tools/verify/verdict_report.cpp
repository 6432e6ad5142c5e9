// Shows a verdict.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/report/text_layout.h"
#include "tools/verify/verify.h"

namespace pith::verify {
namespace {

constexpr size_t most_inputs_shown = 4;

const char* name_of(ReferenceKind kind) {
  switch (kind) {
    case ReferenceKind::recorded: return "recorded";
    case ReferenceKind::onnx_runtime: return "onnxruntime";
    case ReferenceKind::unoptimized: break;
  }
  return "unoptimized";
}

std::string references_text(const Verdict& verdict) {
  std::vector<std::string> names;
  if (std::ranges::count(verdict.runs, ReferenceKind::recorded, &Verdict::Run::reference) > 0) {
    names.emplace_back("the recorded outputs");
  }
  if (!verdict.reference.empty()) names.push_back(verdict.reference);
  return fmt::to_string(fmt::join(names, " and "));
}

std::vector<std::string> row_of(const Verdict::Run& run) {
  std::vector<std::string> inputs;
  for (const auto& [name, type] : run.inputs) inputs.push_back(fmt::format("{} {}", name, type));
  if (inputs.size() > most_inputs_shown) {
    inputs.resize(most_inputs_shown - 1);
    inputs.push_back(fmt::format("{} more", run.inputs.size() - inputs.size()));
  }
  return {run.origin, run.mismatch.empty() ? "ok" : "WRONG",
          fmt::to_string(fmt::join(inputs, ", "))};
}

std::vector<std::string> row_of(const Verdict::Output& output, bool with_fidelity) {
  if (!output.worst) {
    return {output.name, "not compared", std::string(output.skip_reason)};
  }
  const Difference& worst = *output.worst;
  std::vector<std::string> figures;
  if (!worst.fault.empty()) figures.push_back(worst.fault);
  if (worst.cosine) figures.push_back(fmt::format("error {:.1e}", worst.error));
  if (worst.equal_share) figures.push_back(fmt::format("{:.4g}% equal", 100 * *worst.equal_share));
  if (with_fidelity && worst.cosine) figures.push_back(fmt::format("cosine {:.5f}", *worst.cosine));
  if (with_fidelity && worst.rows > 0) {
    figures.push_back(fmt::format("top-1 {:.1f}%, KL {:.2g}", 100 * worst.top_1, worst.kl));
  }
  if (!output.skip_reason.empty())
    figures.push_back(fmt::format("not where {}", output.skip_reason));
  return {output.name, output.is_right ? "ok" : "WRONG", fmt::to_string(fmt::join(figures, ", "))};
}

std::string bounds_text(const Bounds& bounds) {
  std::vector<std::string> parts;
  if (bounds.tolerance) parts.push_back(fmt::format("tolerance {:g}", *bounds.tolerance));
  if (bounds.min_cosine) parts.push_back(fmt::format("least cosine {:g}", *bounds.min_cosine));
  return fmt::to_string(fmt::join(parts, ", "));
}

void print_cause(const Verdict::Cause& cause) {
  Table rows = {{"first wrong node", cause.node},
                {"rule", cause.rule.empty() ? "none: it is wrong as imported, or in its kernel"
                                            : fmt::format("{0}; try --disable {0}", cause.rule)}};
  if (!cause.case_folder.empty()) rows.push_back({"small case", cause.case_folder.string()});
  print_section("Cause", rows);
}

Json json_of(const Verdict::Output& output) {
  Json json = {
      {"name", output.name}, {"compared", output.worst.has_value()}, {"ok", output.is_right}};
  if (!output.skip_reason.empty()) json["not_compared_because"] = output.skip_reason;
  if (!output.worst) return json;
  const Difference& worst = *output.worst;
  if (!worst.fault.empty()) json["fault"] = worst.fault;
  if (worst.cosine) json.update({{"error", worst.error}, {"cosine", *worst.cosine}});
  if (worst.equal_share) json["equal_share"] = *worst.equal_share;
  if (worst.rows > 0) json.update({{"top_1", worst.top_1}, {"kl", worst.kl}});
  return json;
}

}  // namespace

void print_text(const Verdict& verdict) {
  const bool compared = std::ranges::any_of(
      verdict.outputs, [](const Verdict::Output& output) { return output.worst.has_value(); });
  print_line("{} {} {}", verdict.file,
             !verdict.mismatch().empty() ? "DIFFERS from"
             : compared                  ? "agrees with"
                                         : "runs, but no output could be compared with",
             references_text(verdict));
  Table rows;
  for (const Verdict::Run& run : verdict.runs) rows.push_back(row_of(run));
  print_section("Inputs", std::exchange(rows, {}));
  const bool with_fidelity = verdict.is_lossy || verdict.bounds.min_cosine;
  for (const Verdict::Output& output : verdict.outputs)
    rows.push_back(row_of(output, with_fidelity));
  print_section(fmt::format("Outputs ({})", bounds_text(verdict.bounds)), std::exchange(rows, {}));
  for (const std::string& path : verdict.unreached) rows.push_back({path});
  print_section("Never reached", rows);
  if (verdict.cause) print_cause(*verdict.cause);

  std::vector<std::string> notes = verdict.notes;
  if (verdict.is_weaker) {
    notes.emplace_back(
        "This is the weaker check: it finds wrong rules, but no wrong import or kernel.");
  }
  if (!notes.empty()) print_line("");
  for (const std::string& note : notes) print_line("{}", note);
}

void to_json(Json& json, const Verdict& verdict) {
  json = {{"ok", verdict.mismatch().empty()},
          {"source", verdict.source},
          {"path", verdict.file},
          {"reference", references_text(verdict)},
          {"is_weaker", verdict.is_weaker},
          {"is_lossy", verdict.is_lossy},
          {"tolerance", verdict.bounds.tolerance},
          {"min_cosine", verdict.bounds.min_cosine},
          {"runs", Json::array()},
          {"outputs", list_of(verdict.outputs, json_of)},
          {"unreached", verdict.unreached},
          {"cause", nullptr},
          {"notes", verdict.notes}};
  const auto text = [](const std::string& each) { return each.empty() ? Json() : Json(each); };
  for (const Verdict::Run& run : verdict.runs) {
    Json inputs = Json::object();
    for (const auto& [name, type] : run.inputs) inputs[name] = type;
    json["runs"].push_back({{"origin", run.origin},
                            {"inputs", inputs},
                            {"reference", name_of(run.reference)},
                            {"mismatch", text(run.mismatch)}});
  }
  if (const auto& cause = verdict.cause) {
    json["cause"] = {{"node", cause->node},
                     {"rule", text(cause->rule)},
                     {"case", text(cause->case_folder.string())}};
  }
}

std::optional<Error> failure_of(const Verdict& verdict) {
  std::string message = verdict.mismatch();
  if (message.empty()) return std::nullopt;
  if (message.ends_with('.')) message.pop_back();
  if (verdict.cause) message += fmt::format(". The first wrong node is {}", verdict.cause->node);
  if (verdict.cause && !verdict.cause->rule.empty()) {
    message += fmt::format(", after the rule {}", verdict.cause->rule);
  }
  return Error(ErrorKind::failed, "{}", printable(message));
}

}  // namespace pith::verify
