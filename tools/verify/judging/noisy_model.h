// A model whose every rounding is exaggerated at random, as in Monte Carlo arithmetic.
//
// How far a value moves from run to run is its own scale: it is large after a cancellation, a steep
// function or a near tie, and owes nothing to larger values that merely share the tensor.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tools/verify/runtimes/runner.h"

namespace pith::verify {

/// The errors of what a file rounds, as shares of their typical magnitudes.
struct RoundingErrors {
  double weights = 0;
  double caches = 0;
  /// An input that is joined to a layer's bytes, as a past cache is, is rounded to their grid.
  double joined_inputs = 0;
};

class NoisyModel final : public Runner {
 public:
  NoisyModel(const Module& imported, RoundingErrors roundings);

  NamedValues run(const NamedValues& feed) override;

  /// The largest relative error of one float32 operation.
  double level = 0;

 private:
  /// How one value is disturbed.
  struct Site {
    /// Whether a number that rounding has plainly not touched, such as a mask's, stays as it is.
    bool spares_round_numbers = true;
    /// The error of a narrow float, as a share of each element.
    double relative = 0;
    /// The error of rounded weights or caches, as a share of the elements' root mean square.
    double of_typical = 0;
    /// Errors that grow with `level`: in units of that root mean square, and absolute ones.
    double typical_levels = 0;
    double absolute_levels = 0;
  };

  void disturb(Node& node, double weight_noise);
  void disturb_joined_inputs(const Module& module, double noise);
  void disturb_states(const Module& module, double cache_noise);
  void disturb_readers(Value& value, Node& before, Site site);
  Value& disturbed(Value& value, Node& before, Site site);
  template <class Real>
  void add_noise(const Site& site, std::span<const Real> values, size_t channels, Real* results);

  std::vector<Site> sites_;
  uint64_t random_ = 0;
  std::unique_ptr<PithRunner> runner_;
};

}  // namespace pith::verify
