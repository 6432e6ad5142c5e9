#include "tools/verify/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/verify/dropped_entries.h"

namespace pith::verify {
namespace {

/// Where an empty output leaves a state as it was, a foreign runtime shows that state instead.
NamedValues with_empty_outputs(NamedValues answer, const Module& module, const Trial& trial) {
  for (const Module::State& state : module.states) {
    const auto given = trial.feed.find(module.inputs[state.input].name);
    const auto wanted = trial.expected.find(module.output_names[state.output]);
    if (!state.ignores_empty || given == trial.feed.end() || wanted == trial.expected.end())
      continue;
    PortValue& shown = answer.at(wanted->first);
    if (wanted->second.tensors.front().count() == 0 &&
        shown.tensors.front().shape() == given->second.tensors.front().shape()) {
      shown = wanted->second;
    }
  }
  return answer;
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
      answer = with_empty_outputs(std::move(answer), *source.module, trial);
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
    outcome = judge(trial, subject.mode, [&] { return subject.runner->run(trial.feed); });
    if (outcome.mismatch.empty()) continue;
    if (!subject.mode.delegates) {
      outcome.mismatch += fmt::format(", but only without {}'s delegate",
                                      subject.mode.backend->interpreter->runtime);
    }
    break;
  }
  return outcome;
}

Comparison::Outcome Comparison::judge(const Trial& trial, RunMode mode,
                                      FunctionRef<NamedValues()> run) {
  NamedValues answer;
  try {
    answer = with_dropped_entries(*subjects.front().runner, run(), trial.expected);
    if (mode.backend->interpreter)
      answer = with_empty_outputs(std::move(answer), *source.module, trial);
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
