#include "tools/cli/conversion_flags.h"

#include <gflags/gflags.h>

#include <charconv>
#include <cmath>

#include "converter/weights/quantization_config.h"
#include "optimizer/errors/suggestions.h"

// gflags keeps only a flag's last value, so these are read from the `Invocation`.
DEFINE_string(
    shape, "",
    "NAME=1,3,224,224: Pins an input's shape. A size may be a range 1..8, or -1 to stay open.");
DEFINE_string(dim, "", "NAME=SIZE: Pins a named size in all inputs, or holds it to a range 1..8.");
DEFINE_string(set, "", "NAME=VALUE,...: Makes an input a constant. One value fills it.");
DEFINE_string(state, "",
              "OUTPUT=INPUT: Carries an output into the next run. * is any text; `auto` takes the "
              "likely pairs.");
DEFINE_string(from, "", "NAME: Cuts the model at a value, which becomes an input.");
DEFINE_string(to, "", "NAME: Cuts the model at a value. These become its only outputs.");
DEFINE_string(prepend, "", "PATH: Joins an ONNX model on, whose outputs feed the inputs.");
DEFINE_string(append, "", "PATH: Joins an ONNX model on, whose inputs take the outputs.");
DEFINE_string(image, "",
              "NAME=PIXELS[:CHANNELS]: Makes an input take 8-bit pixels, as rgba or rgba:bgr.");
DEFINE_string(mean, "", "NAME=X,...: What --image subtracts from each channel's 0 to 255.");
DEFINE_string(scale, "", "NAME=X,...: What it then multiplies by. X may be a fraction, as 1/255.");
DEFINE_string(disable, "", "RULE,...: Turns rules off, or `all` of them. See `pith rules`.");
DEFINE_string(lower, "", "OP,...: Splits or lowers ONNX operators. See `pith rules`.");
DEFINE_string(width, "", "NAME=WIDTH: Gives one weight tensor a width. * in NAME is any text.");
DEFINE_string(channels_last, "", "NAME: Moves an input's axis 1 to the end, in a .tflite file.");

DEFINE_string(weights, "f32",
              "f32|f16|int8|int4|auto: Rounds the weights. int4/64 sets the block.");
DEFINE_string(plan, "", "PATH: Gives the weight tensors the widths that --save-plan wrote.");
DEFINE_string(activations, "f32", "f32|int8: Also quantizes the inputs of 8-bit products.");

DEFINE_string(math, "safe",
              "exact|safe|fast: What rewrites may change: nothing, rounding, or more.");
DEFINE_bool(freeze_defaults, false, "Makes constants of the inputs that have defaults.");
DEFINE_bool(allow_custom, false, "Leaves unknown operators for the app to supply.");
DEFINE_uint32(fold_result_mib, pith::FoldBudget{}.result_growth >> 20,
              "N: How far folding may grow one result.");
DEFINE_uint32(fold_total_mib, pith::FoldBudget{}.total_growth >> 20,
              "N: How far folding may grow the whole model.");
DEFINE_int64(rewrite_limit, 0, "N: Stops optimizing after N rewrites, to bisect a wrong result.");
DEFINE_bool(verify_rewrites, false, "Checks the IR after every rewrite, which is slow.");

namespace pith::cli {
namespace {

/// A flag's NAME=VALUE settings. A name may hold any character, so the last "=" divides.
std::map<std::string, std::string> settings(const Invocation& invocation, std::string_view flag) {
  std::map<std::string, std::string> all;
  for (const std::string& setting : invocation.values(flag)) {
    const size_t equals = setting.rfind('=');
    if (flag == "state" && setting == "auto") continue;
    if (equals == std::string::npos || equals == 0) {
      throw Error(ErrorKind::usage, "'{}' is no value for {}", setting, describe_flag(flag).usage);
    }
    const std::string value = setting.substr(equals + 1);
    const auto& [name, first_value] = *all.emplace(setting.substr(0, equals), value).first;
    if (first_value != value) {
      throw Error(ErrorKind::usage, "--{} gives '{}' both {} and {}", flag, name, first_value,
                  value);
    }
  }
  return all;
}

int64_t parse_size(std::string_view text, std::string_view flag, int64_t least) {
  int64_t size = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, size);
  if (error != std::errc() || stop != end || size < least || size > limits::tensor_bytes) {
    throw Error(ErrorKind::usage, "'{}' is no size for {}", text, describe_flag(flag).usage);
  }
  return size;
}

/// Nothing for a text that is not meant as a range.
std::optional<SizeRange> parse_range(std::string_view text, std::string_view flag) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const SizeRange range = {parse_size(text.substr(0, dots), flag, 0),
                           parse_size(text.substr(dots + 2), flag, 0)};
  if (range.least > range.most) throw Error(ErrorKind::usage, "the range {} is empty", text);
  return range;
}

/// A decimal number, or a fraction of two.
float parse_number(const std::string& text, std::string_view flag) {
  char* end = nullptr;
  double number = std::strtod(text.c_str(), &end);
  if (*end == '/') number /= std::strtod(end + 1, &end);
  if (text.empty() || *end != '\0' || !std::isfinite(static_cast<float>(number))) {
    throw Error(ErrorKind::usage, "'{}' is no number for {}", text, describe_flag(flag).usage);
  }
  return static_cast<float>(number);
}

std::map<std::string, ImageOptions> image_options(const Invocation& invocation) {
  std::map<std::string, ImageOptions> images;
  for (const auto& [name, text] : settings(invocation, "image")) {
    const size_t colon = std::min(text.find(':'), text.size());
    const ImageOptions& image =
        images[name] = {text.substr(0, colon), text.substr(std::min(colon + 1, text.size()))};
    if (image.pixels.empty() ||
        (image.pixels + image.channels).find_first_not_of("rgbay") != std::string::npos) {
      throw Error(ErrorKind::usage, "'{}' is no order of r, g, b, a and y (grey) for {}", text,
                  describe_flag("image").usage);
    }
  }
  for (const auto& [flag, numbers] :
       {std::pair("mean", &ImageOptions::mean), {"scale", &ImageOptions::scale}}) {
    for (const auto& [name, list] : settings(invocation, flag)) {
      if (!images.contains(name)) {
        throw Error(ErrorKind::usage, "--{} needs --image {}=PIXELS", flag, name);
      }
      for (const std::string& text : split_at_commas(list)) {
        (images[name].*numbers).push_back(parse_number(text, flag));
      }
    }
  }
  return images;
}

void add_sizes(const Invocation& invocation, ImportOptions& options) {
  for (const auto& [name, sizes] : settings(invocation, "shape")) {
    std::vector<int64_t>& shape = options.shapes[name];
    for (const std::string& size : split_at_commas(sizes)) {
      const std::optional<SizeRange> range = parse_range(size, "shape");
      if (range) options.axis_ranges[name][shape.size()] = *range;
      shape.push_back(range ? -1 : parse_size(size, "shape", -1));
    }
  }
  for (const auto& [name, size] : settings(invocation, "dim")) {
    if (const std::optional<SizeRange> range = parse_range(size, "dim")) {
      options.ranges[name] = *range;
    } else {
      options.dimensions[name] = parse_size(size, "dim", 0);
    }
  }
}

ImportOptions import_options(const Invocation& invocation) {
  ImportOptions options;
  add_sizes(invocation, options);
  std::ranges::copy(invocation.values("from"), std::back_inserter(options.from));
  std::ranges::copy(invocation.values("to"), std::back_inserter(options.to));
  std::ranges::copy(invocation.values("prepend"), std::back_inserter(options.prepended));
  std::ranges::copy(invocation.values("append"), std::back_inserter(options.appended));
  options.images = image_options(invocation);
  options.values = settings(invocation, "set");
  options.freeze_defaults = FLAGS_freeze_defaults;
  options.allow_custom = FLAGS_allow_custom;
  options.fold_budget.result_growth = int64_t{FLAGS_fold_result_mib} << 20;
  options.fold_budget.total_growth = int64_t{FLAGS_fold_total_mib} << 20;
  return options;
}

StateOptions state_options(const Invocation& invocation) {
  return {settings(invocation, "state"),
          std::ranges::count(invocation.values("state"), "auto") > 0};
}

OptimizeOptions optimize_options(const Invocation& invocation) {
  OptimizeOptions options;
  options.math =
      static_cast<Math>(choose("--math mode", FLAGS_math, {math_names.begin(), math_names.end()}));
  options.disabled = invocation.items("disable");
  std::vector<std::string_view> rules = {"all"};
  for (const Rule& rule : rule_table()) rules.push_back(rule.name);
  for (const std::string& name : options.disabled) choose("rule", name, rules);

  options.lowered = invocation.items("lower");
  if (FLAGS_rewrite_limit < 0) throw Error(ErrorKind::usage, "--rewrite-limit cannot be negative");
  if (invocation.has("rewrite-limit")) options.rewrite_limit = FLAGS_rewrite_limit;
  options.verify_each_rewrite = FLAGS_verify_rewrites;
  return options;
}

WeightOptions weight_options(const Invocation& invocation) {
  WeightOptions options = {.automatic = FLAGS_weights == "auto"};
  if (!options.automatic) options.width = Precision::parse(FLAGS_weights);
  if (!FLAGS_plan.empty()) options.named = read_quantization_config(FLAGS_plan);
  options.integer_activations =
      choose("--activations type", FLAGS_activations, {"f32", "int8"}) == 1;
  for (const auto& [name, width] : settings(invocation, "width")) {
    options.named[name] = Precision::parse(width);
  }
  return options;
}

}  // namespace

std::vector<std::string_view> conversion_flags() {
  return {"shape",          "dim",           "set",
          "state",          "from",          "to",
          "prepend",        "append",        "image",
          "mean",           "scale",         "freeze-defaults",
          "allow-custom",   "weights",       "width",
          "plan",           "activations",   "math",
          "disable",        "lower",         "fold-result-mib",
          "fold-total-mib", "rewrite-limit", "verify-rewrites",
          "channels-last"};
}

ConvertOptions conversion_options(const Invocation& invocation) {
  const std::span channels_last = invocation.values("channels-last");
  return {import_options(invocation),
          optimize_options(invocation),
          weight_options(invocation),
          {channels_last.begin(), channels_last.end()},
          state_options(invocation)};
}

}  // namespace pith::cli
