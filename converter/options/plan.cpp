#include "converter/options/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <iterator>
#include <sstream>

#include "converter/system/contents.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"

namespace pith {
namespace {

using Words = std::vector<std::string>;

int parse_scale(std::string_view text) {
  constexpr int most = HalfOptions::largest_exponent;
  int exponent = 0;
  if (text.starts_with("2^") && read_number(text.substr(2), exponent) && exponent >= -most &&
      exponent <= most) {
    return exponent;
  }
  throw Error(ErrorKind::invalid, "'{}' is no scale; give 2^-{} to 2^{}", text, most, most);
}

void read_node(const Words& words, Plan& plan) {
  const bool may_be_int8 = plan.integers.is_calibrated;
  const bool is_type =
      words[2] == "f16" || words[2] == "f32" || (may_be_int8 && words[2] == "int8");
  if (words.size() > 4 || !is_type) {
    throw Error(ErrorKind::invalid,
                "a node's line has a name, {}f16 or f32, and perhaps a scale, as in "
                "`node fc f16 2^-3`",
                may_be_int8 ? "int8, " : "");
  }
  if (may_be_int8 && !plan.integers.listed.insert(words[1]).second) {
    throw Error(ErrorKind::invalid, "the node '{}' has had a type already", words[1]);
  }
  if (words[2] == "f32") plan.halves.kept_wide.insert(words[1]);
  if (words[2] == "f16") plan.integers.kept_out.insert(words[1]);
  if (words.size() == 4) plan.halves.exponents[words[1]] = parse_scale(words[3]);
}

void read_header(const Words& words, Plan& plan) {
  if (words.size() != 5 || words[1] != "--weights" || words[3] != "--activations" ||
      (words[4] != "int8" && words[4] != "auto")) {
    throw Error(ErrorKind::invalid,
                "the line should be like `calibrated --weights int8 --activations int8`");
  }
  plan.precision = Precision::parse(words[2]);
  plan.integer_activations = plan.integers.is_calibrated = true;
  plan.integers.is_mixed = words[4] == "auto";
}

void read_flags(const Words& words, Plan& plan) {
  plan.integer_activations = words.size() == 5 && words[3] == "--activations" && words[4] == "int8";
  if (words[1] != "--weights" || (words.size() != 3 && !plan.integer_activations)) {
    throw Error(ErrorKind::invalid,
                "the line should be like `flags --weights int5`, and may add `--activations int8`");
  }
  plan.precision = Precision::parse(words[2]);
}

void read_roundings(const Words& words, Plan& plan) {
  Plan::RoundingsFile file = {words[1], 0, 0};
  if (plan.roundings || words.size() != 4 || !read_number(words[2], file.checksum) ||
      !read_number(words[3], file.source_checksum)) {
    throw Error(ErrorKind::invalid,
                "a plan has one line of `roundings`, with a file's name and two checksums");
  }
  plan.roundings = std::move(file);
}

/// Their products with one another must stay within float32.
std::vector<float> parse_numbers(std::span<const std::string> words) {
  std::vector<float> numbers;
  for (const std::string& word : words) {
    char* end = nullptr;
    numbers.push_back(std::strtof(word.c_str(), &end));
    if (*end != '\0' || !(std::abs(numbers.back()) <= Measurement::largest)) {
      throw Error(ErrorKind::invalid, "'{}' is no number of a magnitude up to {:g}", word,
                  Measurement::largest);
    }
  }
  return numbers;
}

using Numbers = std::vector<float> Measurement::*;

/// These are the lines that hold numbers for a tensor's channels.
const std::map<std::string_view, Numbers> lists = {{"scales", &Measurement::scales},
                                                   {"means", &Measurement::means},
                                                   {"directions", &Measurement::directions}};

void read_range(std::span<const std::string> words, Measurement& tensor) {
  tensor.is_dynamic = words.back() == "dynamic";
  const std::vector<float> ends = parse_numbers(words.first(words.size() - tensor.is_dynamic));
  if (ends.size() != 2 || ends[0] > ends[1] || std::max(-ends[0], ends[1]) < Measurement::least) {
    throw Error(ErrorKind::invalid,
                "a range has a lower and a higher end, not both 0, as in `range fc result -1 4`");
  }
  tensor.range = {ends[0], ends[1]};
}

void read_measurement(const Words& words, IntegerOptions& integers) {
  if (!integers.is_calibrated) {
    throw Error(ErrorKind::invalid, "a line that starts with `calibrated` must come before it");
  }
  Measurement& tensor = integers.tensors[words[1] + ' ' + words[2]];
  const std::span rest = std::span(words).subspan(3);
  if (words[0] == "range") return read_range(rest, tensor);
  tensor.*lists.at(words[0]) = parse_numbers(rest);
  if (std::ranges::any_of(tensor.scales, [](float scale) { return scale < Measurement::least; })) {
    throw Error(ErrorKind::invalid, "a channel's scale must be above 0");
  }
}

void read_tensor(const Words& words, std::map<std::string, Precision>& precisions) {
  if (words.size() != 2) {
    throw Error(ErrorKind::invalid, "a line has a name and a precision, as in `fc.weight int8`");
  }
  if (!precisions.emplace(words[0], Precision::parse(words[1])).second) {
    throw Error(ErrorKind::invalid, "'{}' has had a precision already", words[0]);
  }
}

void read_line(const Words& words, Plan& plan) {
  const std::string& kind = words[0];
  if (words.size() > 2 && kind == "node") return read_node(words, plan);
  if (words.size() > 2 && kind == "calibrated") return read_header(words, plan);
  if (words.size() > 2 && kind == "flags") return read_flags(words, plan);
  if (words.size() > 2 && kind == "roundings") return read_roundings(words, plan);
  if (words.size() > 3 && (kind == "range" || lists.contains(kind))) {
    return read_measurement(words, plan.integers);
  }
  read_tensor(words, plan.weights);
}

std::string node_line(const std::string& name, const HalfOptions& halves) {
  const auto exponent = halves.exponents.find(name);
  return fmt::format(
      "node {} {}{}\n", name, halves.kept_wide.contains(name) ? "f32" : "f16",
      exponent != halves.exponents.end() ? fmt::format(" 2^{}", exponent->second) : "");
}

std::string calibration_text(const Plan& plan, std::span<const ProductReport> products) {
  const IntegerOptions& integers = plan.integers;
  std::string text = fmt::format("calibrated --weights {} --activations {}\n",
                                 to_string(plan.precision), integers.is_mixed ? "auto" : "int8");
  text += "# f16 keeps a node out of 8 bits, and f32 out of half floats too.\n";
  std::set<std::string> unlisted = plan.halves.kept_wide;
  unlisted.insert(integers.kept_out.begin(), integers.kept_out.end());
  for (const auto& [name, exponent] : plan.halves.exponents) unlisted.insert(name);
  for (const ProductReport& product : products) {
    if (unlisted.erase(product.name) > 0) {
      text += node_line(product.name, plan.halves);
    } else if (product.form != ByteForm::none) {
      text += fmt::format("node {} int8\n", product.name);
    }
  }
  for (const std::string& pattern : unlisted) text += node_line(pattern, plan.halves);

  text += "# A tensor without a range stays in floats.\n";
  for (const auto& [name, tensor] : integers.tensors) {
    if (!tensor.range) continue;
    text += fmt::format("range {} {} {}{}\n", name, tensor.range->low, tensor.range->high,
                        tensor.is_dynamic ? " dynamic" : "");
  }
  text += "# The rest is by channel. All that is measured holds only with these scales.\n";
  for (const auto& [kind, list] : lists) {
    for (const auto& [name, tensor] : integers.tensors) {
      if ((tensor.*list).empty()) continue;
      text += fmt::format("{} {} {}\n", kind, name, fmt::join(tensor.*list, " "));
    }
  }
  return text;
}

}  // namespace

Plan Plan::read(const std::filesystem::path& path) {
  Plan plan;
  bool is_empty = true;
  std::istringstream lines(read_text_file(path));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    std::istringstream text(line.substr(0, line.find('#')));
    const Words words(std::istream_iterator<std::string>(text), {});
    if (words.empty()) continue;
    is_empty = false;
    try {
      read_line(words, plan);
    } catch (const Error& error) {
      throw Error(ErrorKind::invalid, "{}:{}: {}", path.string(), number, error.what());
    }
  }
  if (is_empty) throw Error(ErrorKind::invalid, "{} names no tensor", path.string());
  const bool has_int8_nodes =
      plan.integers.listed.size() > plan.integers.kept_out.size() + plan.halves.kept_wide.size();
  if (has_int8_nodes && plan.integers.tensors.empty()) {
    throw Error(ErrorKind::invalid, "{} has nodes in 8 bits and no range; is it cut short?",
                path.string());
  }
  if (!plan.integers.is_calibrated) plan.integers = {};
  return plan;
}

std::string Plan::text(std::span<const LayerReport> layers,
                       std::span<const ProductReport> products) const {
  std::string text;
  if (roundings) {
    text += "# This file has the integers that the samples chose, and belongs beside the plan.\n";
    text += fmt::format("roundings {} {} {}\n", roundings->name, roundings->checksum,
                        roundings->source_checksum);
  }
  if (!integers.is_calibrated && (precision != precisions::f32 || integer_activations)) {
    text += fmt::format("flags --weights {}{}\n", to_string(precision),
                        integer_activations ? " --activations int8" : "");
  }
  if (!weights.empty()) text += "# Each weight tensor's precision, for `pith convert --plan`.\n";
  for (const auto& [name, precision] : weights)
    text += fmt::format("{} {}\n", name, to_string(precision));
  if (integers.is_calibrated) return text + calibration_text(*this, products);
  if (layers.empty()) return text;

  text += "# For `pith convert --activations f16 --plan`. f32 keeps a node out of half floats.\n";
  std::set<std::string> unlisted = halves.kept_wide;
  for (const auto& [name, exponent] : halves.exponents) unlisted.insert(name);
  const bool is_all_wide =
      unlisted.empty() &&
      std::ranges::none_of(layers, &std::string_view::empty, &LayerReport::why_wide);
  for (const LayerReport& layer : layers) {
    if (unlisted.erase(layer.name) > 0 || layer.why_wide.empty() || is_all_wide)
      text += node_line(layer.name, halves);
  }
  for (const std::string& pattern : unlisted) text += node_line(pattern, halves);
  return text;
}

}  // namespace pith
