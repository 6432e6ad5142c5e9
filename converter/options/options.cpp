// The one table of conversion options. From it come the parser, the help, the manual's page,
// Python's keywords and what a file records.
#include "converter/options/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "converter/options/syntaxes.h"

namespace pith {
namespace {

struct Option {
  /// `field` finds the option's place in any `ConvertOptions`.
  template <class Field>
  Option(std::string_view name, std::string_view form, const syntax::Syntax<Field>& syntax,
         auto field, std::string_view help)
      : flag{name, form, help},
        parse([=](const syntax::Given& given, ConvertOptions& options) {
          syntax.parse(given, field(options));
        }),
        print([=](const ConvertOptions& options) {
          const ConvertOptions by_default;
          return syntax.print(field(options), field(by_default));
        }) {}

  /// Returns it as an option that changes nothing in a file, and so is not recorded.
  Option unrecorded() && {
    print = [](const ConvertOptions&) { return syntax::Printed(); };
    return std::move(*this);
  }

  Flag flag;
  std::function<void(const syntax::Given&, ConvertOptions&)> parse;
  std::function<syntax::Printed(const ConvertOptions&)> print;
};

#define FIELD(path) ([](auto& options) -> auto& { return options.path; })

constexpr auto all_fields = [](auto& options) -> auto& { return options; };

/// Flags are parsed, listed and recorded in this order.
std::span<const Option> table() {
  static const std::string weights_form = precision_names() + "|auto";
  // clang-format off
  static const Option rows[] = {
      {"math", "exact|safe|fast", syntax::math, FIELD(optimize.math),
       "What rewrites may change: nothing, rounding, or more. Default: safe."},
      {"shape", "NAME=1,3,224,224", syntax::shapes, FIELD(import),
       "Overrides an input's shape. A size may be a range 1..8, or -1 to stay open."},
      {"dim", "NAME=SIZE", syntax::dimensions, FIELD(import),
       "Fixes a named size in all inputs, or holds it to a range 1..8."},
      {"set", "NAME=VALUE,...", syntax::settings, FIELD(import.values),
       "Makes an input a constant. One value fills it."},
      {"freeze-defaults", "", syntax::on_or_off, FIELD(import.freeze_defaults),
       "Makes constants of the inputs that have defaults."},
      {"channels-last", "NAME", syntax::name_set, FIELD(channels_last),
       "Moves an input's axis 1 to the end, from NCHW to NHWC, in a .tflite file."},
      {"allow-custom", "", syntax::on_or_off, FIELD(import.allow_custom),
       "Leaves unknown operators for the app to supply."},
      {"from", "NAME", syntax::names, FIELD(import.from),
       "Cuts the model at a value, which becomes an input."},
      {"to", "NAME", syntax::names, FIELD(import.to),
       "Cuts the model at a value. These become its only outputs."},
      {"prepend", "PATH", syntax::paths, FIELD(import.prepended),
       "Joins an ONNX model on, whose outputs feed the inputs."},
      {"append", "PATH", syntax::paths, FIELD(import.appended),
       "Joins an ONNX model on, whose inputs take the outputs."},
      {"wire", "OUTPUT=INPUT", syntax::wires, FIELD(import.wires),
       "Feeds an input of a joined model from an earlier model's output."},
      {"image", "NAME=PIXELS[:CHANNELS]", syntax::pixels, FIELD(import.images),
       "Makes an input take 8-bit pixels, as rgba or rgba:bgr."},
      {"mean", "NAME=X,...", syntax::means, FIELD(import.images),
       "What --image subtracts from each channel's 0 to 255."},
      {"scale", "NAME=X,...", syntax::scales, FIELD(import.images),
       "What it then multiplies by. X may be a fraction, as 1/255."},
      {"state", "OUTPUT=INPUT", syntax::states, FIELD(states),
       "Carries an output, such as a KV cache, into the next run. `*` is any text; `auto` takes "
       "the likely pairs."},
      {"cache", "f16|int8", syntax::cache, FIELD(cache),
       "Keeps the states that are KV caches in this type. Their ports keep their own."},
      {"whole-cache", "", syntax::on_or_off, FIELD(whole_cache),
       "Keeps the entries of KV caches that have left a sliding window, so that any cut works."},
      {"tokens-only", "", syntax::on_or_off, FIELD(steps.tokens_only),
       "Has a decoder make its mask, positions and branch flag from its --state."},
      {"last-position", "", syntax::on_or_off, FIELD(steps.last_position),
       "Computes the logits, and other outputs for each token, only for the last."},
      {"piece", "N", syntax::count, FIELD(steps.piece),
       "With those two, a prompt goes through in pieces of N tokens instead of 256, or with 0 whole."},
      {"fold-result-mib", "N", syntax::mebibytes, FIELD(import.fold_budget.result_growth),
       "How far constant folding may grow one result. Default: 16."},
      {"fold-total-mib", "N", syntax::mebibytes, FIELD(import.fold_budget.total_growth),
       "How far it may grow the whole model. Default: 256."},
      {"disable", "RULE,...", syntax::name_list, FIELD(optimize.disabled),
       "Turns rules off, or `all` of them. See `pith rules`."},
      {"lower", "OP,...", syntax::name_list, FIELD(optimize.lowered),
       "Splits or lowers ONNX operators. See `pith rules`."},
      {"rewrite-limit", "N", syntax::count, FIELD(optimize.rewrite_limit),
       "Stops optimizing after N rewrites, to bisect a wrong result."},
      Option{"verify-rewrites", "", syntax::on_or_off, FIELD(optimize.verify_each_rewrite),
       "Checks the IR after every rewrite, which is slow."}.unrecorded(),
      {"weights", weights_form, syntax::weights, FIELD(weights),
       "The weights' precision. int4/64 sets the block, --samples round integers more truly, "
       "and `auto` mixes precisions by calibration. Default: f32."},
      {"activations", "f32|f16|int8|auto", syntax::activations, all_fields,
       "Computes in half floats or in 8 bits, which --samples calibrates; `auto` mixes the three "
       "by calibration. Without it, each node keeps the model's own type."},
      {"ports", "int8|uint8", syntax::ports, FIELD(ports),
       "Makes the float inputs and outputs of an integer graph take and give bytes."},
      {"plan", "PATH", syntax::plan, all_fields,
       "Gives weight tensors and nodes the precisions, scales and ranges that --save-plan wrote."},
      {"width", "NAME=PRECISION", syntax::precisions, FIELD(weights.named),
       "Gives one weight tensor a precision. `*` in NAME is any text."},
      {"keep-f32", "NODE", syntax::kept_layers, FIELD(halves.kept_wide),
       "Keeps a node out of half floats and calibrated 8 bits. `*` in NODE is any text."},
      {"rescale", "NODE=N", syntax::exponents, FIELD(halves.exponents),
       "Holds a node's half floats at 2^N times their value, and makes up for it later. N is from "
       "-32 to 32."},
  };
  // clang-format on
  return rows;
}

}  // namespace

std::vector<Flag> conversion_flags() {
  std::vector<Flag> flags;
  for (const Option& option : table()) flags.push_back(option.flag);
  return flags;
}

ConvertOptions parse_options(const Arguments& arguments, const std::filesystem::path& folder) {
  ConvertOptions options;
  for (const Option& option : table()) {
    const std::span values = arguments.values(option.flag.name);
    if (!values.empty()) option.parse({option.flag, values, folder}, options);
  }
  check_options(options.optimize);
  return options;
}

ConvertOptions parse_options(std::span<const std::string> words,
                             const std::filesystem::path& folder) {
  const Arguments arguments(conversion_flags(), words);
  if (arguments.operands.empty()) return parse_options(arguments, folder);
  throw Error(ErrorKind::usage, "unexpected '{}' among the flags", arguments.operands.front());
}

std::string canonical_text(const ConvertOptions& options) {
  std::vector<std::string> words;
  for (const Option& option : table()) {
    for (const std::string& value : option.print(options)) {
      const std::string_view equals = option.flag.syntax.empty() ? "" : "=";
      words.push_back(shell_word(fmt::format("--{}{}{}", option.flag.name, equals, value)));
    }
  }
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace pith
