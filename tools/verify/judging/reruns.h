// Further runs of a source, with noise or in float64, which are made only as they are asked for.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tools/verify/judging/noisy_model.h"
#include "tools/verify/judging/spread.h"

namespace pith::verify {

/// The variants of one source, which all its runs share.
class Variants {
 public:
  /// The module must be as it was imported, and outlive this.
  Variants(const Module& source, RoundingErrors roundings)
      : source_(source), roundings_(roundings) {}

  Runner& noisy(double level);
  Runner& in_float64();

 private:
  const Module& source_;
  RoundingErrors roundings_;
  std::unique_ptr<NoisyModel> noisy_;
  std::unique_ptr<Runner> float64_;
};

/// The reruns of one set of inputs, which all outputs share.
class Reruns {
 public:
  using Repeat = FunctionRef<NamedValues(Runner&)>;

  /// All of these must outlive it.
  Reruns(Variants& variants, Repeat repeat, const NamedValues& expected)
      : variants_(variants), repeat_(repeat), spread_(expected) {}

  /// It comes from noise that covers the longest sums and the loosest functions of any runtime.
  const Spread& spread() const { return spread_; }
  void widen_spread();

  // These are empty where the run fails.

  /// Returns a run with no more noise than good kernels have. Ask for them in order.
  const std::optional<NamedValues>& ordinary(size_t index);
  const std::optional<NamedValues>& in_float64();

 private:
  std::optional<NamedValues> attempt(Runner& runner) const;

  Variants& variants_;
  Repeat repeat_;
  Spread spread_;
  /// How often generous noise has changed a shape.
  int upsets_ = 0;
  std::vector<std::optional<NamedValues>> ordinary_;
  std::optional<NamedValues> float64_;
};

}  // namespace pith::verify
