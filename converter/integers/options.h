// What calibration has measured for 8-bit activations, as a plan holds it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace pith {

/// The reals that the bytes of a tensor are to cover.
struct ValueRange {
  float low = 0;
  float high = 0;
};

/// What is known of one tensor. Its range and means are those that it has once it is scaled.
struct Measurement {
  /// Magnitudes beyond these are a mask's, or as good as zero.
  static constexpr float least = 1e-18F;
  static constexpr float largest = 1e18F;

  /// A tensor without one stays in floats.
  std::optional<ValueRange> range = {};
  /// Whether it had better do without its range, where the format allows. Dense layers then
  /// quantize each of its rows as they run, and convolutions read its floats.
  bool is_dynamic = false;
  /// The factors for the channels of the `ChannelGroup` that it leads.
  std::vector<float> scales = {};
  /// Each channel's mean, for the biases of the products that read it.
  std::vector<float> means = {};
  /// See `Quantizer`.
  std::vector<float> directions = {};
};

struct IntegerOptions {
  /// Whether the activations have ranges, from samples or a plan. Otherwise they are dynamic.
  bool is_calibrated = false;
  /// Whether each layer has its own type. One in 8 bits then takes its weights along.
  bool is_mixed = false;
  /// The keys are those of `TensorNames`.
  std::map<std::string, Measurement> tensors = {};
  /// The layers that stay out of 8 bits, and may be half floats.
  std::set<std::string> kept_out = {};
  /// All that a plan gives a type, so that a misspelt name shows.
  std::set<std::string> listed = {};
  /// If it names products, all else stays in floats. They keep the forms that they have among the
  /// others, as do the nodes up to the next product.
  std::set<std::string> on_trial = {};
};

}  // namespace pith
