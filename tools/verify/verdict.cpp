#include "tools/verify/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime_stub/base/printable.h"
#include "tools/report/text_layout.h"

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

std::string budget_text(const Budget& budget) {
  std::vector<std::string> parts;
  for (const auto& [key, bound] : budget.bounds())
    parts.push_back(fmt::format("{} {:g}", key, bound));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> row_of(const Verdict::Output& output) {
  if (!output.worst) return {output.name, "not compared", output.skip_reason};
  std::string details = fmt::format("{} ({})", figures_of(output), budget_text(output.budget));
  if (!output.remark.empty()) details += "; " + output.remark;
  if (!output.skip_reason.empty()) details += "; not compared where " + output.skip_reason;
  return {output.name, output.is_right ? "ok" : "WRONG", details};
}

void print_cause(const Verdict::Cause& cause) {
  Table rows = {{"first wrong node", cause.node},
                {"rule", cause.rule.empty() ? "none: it is wrong as imported, or in its kernel"
                                            : fmt::format("{0}; try --disable {0}", cause.rule)}};
  if (!cause.case_folder.empty()) rows.push_back({"small case", cause.case_folder.string()});
  print_section("Cause", rows);
}

Json json_of(const Verdict::Output& output) {
  Json json = {{"name", output.name},
               {"compared", output.worst.has_value()},
               {"ok", output.is_right && output.worst}};
  if (!output.skip_reason.empty()) json["not_compared_because"] = output.skip_reason;
  if (!output.remark.empty()) json["remark"] = output.remark;
  if (!output.worst) return json;
  const Difference& worst = *output.worst;
  if (!worst.fault.empty() && !output.is_right) json["fault"] = worst.fault;
  if (worst.cosine) json["error"] = worst.error;
  for (const auto& [key, figure] :
       {std::pair("cosine", worst.cosine), std::pair("equal_share", worst.equal_share),
        std::pair("top_1", worst.top_1.value()), std::pair("kl", worst.kl.value()),
        std::pair("matched", worst.matched.value()),
        std::pair("spectral_distance", worst.spectral_distance)}) {
    if (figure) json[key] = *figure;
  }
  return json;
}

}  // namespace

std::string Verdict::mismatch() const {
  for (const Run& run : runs) {
    if (!run.mismatch.empty()) return fmt::format("on {}, {}", run.origin, run.mismatch);
  }
  for (const Output& output : outputs) {
    if (!output.breach.empty()) return fmt::format("'{}' is wrong: {}", output.name, output.breach);
  }
  return "";
}

std::string Verdict::gap() const {
  const auto unchecked =
      std::ranges::find_if(outputs, [](const Output& each) { return !each.worst; });
  if (!obstacle.empty() || unchecked == outputs.end()) return obstacle;
  return fmt::format(
      "'{}' was never compared, since on the inputs that were tried {}. Give real ones on which it "
      "shows something, with --inputs",
      unchecked->name, unchecked->skip_reason);
}

std::string figures_of(const Verdict::Output& output) {
  const Difference& worst = *output.worst;
  const Budget& budget = output.budget;
  std::vector<std::string> figures;
  const auto add = [&](fmt::format_string<double> text, std::optional<double> figure,
                       double factor = 1) {
    if (figure) figures.push_back(fmt::format(text, factor * *figure));
  };
  if (!worst.fault.empty() && !output.is_right) figures.push_back(worst.fault);
  if (worst.cosine) add("error {:.1e}", worst.error);
  add("{:.4g}% equal", budget.min_top_1 ? worst.labels.value() : worst.equal_share, 100);
  if (!budget.max_error || budget.bounds().size() > 1 || !output.remark.empty()) {
    add("cosine {:.5f}", worst.cosine);
    add("top-1 {:.1f}%", worst.top_1.value(), 100);
    add("KL {:.2g}", worst.kl.value());
    add("spectral distance {:.2g}", worst.spectral_distance);
  }
  if (worst.matched.count > 0) {
    figures.push_back(
        fmt::format("{:.0f} of {:.0f} rows matched", worst.matched.sum, worst.matched.count));
  }
  return fmt::to_string(fmt::join(figures, ", "));
}

void print_text(const Verdict& verdict) {
  if (!verdict.mismatch().empty() || verdict.gap().empty()) {
    print_line("{} {} {}", verdict.file,
               verdict.mismatch().empty() ? "agrees with" : "DIFFERS from",
               references_text(verdict));
  } else {
    print_line("{} is NOT VERIFIED", verdict.file);
  }
  Table rows;
  for (const Verdict::Run& run : verdict.runs) rows.push_back(row_of(run));
  print_section("Inputs", std::exchange(rows, {}));
  for (const Verdict::Output& output : verdict.outputs) rows.push_back(row_of(output));
  print_section("Outputs", std::exchange(rows, {}));
  for (const std::string& path : verdict.unreached) {
    const bool is_forced = std::ranges::count(verdict.forced, path) > 0;
    rows.push_back({path, is_forced ? "forced to run, and compared"
                                    : "not compared: forced, it fails or shows nothing"});
  }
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
  const auto text = [](const std::string& each) { return each.empty() ? Json() : Json(each); };
  json = {{"ok", !failure_of(verdict)},
          {"source", verdict.source},
          {"path", verdict.file},
          {"reference", references_text(verdict)},
          {"is_weaker", verdict.is_weaker},
          {"is_lossy", verdict.is_lossy},
          {"tolerance", verdict.common.max_error},
          {"min_cosine", verdict.common.min_cosine},
          {"runs", Json::array()},
          {"outputs", list_of(verdict.outputs, json_of)},
          {"unreached", verdict.unreached},
          {"forced", verdict.forced},
          {"not_verified_because", text(verdict.mismatch().empty() ? verdict.gap() : "")},
          {"cause", nullptr},
          {"notes", verdict.notes}};
  for (const Verdict::Output& output : verdict.outputs) {
    for (const auto& [key, bound] : output.budget.bounds())
      json["budgets"][output.name][key] = bound;
  }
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
  if (message.empty()) message = verdict.gap();
  if (message.empty()) return std::nullopt;
  if (message.ends_with('.')) message.pop_back();
  if (verdict.cause) message += fmt::format(". The first wrong node is {}", verdict.cause->node);
  if (verdict.cause && !verdict.cause->rule.empty()) {
    message += fmt::format(", after the rule {}", verdict.cause->rule);
  }
  return Error(ErrorKind::failed, "{}", printable(message));
}

}  // namespace pith::verify
