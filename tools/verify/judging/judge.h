// Decides whether a file's answer is right.
//
// Unless users chose a budget, each value must lie within its own scale, which a `NoisyModel`
// shows, and the whole output within the default budget. Where rounding alone breaks that budget,
// float64 settles whether the file is as exact as its reference. A quantized output may also
// have `Flips`.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tools/verify/judging/flips.h"
#include "tools/verify/judging/reruns.h"
#include "tools/verify/judging/standard.h"

namespace pith::verify {

/// Where a run's inputs came from.
enum class Inputs : uint8_t {
  given,
  generated,
  /// They are generated, with entries in a KV cache that no run would leave there.
  with_made_up_cache,
  /// They reach a corner of the model, and say nothing of its fidelity.
  contrived,
};

struct Answers {
  const NamedValues& actual;
  const NamedValues& expected;
  Inputs inputs;
  /// Repeats the run in another runtime.
  Reruns::Repeat repeat;
  /// The outputs that were recorded, and so owe nothing to random numbers in this run.
  Names recorded = {};
};

struct Judgement {
  enum Ruling : uint8_t { right, wrong, not_compared };

  Ruling ruling = right;
  /// Why it is wrong or was not compared. Of a right one, it is a remark or empty.
  std::string reason;
  Difference difference;
  /// Whether only a rounding to 8 bits that fell the other way can explain it, although none did
  /// between the reference and float64. That happens to a right file now and then.
  bool is_suspect = false;
};

class Judge {
 public:
  /// The module must be as it was imported, and outlive this. `grade` is null for an exact file.
  /// Throws a usage error for a budget that names no output.
  Judge(const Module& source, Budgets budgets, const Grade* grade);

  std::map<std::string, Judgement> judge(const Answers& answers);

  const std::map<std::string, OutputFacts>& facts() const { return facts_; }
  const Grade* grade() const { return grade_; }
  Budget budget_for(const std::string& output) const;
  /// Whether a lossy file must keep the output's budget on such inputs.
  bool holds_to_budget(const std::string& output, Inputs inputs) const;

 private:
  class OfOutput;

  Budgets budgets_;
  const Grade* grade_;
  std::map<std::string, OutputFacts> facts_;
  Variants variants_;
  /// Those of all runs so far, since an output of a few values shows no trend in one.
  std::map<std::string, Flips> flips_;
};

}  // namespace pith::verify
