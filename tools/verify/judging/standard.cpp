#include "tools/verify/judging/standard.h"

#include <algorithm>

#include "converter/convert.h"
#include "converter/ports/names.h"

namespace pith::verify {
namespace {

// clang-format off
//                             noise   rows  outliers cosine lesser KL     top-1 matched spectral
constexpr Grade halves      = {0x1p-9, 0.01, 0.001,   0.99,  0.99,  0.01,  0.95, 0.9,    0.1};
constexpr Grade half_sums   = {0x1p-8, 0.01, 0.001,   0.999, 0.999, 0.002, 0.95, 0.9,    0.1,
    "The file computes in half floats. pith convert --samples rescales or widens the layers that "
    "overflow or lose the most, and --save-plan keeps its choice for --plan."};
constexpr Grade bytes       = {0x1p-4, 0.05, 0.003,   0.99,  0.98,  0.1,   0.9,  0.8,    0.3};
constexpr Grade six_bits    = {0.1,    0.06, 0.006,   0.985, 0.97,  0.2,   0.85, 0.75,   0.35};
constexpr Grade five_bits   = {0.15,   0.08, 0.01,    0.975, 0.95,  0.3,   0.8,  0.7,    0.4};
constexpr Grade nibbles     = {0x1p-2, 0.1,  0.02,    0.95,  0.9,   0.5,   0.7,  0.6,    0.5};
// clang-format on
constexpr Grade byte_sums = [] {
  Grade grade = bytes;
  grade.join_noise = 0x1p-7;
  grade.advice =
      "The file computes in 8 bits. If it is calibrated, give --inputs that are like its samples. "
      "--activations auto widens the layers that lose the most.";
  return grade;
}();
/// This stands for weights that are not rounded, beside a cache that is.
constexpr Grade floats = {};

/// The coarser of the two sets the budgets.
constexpr Grade with_cache(const Grade& weights, const Grade& cache) {
  const bool cache_decides = cache.weight_noise > weights.weight_noise;
  Grade grade = cache_decides ? cache : weights;
  if (cache_decides) grade.advice = "The file's KV caches are narrow. A wider --cache loses less.";
  grade.weight_noise = weights.weight_noise;
  grade.join_noise = weights.join_noise;
  grade.cache_noise = cache.weight_noise;
  return grade;
}

template <const Grade& weights>
const Grade* beside(std::optional<ElementType> cache) {
  static constexpr Grade half_cache = with_cache(weights, halves);
  static constexpr Grade byte_cache = with_cache(weights, bytes);
  if (!cache) return &weights != &floats ? &weights : nullptr;
  return cache == ElementType::f16 ? &half_cache : &byte_cache;
}

bool sums_half_floats(const std::filesystem::path& file) {
  return std::ranges::any_of(describe_file(file).operators, [](const auto& count) {
    const std::optional<Op> op = operator_named(count.first);
    return op && has(*op, trait::half_product);
  });
}

}  // namespace

std::optional<Budget> Budgets::chosen_for(const std::string& output) const {
  if (named.contains(output)) return named.at(output);
  const std::string* longest = nullptr;
  for (const auto& [pattern, budget] : named) {
    if (matches(pattern, output) && (longest == nullptr || pattern.size() > longest->size())) {
      longest = &pattern;
    }
  }
  if (longest != nullptr) return named.at(*longest);
  return common.bounds().empty() ? std::nullopt : std::optional(common);
}

const Grade* Grade::of(const std::filesystem::path& file, const ConvertOptions& options) {
  const WeightOptions& weights = options.weights;
  int bits = std::min(weights.precision.bits, weights.integer_activations ? 8 : 32);
  for (const auto& [name, precision] : weights.named) bits = std::min(bits, precision.bits);
  const std::optional<ElementType> cache = options.cache;
  if (bits >= 16 && sums_half_floats(file)) return beside<half_sums>(cache);
  if (bits == 8 && weights.integer_activations) return beside<byte_sums>(cache);
  if (bits <= 4) return beside<nibbles>(cache);
  if (bits == 5) return beside<five_bits>(cache);
  if (bits == 6) return beside<six_bits>(cache);
  if (bits == 8) return beside<bytes>(cache);
  return bits < 32 ? beside<halves>(cache) : beside<floats>(cache);
}

const Grade& Grade::of_bytes() { return bytes; }

Budget Grade::budget_for(const OutputFacts& facts) const {
  if (facts.row_axis) return {.min_matched = matched};
  if (facts.reading.meaning == Meaning::waveform)
    return {.max_spectral_distance = spectral_distance};
  if (facts.has_classes) return {.min_cosine = lesser_cosine, .max_kl = kl};
  if (facts.has_labels) return {.min_top_1 = top_1};
  return {.min_cosine = facts.is_state ? lesser_cosine : cosine};
}

double tolerance_for(const OutputFacts& facts) {
  return facts.activation_bits == 8 ? 5e-2 : facts.activation_bits == 16 ? 1e-2 : 1e-3;
}

}  // namespace pith::verify
