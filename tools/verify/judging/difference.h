// How far an answer is from the expected one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "converter/onnx/port_value.h"

namespace pith::verify {

/// What an output's last axis holds.
enum class Meaning : uint8_t { plain, logits, probabilities, waveform };

/// How an output's numbers are to be read.
struct Reading {
  Meaning meaning = Meaning::plain;
  /// Whether its integers measure something, as pixels do, and so can be near each other.
  bool has_amounts = false;
  /// Whether its logits may be measurements as well, so that the mean of a row counts.
  bool has_level = false;
};

struct Mean {
  std::optional<double> value() const {
    return count > 0 ? std::optional(sum / count) : std::nullopt;
  }
  void merge(const Mean& other) { *this = {sum + other.sum, count + other.count}; }

  double sum = 0;
  double count = 0;
};

struct Difference {
  /// Takes the worse of each figure, and pools the means.
  void merge(const Difference& other);
  /// Returns one figure for floats and integers alike, which a fault makes infinite.
  double distance() const;

  /// What no tolerance excuses: another type or shape, or NaN and Inf in other places.
  std::string fault;
  /// Whether that is a NaN which the answer lacks.
  bool has_number_for_nan = false;
  /// How many of the expected values are finite, and how many of those are not 0.
  int64_t numbers = 0;
  int64_t nonzeros = 0;
  /// Floats have the largest gap over the largest expected magnitude.
  double error = 0;
  /// The floats' squared gaps over their squared expected values. This and the cosine take each
  /// row of logits less its mean, which softmax ignores, or with `has_level` the worse of both
  /// ways.
  double energy = 0;
  std::optional<double> cosine;
  /// Integers have the share that is equal, and the first that is not.
  std::optional<double> equal_share;
  std::string first_unequal;
  /// Logits and probabilities have the share of rows with the same best class, and KL in nats.
  Mean top_1;
  Mean kl;
  /// Integers have their equal share over all runs.
  Mean labels;
  /// Rows have the share that found a partner.
  Mean matched;
  /// Waveforms have this even where their lengths differ a little, which is a fault.
  std::optional<double> spectral_distance;
};

Difference compare(const PortValue& actual, const PortValue& expected, Reading reading = {});

/// Returns a text such as "f32[1,3]", or "a sequence of 2".
std::string describe(const PortValue& value);

/// Whether they hold tensors of the same types and shapes.
bool are_alike(const PortValue& a, const PortValue& b);

/// Returns a text such as "at [0,1] it is 38, not 12".
std::string inequality(const Constant& actual, const Constant& expected, int64_t index);

}  // namespace pith::verify
