// The forms that the values of conversion flags take. Each parses into a field of the options, and
// prints that field so that it parses back. A field at its default prints nothing.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "converter/options/options.h"
#include "converter/options/plan.h"
#include "converter/ports/names.h"
#include "converter/weights/roundings.h"
#include "optimizer/errors/suggestions.h"
#include "optimizer/ir/spelling.h"

namespace pith::syntax {

/// A flag with all the values that it was given, of which there is at least one.
struct Given {
  /// Reads the values as NAME=VALUE. A name may hold any character, so the last "=" divides.
  std::map<std::string, std::string> settings() const {
    std::map<std::string, std::string> all;
    for (const std::string& setting : values) {
      const size_t equals = setting.rfind('=');
      if (equals == std::string::npos || equals == 0) flag.refuse(setting);
      const std::string value = setting.substr(equals + 1);
      const auto& [name, first] = *all.emplace(setting.substr(0, equals), value).first;
      if (first == value) continue;
      throw Error(ErrorKind::usage, "--{} gives '{}' both {} and {}", flag.name, name, first,
                  value);
    }
    return all;
  }

  int64_t integer(std::string_view text, int64_t least, int64_t most,
                  std::string_view noun = "value") const {
    int64_t number = 0;
    if (!read_number(text, number) || number < least || number > most) flag.refuse(text, noun);
    return number;
  }

  const Flag& flag;
  std::span<const std::string> values;
  /// The folder that relative paths start from.
  std::filesystem::path folder;
};

/// The values with which a flag is recorded. A switch that is on has one empty value.
using Printed = std::vector<std::string>;

template <class Field>
struct Syntax {
  void (*parse)(const Given& given, Field& field);
  Printed (*print)(const Field& field, const Field& by_default);
};

using Names = std::vector<std::string>;
using Images = std::map<std::string, ImageOptions>;
using Precisions = std::map<std::string, Precision>;

Printed unless(bool is_default, const auto& value) {
  return is_default ? Printed() : Printed{fmt::to_string(value)};
}

/// Prints a map as NAME=VALUE, without the entries whose value is spelled as nothing.
Printed as_settings(const auto& map, const auto& spell) {
  Printed printed;
  for (const auto& [name, value] : map) {
    const std::string text = spell(value);
    if (!text.empty()) printed.push_back(fmt::format("{}={}", name, text));
  }
  return printed;
}

inline Printed joined(Printed first, const Printed& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline int64_t parse_size(const Given& given, std::string_view text, int64_t least = 0) {
  return given.integer(text, least, limits::tensor_bytes, "size");
}

/// Returns nothing for a text that is not meant as a range.
inline std::optional<SizeRange> parse_range(const Given& given, std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::nullopt;
  const SizeRange range = {parse_size(given, text.substr(0, dots)),
                           parse_size(given, text.substr(dots + 2))};
  if (range.least > range.most) throw Error(ErrorKind::usage, "the range {} is empty", text);
  return range;
}

inline std::string range_text(SizeRange range) {
  return fmt::format("{}..{}", range.least, range.most);
}

/// Reads a decimal number, or a fraction of two.
inline float parse_number(const Given& given, const std::string& text) {
  char* end = nullptr;
  double number = std::strtod(text.c_str(), &end);
  if (*end == '/') number /= std::strtod(end + 1, &end);
  if (text.empty() || *end != '\0' || !std::isfinite(static_cast<float>(number))) {
    given.flag.refuse(text, "number");
  }
  return static_cast<float>(number);
}

template <std::vector<float> ImageOptions::* numbers>
constexpr Syntax<Images> by_channel = {
    [](const Given& given, Images& images) {
      for (const auto& [name, list] : given.settings()) {
        if (!images.contains(name)) {
          throw Error(ErrorKind::usage, "--{} needs --image {}=PIXELS", given.flag.name, name);
        }
        for (const std::string& text : split_at_commas({&list, 1})) {
          (images[name].*numbers).push_back(parse_number(given, text));
        }
      }
    },
    [](const Images& images, const Images&) {
      return as_settings(images, [](const ImageOptions& image) {
        return fmt::to_string(fmt::join(image.*numbers, ","));
      });
    }};

template <class List>
constexpr Syntax<List> one_by_one = {
    [](const Given& given, List& list) { list = List(given.values.begin(), given.values.end()); },
    [](const List& list, const List&) { return Printed(list.begin(), list.end()); }};

inline const Syntax<bool> on_or_off = {
    [](const Given& given, bool& is_on) {
      const std::string text = lower_case(given.values.back());
      is_on = std::set<std::string_view>{"true", "t", "yes", "y", "1"}.contains(text);
      if (is_on || std::set<std::string_view>{"false", "f", "no", "n", "0"}.contains(text)) return;
      given.flag.refuse(given.values.back());
    },
    [](const bool& is_on, const bool&) { return unless(!is_on, ""); }};

inline const Syntax<std::optional<int64_t>> count = {
    [](const Given& given, auto& number) {
      number = given.integer(given.values.back(), 0, INT64_MAX);
    },
    [](const auto& number, const auto&) { return unless(!number, number.value_or(0)); }};

inline const Syntax<int64_t> mebibytes = {
    [](const Given& given, auto& bytes) {
      bytes = given.integer(given.values.back(), 0, UINT32_MAX) << 20;
    },
    [](const auto& bytes, const auto& usual) { return unless(bytes == usual, bytes >> 20); }};

/// These three take one value for each use of the flag.
inline const Syntax<Names> names = one_by_one<Names>;
inline const Syntax<std::set<std::string>> name_set = one_by_one<std::set<std::string>>;

inline const Syntax<std::vector<std::filesystem::path>> paths = {
    [](const Given& given, auto& list) {
      for (const std::string& path : given.values) list.push_back(given.folder / path);
    },
    // The bytes of a file must not depend on where its sources lie.
    [](const auto& list, const auto&) {
      Printed printed;
      for (const std::filesystem::path& path : list) printed.push_back(path.filename().string());
      return printed;
    }};

/// It takes lists with commas, in any order.
inline const Syntax<Names> name_list = {
    [](const Given& given, Names& list) { list = split_at_commas(given.values); },
    [](const Names& list, const Names&) {
      return unless(list.empty(), fmt::join(std::set(list.begin(), list.end()), ","));
    }};

inline const Syntax<std::map<std::string, std::string>> settings = {
    [](const Given& given, auto& map) { map = given.settings(); },
    [](const auto& map, const auto&) {
      Printed printed;
      for (const auto& [name, value] : map) printed.push_back(fmt::format("{}={}", name, value));
      return printed;
    }};

/// One output may feed several inputs, so the inputs are the keys.
inline const Syntax<std::map<std::string, std::string>> wires = {
    [](const Given& given, auto& sources) {
      for (const std::string& wire : given.values) {
        const auto [output, input] = *Given{given.flag, {&wire, 1}}.settings().begin();
        if (input.empty()) given.flag.refuse(wire);
        const std::string& first = sources.emplace(input, output).first->second;
        if (first == output) continue;
        throw Error(ErrorKind::usage, "--wire feeds '{}' from both '{}' and '{}'", input, first,
                    output);
      }
    },
    [](const auto& sources, const auto&) {
      Printed printed;
      for (const auto& [input, output] : sources)
        printed.push_back(fmt::format("{}={}", output, input));
      return printed;
    }};

inline const Syntax<Math> math = {
    [](const Given& given, Math& mode) {
      const std::vector<std::string_view> known(math_names.begin(), math_names.end());
      mode = static_cast<Math>(choose("--math mode", given.values.back(), known));
    },
    // Every file says what it was optimized under.
    [](const Math& mode, const Math&) {
      return Printed{std::string(math_names[static_cast<size_t>(mode)])};
    }};

inline const Syntax<ImportOptions> shapes = {
    [](const Given& given, ImportOptions& options) {
      for (const auto& [name, sizes] : given.settings()) {
        std::vector<int64_t>& shape = options.shapes[name];
        for (const std::string& size : split_at_commas({&sizes, 1})) {
          const std::optional<SizeRange> range = parse_range(given, size);
          if (range) options.axis_ranges[name][shape.size()] = *range;
          shape.push_back(range ? -1 : parse_size(given, size, -1));
        }
      }
    },
    [](const ImportOptions& options, const ImportOptions&) {
      Printed printed;
      for (const auto& [name, shape] : options.shapes) {
        Names axes;
        for (const int64_t size : shape) axes.push_back(std::to_string(size));
        if (const auto ranges = options.axis_ranges.find(name);
            ranges != options.axis_ranges.end()) {
          for (const auto& [axis, range] : ranges->second) axes.at(axis) = range_text(range);
        }
        printed.push_back(fmt::format("{}={}", name, fmt::join(axes, ",")));
      }
      return printed;
    }};

inline const Syntax<ImportOptions> dimensions = {
    [](const Given& given, ImportOptions& options) {
      for (const auto& [name, size] : given.settings()) {
        if (const std::optional<SizeRange> range = parse_range(given, size)) {
          options.ranges[name] = *range;
        } else {
          options.dimensions[name] = parse_size(given, size);
        }
      }
    },
    [](const ImportOptions& options, const ImportOptions&) {
      return joined(as_settings(options.ranges, range_text),
                    as_settings(options.dimensions, [](int64_t n) { return std::to_string(n); }));
    }};

inline const Syntax<Images> pixels = {
    [](const Given& given, Images& images) {
      for (const auto& [name, text] : given.settings()) {
        const size_t colon = std::min(text.find(':'), text.size());
        const ImageOptions& image =
            images[name] = {text.substr(0, colon), text.substr(std::min(colon + 1, text.size()))};
        if (image.pixels.empty() ||
            (image.pixels + image.channels).find_first_not_of("rgbay") != std::string::npos) {
          given.flag.refuse(text, "order of r, g, b, a and y (grey)");
        }
      }
    },
    [](const Images& images, const Images&) {
      return as_settings(images, [](const ImageOptions& image) {
        return image.pixels + (image.channels.empty() ? "" : ":") + image.channels;
      });
    }};

inline const Syntax<Images> means = by_channel<&ImageOptions::mean>;
inline const Syntax<Images> scales = by_channel<&ImageOptions::scale>;

inline const Syntax<StateOptions> states = {[](const Given& given, StateOptions& options) {
                                              Names pairs(given.values.begin(), given.values.end());
                                              options.automatic = std::erase(pairs, "auto") > 0;
                                              options.pairs = Given{given.flag, pairs}.settings();
                                            },
                                            [](const StateOptions& options, const StateOptions&) {
                                              return joined(unless(!options.automatic, "auto"),
                                                            settings.print(options.pairs, {}));
                                            }};

inline const Syntax<WeightOptions> weights = {
    [](const Given& given, WeightOptions& options) {
      options.automatic = given.values.back() == "auto";
      if (!options.automatic) options.precision = Precision::parse(given.values.back());
    },
    [](const WeightOptions& options, const WeightOptions& usual) {
      return unless(options.precision == usual.precision, to_string(options.precision));
    }};

inline const Syntax<ConvertOptions> activations = {
    [](const Given& given, ConvertOptions& options) {
      const std::string& type = given.values.back();
      choose("--activations type", type, {"f32", "f16", "int8", "auto"});
      options.integers.is_mixed = type == "auto";
      options.weights.integer_activations = type == "int8" || type == "auto";
      options.halves.use =
          type == "f16" || type == "auto" ? HalfOptions::Use::everywhere : HalfOptions::Use::never;
    },
    [](const ConvertOptions& options, const ConvertOptions&) {
      if (options.integers.is_mixed) return Printed{"auto"};
      if (options.weights.integer_activations) return Printed{"int8"};
      const HalfOptions::Use use = options.halves.use;
      return unless(use == HalfOptions::Use::as_source,
                    use == HalfOptions::Use::never ? "f32" : "f16");
    }};

inline const Syntax<std::optional<ElementType>> ports = {
    [](const Given& given, auto& type) {
      const bool is_signed = choose("--ports type", given.values.back(), {"int8", "uint8"}) == 0;
      type = is_signed ? ElementType::i8 : ElementType::u8;
    },
    [](const auto& type, const auto&) {
      return unless(!type, type == ElementType::i8 ? "int8" : "uint8");
    }};

inline const Syntax<std::optional<ElementType>> cache = {
    [](const Given& given, auto& type) {
      const bool is_half = choose("--cache type", given.values.back(), {"f16", "int8"}) == 0;
      type = is_half ? ElementType::f16 : ElementType::i8;
    },
    [](const auto& type, const auto&) {
      return unless(!type, type == ElementType::f16 ? "f16" : "int8");
    }};

inline const Syntax<Precisions> precisions = {
    [](const Given& given, Precisions& named) {
      for (const auto& [name, text] : given.settings()) named[name] = Precision::parse(text);
    },
    [](const Precisions& named, const Precisions&) {
      return as_settings(named, [](Precision precision) { return to_string(precision); });
    }};

inline const Syntax<std::set<std::string>> kept_layers = {
    [](const Given& given, std::set<std::string>& names) {
      names.insert(given.values.begin(), given.values.end());
    },
    name_set.print};

inline const Syntax<std::map<std::string, int>> exponents = {
    [](const Given& given, std::map<std::string, int>& named) {
      constexpr int most = HalfOptions::largest_exponent;
      const std::string noun = fmt::format("exponent from -{0} to {0}", most);
      for (const auto& [name, text] : given.settings()) {
        named[name] = static_cast<int>(given.integer(text, -most, most, noun));
      }
    },
    [](const std::map<std::string, int>& named, const std::map<std::string, int>&) {
      return as_settings(named, [](int exponent) { return std::to_string(exponent); });
    }};

/// It reads a file of `precisions`, `kept_layers` and `exponents`, which then print them. What
/// calibration has measured is not recorded.
inline const Syntax<ConvertOptions> plan = {
    [](const Given& given, ConvertOptions& options) {
      if (given.values.back().empty()) return;
      const std::filesystem::path path = given.folder / given.values.back();
      Plan plan = Plan::read(path);
      if (const auto& file = plan.roundings) {
        options.weights.roundings = std::make_shared<const Roundings>(
            Roundings::read(path.parent_path() / file->name, file->checksum));
        options.weights.source_checksum = file->source_checksum;
      }
      options.weights.named = std::move(plan.weights);
      options.halves.kept_wide = std::move(plan.halves.kept_wide);
      options.halves.exponents = std::move(plan.halves.exponents);
      // A plan from samples needs no other flag.
      if (plan.integer_activations && options.halves.use == HalfOptions::Use::as_source) {
        const Names type = {plan.integers.is_mixed ? "auto" : "int8"};
        activations.parse({given.flag, type}, options);
      }
      if (options.weights.precision == precisions::f32) options.weights.precision = plan.precision;
      if (!plan.integers.is_calibrated) return;
      if (!options.weights.integer_activations) {
        throw Error(ErrorKind::usage, "a plan with ranges needs --activations int8 or auto");
      }
      plan.integers.is_mixed = options.integers.is_mixed;
      options.integers = std::move(plan.integers);
    },
    [](const ConvertOptions&, const ConvertOptions&) { return Printed(); }};

}  // namespace pith::syntax
