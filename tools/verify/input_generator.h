// Makes up inputs that a model may well accept.
//
// Nothing short of a run tells whether it does, so the caller tries candidates until the reference
// takes one. Later candidates are plainer: one batch, equal sizes, small positive values.
#pragma once

#include <cstdint>
#include <vector>

#include "converter/onnx/submodel.h"
#include "tools/verify/input_roles.h"

namespace pith::verify {

class InputGenerator {
 public:
  /// The module must outlive it.
  InputGenerator(const Module& module, uint64_t seed);

  /// Returns how many different sets it takes to vary every size and switch.
  size_t set_count() const { return varies_ ? 4 : 2; }
  size_t candidates_per_set() const;

  /// Adds to `given` every input that has no default. Each call goes on to other sizes.
  NamedValues next(size_t set, size_t candidate, NamedValues given);

 private:
  const Module& module_;
  uint64_t seed_;
  std::vector<InputRole> roles_;
  bool has_open_sizes_ = false;
  bool varies_ = false;
  /// Runtimes disagree on a window that is larger than its input, so that gets no tiny sizes.
  bool pools_ = false;
  /// Where this set starts on the ladder of sizes, and where the last candidate stood.
  size_t first_rung_ = 0;
  size_t next_rung_ = 0;
};

}  // namespace pith::verify
