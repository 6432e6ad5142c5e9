// Makes up inputs that a model may well accept.
//
// Nothing short of a run tells whether it does, so the caller tries candidates until the reference
// takes one. Later candidates are plainer: one batch, equal sizes, small positive values.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "converter/onnx/submodel.h"
#include "tools/verify/inputs/input_roles.h"
#include "tools/verify/inputs/size_choice.h"

namespace pith::verify {

/// Whether a session knows the state's first shape, so that the app need not set it.
bool starts_itself(const Module& module, const Module::State& state);

class InputGenerator {
 public:
  /// Each of these sets looks like real inputs, in its own way.
  static constexpr size_t usual_sets = 4;

  /// The module must outlive it.
  InputGenerator(const Module& module, uint64_t seed);

  /// The sets beyond the usual ones probe the model: with other signs and magnitudes, with the
  /// values and sizes that it compares with, and with its switches in other combinations.
  /// Any later set is like the first, with other values.
  size_t set_count() const { return looks_.size(); }
  size_t candidates_per_set() const;

  /// Adds to `given` every input that has no default. Each usual set goes on to other sizes, and
  /// any other starts at those of the last candidate.
  NamedValues next(size_t set, size_t candidate, NamedValues given);
  /// Does the same for one of a series of runs, of which all but the first are given their states.
  NamedValues next_step(size_t step, size_t candidate, NamedValues given);
  /// Whether the feed has made-up entries in a cache that starts empty. No run leaves such ones.
  bool fills_a_cache(const NamedValues& feed, const NamedValues& given) const;

 private:
  Style style_for(size_t set, size_t candidate, bool moves_on);
  NamedValues fill(const Style& style, NamedValues given) const;
  std::map<size_t, Shape> choose_shapes(const Style& style, const NamedValues& given,
                                        SizeChoice& sizes) const;

  const Module& module_;
  uint64_t seed_;
  std::vector<InputRole> roles_;
  std::vector<Look> looks_;
  /// The first shape of each input that is a state, or would be under `--state auto`.
  std::map<size_t, std::vector<Size>> first_shapes_;
  bool has_open_sizes_ = false;
  /// Runtimes disagree on a window that is larger than its input, so that gets no tiny sizes.
  bool pools_ = false;
  /// Each row visits only a few of the leaves.
  bool has_trees_ = false;
  /// Where this set starts on the ladder of sizes, and where the last candidate stood.
  size_t first_rung_ = 0;
  std::optional<size_t> last_rung_;
};

}  // namespace pith::verify
