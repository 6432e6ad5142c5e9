#include "tools/verify/tracing/trace.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/system/output_file.h"
#include "tools/verify/judging/judge.h"
#include "tools/verify/runtimes/scratch.h"
#include "tools/verify/tracing/subgraph_runs.h"

namespace pith::verify {
namespace {

/// Returns a number up to `bad` at which something holds, and just below which it does not. It is
/// known to hold at `bad`, and not at `good`.
int64_t bisect(int64_t good, int64_t bad, const auto& holds) {
  while (bad - good > 1) {
    const int64_t middle = good + (bad - good) / 2;
    (holds(middle) ? bad : good) = middle;
  }
  return bad;
}

NamedValues merged(NamedValues values, const NamedValues& others) {
  values.insert(others.begin(), others.end());
  return values;
}

enum class Scrutiny : uint8_t {
  /// An answer is wrong if `verify` would say so.
  usual,
  /// It is wrong if it is off by more than a few operations' rounding.
  fine,
};

/// One model, converted, beside its reference.
class Trial {
 public:
  Trial(const Submodel& model, const Treatment& treatment, Reference& reference)
      : reference_(reference.runner_of(model)) {
    Imported imported = model.import(treatment.options.import);
    throw_if_problems(imported.report);
    Module& module = *imported.module;
    source_ = module.clone();
    judge_.emplace(*source_, Budgets{.common = {.max_error = treatment.tolerance}}, nullptr);
    const Backend& backend = *treatment.mode.backend;
    Conversion conversion = {module, treatment.options, imported.report};
    compile(conversion, backend);
    const std::filesystem::path file = folder_ / fmt::format("model{}", backend.extension);
    Output output(file, backend.output);
    backend.write(conversion, output);
    output.commit();
    hits = conversion.rule_hits;
    converted_ = runner_for(file, treatment.mode);
  }

  bool is_wrong(const NamedValues& feed, Scrutiny scrutiny) {
    expected = reference_->run(feed);
    NamedValues actual;
    try {
      actual = converted_->run(feed);
    } catch (const RunFailure&) {
      return true;
    }
    if (scrutiny == Scrutiny::fine) {
      return std::ranges::any_of(judge_->facts(), [&](const auto& output) {
        const auto& [name, facts] = output;
        return !facts.depends_on_random &&
               compare(actual.at(name), expected.at(name)).distance() > tolerance_for(facts) / 50;
      });
    }
    const auto repeat = [&](Runner& runner) { return runner.run(feed); };
    return std::ranges::any_of(
        judge_->judge({actual, expected, Inputs::generated, repeat}),
        [](const auto& each) { return each.second.ruling == Judgement::wrong; });
  }

  RuleHits hits;
  /// The reference's answer to the last feed.
  NamedValues expected;

 private:
  ScratchFolder folder_;
  std::unique_ptr<Runner> reference_;
  std::unique_ptr<Runner> converted_;
  std::unique_ptr<Module> source_;
  std::optional<Judge> judge_;
};

class Tracer {
 public:
  Tracer(const Treatment& treatment, Reference& reference, Scrutiny scrutiny)
      : treatment_(treatment), reference_(reference), scrutiny_(scrutiny) {}

  bool is_wrong(const Case& part) {
    return !part.model.signature().outputs.empty() &&
           Trial(part.model, treatment_, reference_).is_wrong(part.feed, scrutiny_);
  }

  /// The case must be wrong, and have nodes.
  Culprit find_culprit(const Case& wrong) {
    const auto beginning = [&](int64_t count) {
      return Case{wrong.model.part(wrong.model.handed_on(count)), wrong.feed};
    };
    const int64_t count = bisect(0, std::ssize(wrong.model.nodes()),
                                 [&](int64_t each) { return is_wrong(beginning(each)); });
    if (const std::optional<Case> inner = wrong_subgraph(wrong, count - 1)) {
      return find_culprit(*inner);
    }
    const Case smallest = shorten(wrong, count).value_or(beginning(count));
    const std::optional<Culprit> maker = earlier_culprit(smallest);
    return {maker ? maker->node : wrong.model.nodes()[count - 1].where,
            maker ? maker->rule : guilty_rule(smallest), smallest,
            reference_.runner_of(smallest.model)->run(smallest.feed)};
  }

 private:
  /// Returns the node whose slight error the last one magnifies, if there is one.
  std::optional<Culprit> earlier_culprit(const Case& wrong) {
    const size_t count = wrong.model.nodes().size();
    if (scrutiny_ == Scrutiny::fine || count < 2) return std::nullopt;
    Tracer fine(treatment_, reference_, Scrutiny::fine);
    const Case before = {wrong.model.part(wrong.model.handed_on(count - 1)), wrong.feed};
    return fine.is_wrong(before) ? std::optional(fine.find_culprit(before)) : std::nullopt;
  }

  NamedValues right_values(const Case& source, const Names& names) {
    if (names.empty()) return {};
    return reference_.runner_of(source.model.part(names))->run(source.feed);
  }

  /// Runs the last of `count` nodes with ever more before it, on right inputs, until that is wrong.
  std::optional<Case> shorten(const Case& wrong, int64_t count) {
    const Submodel& model = wrong.model;
    const Names needed = model.handed_on(count);
    Names results;
    for (const std::string& name : model.nodes()[count - 1].outputs) {
      if (needed.contains(name)) results.insert(name);
    }
    const Case cone = {model.part(results), wrong.feed};
    const int64_t nodes = std::ssize(cone.model.nodes());
    for (int64_t length = 1; length < nodes; length *= 2) {
      const NamedValues given =
          right_values(cone, cone.model.variable(cone.model.handed_on(nodes - length)));
      Case part = {cone.model.part(results, given), merged(given, wrong.feed)};
      if (is_wrong(part)) return part;
    }
    return is_wrong(cone) ? std::optional(cone) : std::nullopt;
  }

  /// Returns the first run of one of a node's subgraphs that is wrong on its own.
  std::optional<Case> wrong_subgraph(const Case& outer, size_t index) {
    const Submodel::Node& node = outer.model.nodes()[index];
    if (node.subgraphs.empty()) return std::nullopt;
    Names wanted = outer.model.variable(node.reads);
    NamedValues captures = right_values(outer, wanted);
    wanted = {node.inputs.begin(), node.inputs.end()};
    wanted.erase("");

    std::optional<Case> current;
    std::optional<Trial> trial;
    std::string types;
    bool found = false;
    step_through(node, right_values(outer, wanted), [&](const auto& attribute, const auto& inputs) {
      const NamedValues feed = merged(inputs, captures);
      std::string new_types;
      for (const auto& [name, value] : inputs) new_types += describe(value);
      if (std::exchange(types, new_types) != new_types || !trial) {
        current = {outer.model.subgraph(index, attribute, feed)};
        trial.emplace(current->model, treatment_, reference_);
      }
      current->feed = feed;
      found = trial->is_wrong(feed, scrutiny_) && !current->model.nodes().empty();
      return found ? std::nullopt : std::optional(trial->expected);
    });
    return found ? current : std::nullopt;
  }

  std::string guilty_rule(const Case& wrong) {
    const auto up_to = [&](int64_t limit) {
      Treatment limited = treatment_;
      limited.options.optimize.rewrite_limit = limit;
      return Trial(wrong.model, limited, reference_);
    };
    const auto is_wrong = [&](int64_t limit) {
      return up_to(limit).is_wrong(wrong.feed, scrutiny_);
    };
    if (is_wrong(0)) return "";
    int64_t total = 0;
    const RuleHits all = Trial(wrong.model, treatment_, reference_).hits;
    for (const auto& [rule, hits] : all) total += hits;
    const int64_t rewrite = bisect(0, total, is_wrong);
    RuleHits before = up_to(rewrite - 1).hits;
    const RuleHits after = up_to(rewrite).hits;
    for (const auto& [rule, hits] : after) {
      if (hits > before[rule]) return std::string(rule);
    }
    return "";
  }

  const Treatment& treatment_;
  Reference& reference_;
  Scrutiny scrutiny_;
};

}  // namespace

std::optional<Culprit> trace(const SourceModel& source, const NamedValues& feed,
                             const Treatment& treatment, Reference& reference) {
  Tracer tracer(treatment, reference, Scrutiny::usual);
  const Stages stages(source);
  std::optional<Culprit> culprit;
  stages.run(feed, [&](size_t stage, const NamedValues& given) {
    const Submodel model =
        stages.model(stage, given).numbered().overridden(*source.module, source.constants);
    if (!culprit && !model.nodes().empty() && tracer.is_wrong({model, given})) {
      culprit = tracer.find_culprit({model, given});
      if (stage != stages.main()) {
        culprit->node = fmt::format("{} > {}", model.source().filename().string(), culprit->node);
      }
    }
    return reference.runner_of(model)->run(given);
  });
  return culprit;
}

constexpr const char* case_note = "pith-case.txt";

void check_case_folder(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  if (!fs::exists(folder) || fs::is_empty(folder) || fs::exists(folder / case_note)) return;
  throw Error(ErrorKind::usage, "a case would overwrite what is in '{}'; name a new folder",
              folder.string());
}

void save_case(const Culprit& culprit, const std::filesystem::path& folder) {
  const std::filesystem::path data = folder / "test_data_set_0";
  std::filesystem::create_directories(data);
  const auto save = [&](std::string_view kind, const auto& names, const NamedValues& values) {
    size_t count = 0;
    const auto next_path = [&] { return data / fmt::format("{}_{}.pb", kind, count++); };
    for (const std::string& name : names) {
      if (!values.contains(name)) continue;
      PortValue value = values.at(name);
      value.name = name;
      write_file(next_path(), serialize(value));
    }
    // This removes the files left by an earlier case.
    while (std::filesystem::remove(next_path())) {
    }
  };
  const Submodel& model = culprit.smallest.model;
  write_file(folder / case_note, fmt::format("The first wrong node is {}.\n", culprit.node));
  model.save(folder / "model.onnx");
  save("input", model.signature().inputs, culprit.smallest.feed);
  save("output", model.signature().outputs, culprit.expected);
}

}  // namespace pith::verify
