#include "tools/verify/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tools/verify/dropped_entries.h"

namespace pith::verify {
namespace {

/// Where an empty output leaves a state as it was, a foreign runtime shows that state instead.
/// Throws a `RunFailure` unless it is the one that the file was `given`.
NamedValues with_empty_outputs(NamedValues answer, const Comparison& comparison,
                               const NamedValues& expected, const NamedValues& given) {
  const Module& module = *comparison.source.module;
  for (const Module::State& state : module.states) {
    const auto before = given.find(module.inputs[state.input].name);
    const auto wanted = expected.find(module.output_names[state.output]);
    if (!state.ignores_empty || before == given.end() || wanted == expected.end() ||
        wanted->second.tensors.front().count() > 0) {
      continue;
    }
    PortValue& shown = answer.at(wanted->first);
    const OutputFacts& facts = comparison.standard.facts().at(wanted->first);
    const bool is_kept = facts.depends_on_random ? are_alike(shown, before->second)
                                                 : compare(shown, before->second).distance() <=
                                                       tolerance_for({.activation_bits = 32});
    if (!is_kept) {
      throw RunFailure(fmt::format("it changes the state '{}', which an empty '{}' must keep",
                                   before->first, wanted->first));
    }
    shown = wanted->second;
  }
  return answer;
}

/// Whether the earlier way of running was clearly right about all that the later has wrong. It may
/// instead have been excused, or have lost as much and only just kept to the budget.
bool is_alone_wrong(const Comparison::Outcome& later, const Comparison::Outcome& earlier) {
  return std::ranges::all_of(later.outputs, [&](const auto& output) {
    const auto& [name, judgement] = output;
    const Judgement& other = earlier.outputs.at(name);
    return judgement.ruling != Judgement::wrong ||
           (other.ruling == Judgement::right &&
            other.difference.distance() <= judgement.difference.distance() / 2);
  });
}

}  // namespace

std::vector<Subject> subjects_for(const std::filesystem::path& file, const Module& source,
                                  const ConvertOptions& conversion) {
  const BytePorts byte_ports(file, source);
  std::vector<Subject> subjects;
  for (const RunMode mode : run_modes(backend_for(file))) {
    subjects.push_back({runner_for(file, mode, conversion.channels_last), mode});
    subjects.back().runner->byte_ports = byte_ports;
  }
  return subjects;
}

NamedValues states_after(const Module& module, const NamedValues& feed, const NamedValues& answer) {
  NamedValues states;
  for (const Module::State& state : module.states) {
    const std::string& input = module.inputs[state.input].name;
    const PortValue& output = answer.at(module.output_names[state.output]);
    if (!state.ignores_empty || output.tensors.front().count() > 0) {
      states[input] = output;
    } else if (feed.contains(input)) {
      states[input] = feed.at(input);
    }
  }
  return states;
}

Comparison::Comparison(const std::filesystem::path& path, const ConvertOptions& conversion,
                       ReferenceKind kind, const Budgets& budgets, const Grade* grade)
    : source(path, conversion, SourceModel::Positions::as_in_file),
      reference(source, kind),
      standard(*source.module, budgets, grade),
      coverage(*source.module) {}

bool Comparison::differs(const Trial& trial) {
  try {
    Runner& file = *subjects.front().runner;
    NamedValues answer = with_dropped_entries(file, file.run(trial.feed), trial.expected);
    if (subjects.front().mode.backend->interpreter)
      answer = with_empty_outputs(std::move(answer), *this, trial.expected, trial.feed);
    return std::ranges::any_of(answer, [&](const auto& output) {
      const Budget budget = {.max_error = tolerance_for(standard.facts().at(output.first))};
      return !budget.breach(compare(output.second, trial.expected.at(output.first))).empty();
    });
  } catch (const RunFailure&) {
    return true;
  }
}

Comparison::Outcome Comparison::judge(const Trial& trial) {
  Outcome outcome;
  for (const Subject& subject : subjects) {
    const auto run = [&] { return subject.runner->run(trial.feed); };
    const Outcome earlier = std::exchange(outcome, judge(trial, subject.mode, run));
    if (outcome.mismatch.empty()) continue;
    if (!subject.mode.delegates) {
      outcome.mismatch += fmt::format(", {} without {}'s delegate",
                                      is_alone_wrong(outcome, earlier) ? "but only" : "in the run",
                                      subject.mode.backend->interpreter->runtime);
    }
    break;
  }
  return outcome;
}

Comparison::Outcome Comparison::judge(const Trial& trial, RunMode mode,
                                      FunctionRef<NamedValues()> run, NamedValues given) {
  given.insert(trial.feed.begin(), trial.feed.end());
  NamedValues answer;
  try {
    answer = with_dropped_entries(*subjects.front().runner, run(), trial.expected);
    if (mode.backend->interpreter)
      answer = with_empty_outputs(std::move(answer), *this, trial.expected, given);
  } catch (const RunFailure& failure) {
    return {fmt::format("the run fails: {}", failure.what()), {}, mode};
  }
  // Each runtime carries its own states, and so its own errors in them.
  const auto repeat = [&](Runner& runner) {
    NamedValues feed;
    for (const NamedValues& each : trial.earlier) {
      feed.insert(each.begin(), each.end());
      feed = states_after(*source.module, feed, runner.run(feed));
    }
    feed.insert(trial.feed.begin(), trial.feed.end());
    return runner.run(feed);
  };
  Outcome outcome = {
      "", standard.judge({answer, trial.expected, trial.inputs, repeat, trial.recorded}), mode};
  for (const std::string& name : source.module->output_names) {
    const Judgement& judgement = outcome.outputs.at(name);
    if (judgement.ruling != Judgement::wrong || !outcome.mismatch.empty()) continue;
    outcome.mismatch = fmt::format("'{}' is wrong: {}", name, judgement.reason);
  }
  return outcome;
}

}  // namespace pith::verify
