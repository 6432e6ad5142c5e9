// How far an answer is from the expected one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "converter/onnx/port_value.h"

namespace pith::verify {

/// What an output's last axis holds.
enum class Meaning : uint8_t { plain, logits, probabilities };

struct Difference {
  /// Takes the worse of each figure, or for `top_1` and `kl` the mean over all rows.
  void merge(const Difference& other);

  /// What no tolerance excuses: another type or shape, or NaN and Inf in other places.
  std::string fault;
  /// Floats have the largest gap, and that over the largest expected magnitude.
  double gap = 0;
  double error = 0;
  /// The floats' squared gaps over their squared expected values. This and the cosine take each
  /// row of logits less its mean, which softmax ignores.
  double energy = 0;
  std::optional<double> cosine;
  /// Integers have the share that is equal, and the first that is not.
  std::optional<double> equal_share;
  std::string first_unequal;
  /// Logits and probabilities have the share of rows with the same best class, and KL in nats.
  int64_t rows = 0;
  double top_1 = 0;
  double kl = 0;
};

Difference compare(const PortValue& actual, const PortValue& expected,
                   Meaning meaning = Meaning::plain);

/// What a right answer keeps to. With a tolerance, integers must be equal.
struct Bounds {
  bool admit(const Difference& difference) const;

  std::optional<double> tolerance;
  /// It is also the least share of integers that must be equal.
  std::optional<double> min_cosine;
  /// A gap up to this is within any tolerance.
  double negligible_gap = 0;
};

/// Returns a text such as "f32[1,3]", or "a sequence of 2".
std::string describe(const PortValue& value);

}  // namespace pith::verify
