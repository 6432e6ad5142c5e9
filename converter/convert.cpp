#include "converter/convert.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "converter/litert/translate.h"
#include "converter/litert/writer.h"
#include "converter/pith/writer.h"
#include "converter/system/output_file.h"
#include "converter/weights/uses.h"
#include "optimizer/ir/verifier.h"
#include "optimizer/passes/close_regions.h"
#include "optimizer/passes/grow_in_place.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

void show(const OptimizeOptions& options, std::string_view stage, const Module& module) {
  if (options.after_stage) options.after_stage(stage, module);
}

void check_format(const fs::path& output, const ConvertOptions& options) {
  check_output_name(output);
  if (!is_litert(output) && !options.channels_last.empty()) {
    throw Error(ErrorKind::usage, "--channels-last is only for a .tflite file");
  }
  if (is_litert(output) && !options.states.empty()) {
    throw Error(ErrorKind::usage, "--state is only for a .pith file");
  }
  if (is_litert(output) && !(options.import.ranges.empty() && options.import.axis_ranges.empty())) {
    throw Error(ErrorKind::usage, "a .tflite file cannot hold a size to a range");
  }
}

std::string shell_word(const std::string& text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/";
  if (text.find_first_not_of(plain) == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string sorted_list(const std::vector<std::string>& names) {
  return fmt::to_string(fmt::join(std::set(names.begin(), names.end()), ","));
}

std::string to_text(SizeRange range) { return fmt::format("{}..{}", range.least, range.most); }

/// Of a overridden shape.
std::vector<std::string> axis_texts(const ImportOptions& options, const std::string& input) {
  std::vector<std::string> texts;
  for (const int64_t size : options.shapes.at(input)) texts.push_back(std::to_string(size));
  if (!options.axis_ranges.contains(input)) return texts;
  for (const auto& [axis, range] : options.axis_ranges.at(input)) texts.at(axis) = to_text(range);
  return texts;
}

}  // namespace

ConvertReport convert(const fs::path& source, const fs::path& output,
                      const ConvertOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  check_not_overwritten({&source, 1}, output);
  check_format(output, options);
  OutputFile file(output);

  auto [module, imported] = import_source(source, options);
  check_not_overwritten(imported.files, output);
  throw_if_problems(imported);

  ConvertReport report = {.source = std::move(imported)};
  const auto sink = [&](std::span<const std::byte> bytes) { file.write(bytes); };
  if (is_litert(output)) {
    litert::write(litert::translate(*module, options, report), sink);
  } else {
    report.rule_hits = prepare_for_writing(*module, options.optimize);
    report.weights = compress_weights(*module, options.weights);
    report.operators = count_operators(*module);
    write_pith(*module, {canonical_text(options), report.source.labels}, sink,
               options.while_writing);
  }
  file.commit();
  report.output_bytes = file.size();
  report.module = std::move(module);
  report.time = std::chrono::steady_clock::now() - start;
  return report;
}

Imported import_source(const fs::path& source, const ConvertOptions& options) {
  check_options(options.optimize);
  ImportOptions import = options.import;
  if (options.optimize.math == Math::exact) import.fold_budget.approximate = false;
  Imported imported = import_onnx(source, import);
  if (imported.module == nullptr) return imported;
  imported.module->narrowing = std::bind_front(&WeightOptions::narrowing, options.weights);
  pair_states(*imported.module, options.states);
  show(options.optimize, "import", *imported.module);
  return imported;
}

RuleHits prepare_for_writing(Module& module, const OptimizeOptions& options) {
  RuleHits hits = optimize(module, options);
  dequantize_for_plain_readers(module);
  grow_states_in_place(module);
  close_regions(module);
  show(options, "close", module);
  verify(module);
  return hits;
}

OperatorCounts count_operators(const Module& module) {
  OperatorCounts counts;
  walk(module.body(), [&](const Node& node) {
    if (node.op() != Op::yield) ++counts[name_of(node.op())];
  });
  return counts;
}

std::vector<std::string_view> conversion_stages() {
  std::vector<std::string_view> stages = stage_names();
  stages.insert(stages.begin(), "import");
  stages.emplace_back("close");
  return stages;
}

std::string canonical_text(const ConvertOptions& options) {
  const auto& [import, optimizer, weights, channels_last, states, while_writing] = options;
  std::string text = fmt::format("--math={}", math_names[static_cast<size_t>(optimizer.math)]);
  const auto add = [&](std::string_view flag, const auto& value) {
    text += " " + shell_word(fmt::format("--{}={}", flag, value));
  };
  for (const auto& [name, shape] : import.shapes) {
    add("shape", fmt::format("{}={}", name, fmt::join(axis_texts(import, name), ",")));
  }
  for (const auto& [name, range] : import.ranges) add("dim", name + "=" + to_text(range));
  for (const auto& [name, size] : import.dimensions) add("dim", fmt::format("{}={}", name, size));
  for (const auto& [name, value] : import.values) add("set", fmt::format("{}={}", name, value));
  if (import.freeze_defaults) text += " --freeze-defaults";
  for (const std::string& name : channels_last) add("channels-last", name);
  if (import.allow_custom) text += " --allow-custom";
  for (const std::string& name : import.from) add("from", name);
  for (const std::string& name : import.to) add("to", name);
  for (const fs::path& part : import.prepended) add("prepend", part.filename().string());
  for (const fs::path& part : import.appended) add("append", part.filename().string());
  for (const auto& [name, image] : import.images) {
    add("image", name + "=" + image.pixels + (image.channels.empty() ? "" : ":") + image.channels);
    if (!image.mean.empty()) add("mean", fmt::format("{}={}", name, fmt::join(image.mean, ",")));
    if (!image.scale.empty()) add("scale", fmt::format("{}={}", name, fmt::join(image.scale, ",")));
  }
  if (states.automatic) add("state", "auto");
  for (const auto& [output, input] : states.pairs)
    add("state", fmt::format("{}={}", output, input));

  const FoldBudget& budget = import.fold_budget;
  if (budget.result_growth != FoldBudget{}.result_growth) {
    add("fold-result-mib", budget.result_growth >> 20);
  }
  if (budget.total_growth != FoldBudget{}.total_growth) {
    add("fold-total-mib", budget.total_growth >> 20);
  }
  if (!optimizer.disabled.empty()) add("disable", sorted_list(optimizer.disabled));
  if (!optimizer.lowered.empty()) add("lower", sorted_list(optimizer.lowered));
  if (optimizer.rewrite_limit) add("rewrite-limit", *optimizer.rewrite_limit);

  if (weights.width != widths::f32) add("weights", to_string(weights.width));
  if (weights.integer_activations) add("activations", "int8");
  for (const auto& [name, width] : weights.named) {
    add("width", fmt::format("{}={}", name, to_string(width)));
  }
  return text;
}

}  // namespace pith
