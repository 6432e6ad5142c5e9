// Runs one trial conversion in memory.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/calibrate/probes.h"
#include "tools/verify/judging/output_facts.h"
#include "tools/verify/runtimes/runner.h"

namespace pith::calibrate {

using Facts = std::map<std::string, verify::OutputFacts>;

/// Whether an output of this shape scores the tokens of a vocabulary.
bool is_vocabulary(const Facts& facts, const std::string& output, const Shape& shape);

struct TrialSettings {
  /// The facts of the module as it was imported.
  Facts facts;
  /// Whether evenly spread rows may stand for a state, or for a vocabulary's scores at many tokens.
  /// Whole, those would take several times the memory of the model.
  bool takes_excerpts = false;
  /// The inputs that the module takes as NHWC, and the samples have as the source does.
  std::set<std::string> channels_last = {};
};

class TrialRunner final : public verify::Runner {
 public:
  /// The module must be lowered. The settings and any probes must outlive the runner.
  TrialRunner(const Module& closed, const TrialSettings& settings, Probes* probes = nullptr);
  TrialRunner(const TrialRunner&) = delete;

  NamedValues run(const NamedValues& feed) override;

 private:
  /// Returns views of the session's memory.
  NamedValues outputs();
  /// Starts a new session, and returns the last.
  Session renew_session();
  Constant excerpt(const std::string& output, const Constant& whole) const;

  verify::PithRunner inner_;
  const TrialSettings& settings_;
  Probes* probes_;
};

}  // namespace pith::calibrate
