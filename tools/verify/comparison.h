// A converted file beside its source, ready to be run on any inputs.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/verify/inputs/coverage.h"
#include "tools/verify/judging/judge.h"
#include "tools/verify/runtimes/scratch.h"
#include "tools/verify/source/reference.h"

namespace pith::verify {

/// One set of inputs with its right answer.
struct Trial {
  std::string origin;
  Inputs inputs = Inputs::given;
  NamedValues feed;
  NamedValues expected;
  /// The outputs whose expected values were recorded.
  Names recorded;
  /// The feeds of the runs that left the states which this one takes.
  std::vector<NamedValues> earlier;
};

/// One way of running the file.
struct Subject {
  std::unique_ptr<Runner> runner;
  RunMode mode;
};

/// Returns each way in which an app might run the file.
std::vector<Subject> subjects_for(const std::filesystem::path& file, const Module& source,
                                  const ConvertOptions& conversion);

/// Returns the module's state inputs for the run after the one that took `feed` and gave `answer`.
NamedValues states_after(const Module& module, const NamedValues& feed, const NamedValues& answer);

struct Comparison {
  struct Outcome {
    /// It is empty if nothing is wrong.
    std::string mismatch;
    std::map<std::string, Judgement> outputs;
    RunMode mode;
  };

  Comparison(const std::filesystem::path& path, const ConvertOptions& conversion,
             ReferenceKind kind, const Budgets& budgets, const Grade* grade);

  /// Whether the first subject fails or is beyond the default tolerance, whatever the reason.
  bool differs(const Trial& trial);
  /// Runs the subjects, until one is wrong.
  Outcome judge(const Trial& trial);
  /// Judges what `run` returns instead. `given` has the states that the file takes in place of
  /// the trial's.
  Outcome judge(const Trial& trial, RunMode mode, FunctionRef<NamedValues()> run,
                NamedValues given = {});

  /// It holds the files of a source that was altered.
  std::unique_ptr<ScratchFolder> folder;
  SourceModel source;
  Reference reference;
  Judge standard;
  Coverage coverage;
  std::vector<Subject> subjects;
};

}  // namespace pith::verify
