// The precisions that each weight tensor could have, and the order in which to widen them.
//
// The outputs' error is taken to be a sum over the tensors, each in proportion to the tensor's own
// rounding error. So the widenings can be ordered by the error that each removes for its bytes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "converter/weights/compress.h"
#include "tools/calibrate/countdown.h"

namespace pith::calibrate {

class Ladders {
 public:
  /// One precision of one tensor.
  struct Option {
    Precision precision;
    /// These two are estimates, from some of the rows.
    double bytes = 0;
    /// The squared rounding errors over the squared weights. It is 0 where there is no choice.
    double rounding = 0;
    /// It is made when it is first needed.
    mutable std::optional<Quantizer::Result> rounded = {};
  };

  /// Each tensor's place on its ladder.
  using Rungs = std::vector<size_t>;

  /// Tensors that the options name have only that precision. The tensors must outlive it.
  Ladders(std::span<const WeightTensor> tensors, const WeightOptions& options,
          const ShowProgress& show);

  size_t size() const { return ladders_.size(); }
  const Option& at(const Rungs& rungs, size_t tensor) const {
    return ladders_[tensor][rungs[tensor]];
  }

  const Quantizer::Result& rounded(const Rungs& rungs, size_t tensor) const;

  /// These are the outputs' errors as they are expected.
  double error(const Rungs& rungs, size_t tensor) const;
  double error(const Rungs& rungs) const;
  double bytes(const Rungs& rungs) const;

  /// Takes each tensor's measured part of the outputs' error, where that is more than was expected.
  void learn(const Rungs& rungs, std::span<const double> errors);

  /// Returns the rungs after the first `count` widenings.
  Rungs after(size_t count) const;
  /// Returns the first rungs whose expected error is at most this.
  Rungs first_below(double most_error) const;
  /// Takes the widenings in order. Where one is too large, it takes the later ones that fit.
  Rungs filling(double room) const;
  /// Returns counts of widenings, of which one is within 1% of the bytes of any other count. So the
  /// steps of a bisection do not grow with the model.
  std::vector<size_t> counts_to_try() const;

 private:
  double next_cost(const Rungs& rungs, size_t tensor) const;

  std::span<const WeightTensor> tensors_;
  /// Each runs from the narrowest option on. Each has less error than the last, at a rising price.
  std::vector<std::vector<Option>> ladders_;
  /// The outputs' error over each tensor's rounding.
  std::vector<double> sensitivities_;
  /// The tensors that go up a rung, the best bargain first.
  std::vector<size_t> widenings_;
};

}  // namespace pith::calibrate
