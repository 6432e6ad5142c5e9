// Measures how near a trial's answers on the samples are to those of the exact model.
//
// Samples are read one at a time, and only so many exact answers are kept as fit a fixed budget, so
// memory does not grow with the number of samples.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tools/calibrate/countdown.h"
#include "tools/calibrate/trial_runner.h"
#include "tools/verify/inputs/given_sets.h"

namespace pith::calibrate {

/// What a trial loses on some samples. A run that fails, or an output of another shape or with NaN
/// in other places, is ruined: its energy and harm are 1, and its other figures are 0.
struct Loss {
  /// The figure that `--min-cosine` bounds.
  double least() const { return std::min(cosine, alike); }
  /// A scale that is off counts as it does for `verify`.
  bool keeps(double min_cosine) const {
    return least() >= min_cosine && 1 - scaled_cosine <= 2 * (1 - min_cosine);
  }

  /// The outputs' squared error relative to their values, and their share of unequal labels, as a
  /// mean over the samples. Those of independent causes roughly add up. Where some outputs are
  /// logits or probabilities, only those count.
  double energy = 0;
  /// The same, but the scores of a vocabulary count with their KL.
  double harm = 0;
  /// The worst cosine of any output.
  double cosine = 1;
  /// The same, or less where an output's scale is off.
  double scaled_cosine = 1;
  /// The least share of any output's labels that are equal, or of its rows that found a partner.
  double alike = 1;
  /// The sample with the lowest `least`.
  size_t worst_sample = 0;
  /// Whether anything was compared. Outputs that differ from run to run are not.
  bool is_measured = false;
};

/// Lowers an optimized module in place, as a conversion without flags does.
Module& lowered(Module& optimized);
/// Does that, and loads it.
std::unique_ptr<verify::PithRunner> load_trial(Module& optimized);

/// Runs a model that is not rounded, so that a failure is the sample's. Throws an `Error`.
NamedValues run_sample(verify::Runner& runner, const verify::DataSet& sample);

class Fidelity {
 public:
  /// The samples must outlive it. The facts are those of the module as it was imported.
  Fidelity(const verify::DataSets& samples, std::map<std::string, verify::OutputFacts> facts,
           std::unique_ptr<verify::Runner> exact);

  /// Returns the indices of at most `most` evenly spread samples.
  std::vector<size_t> spread(size_t most) const;
  /// Does the same with only as many as a steady `energy` takes, which is few for large outputs.
  std::vector<size_t> telling(size_t most);

  /// These throw an `Error` if the exact model cannot run a sample.
  Loss loss(verify::Runner& trial, size_t sample);
  Loss loss(verify::Runner& trial, std::span<const size_t> samples, const ShowProgress& show = {});
  Loss loss_on_all(verify::Runner& trial, const ShowProgress& show = {});

  struct Found {
    size_t candidate;
    /// It is that on all samples.
    Loss loss;
  };

  /// Of `count` ever more exact candidates, returns the first whose loss on each sample is allowed,
  /// or else the last. It bisects on the samples that have proved hard, so few candidates run all.
  Found first_allowed(size_t count, FunctionRef<std::unique_ptr<verify::Runner>(size_t)> load,
                      FunctionRef<bool(const Loss&)> allows, const ShowProgress& show);

 private:
  /// Returns the exact outputs, without those that differ from run to run.
  NamedValues expected_for(size_t sample, const verify::DataSet& set);
  Loss compared(const NamedValues& answer, const NamedValues& expected) const;

  const verify::DataSets& samples_;
  std::map<std::string, verify::OutputFacts> facts_;
  std::unique_ptr<verify::Runner> exact_;
  std::map<size_t, NamedValues> kept_;
  size_t kept_bytes_ = 0;
  /// The last answer that `kept_` had no room for.
  std::optional<std::pair<size_t, NamedValues>> latest_;
};

}  // namespace pith::calibrate
