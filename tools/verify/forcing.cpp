#include "tools/verify/forcing.h"

#include <fmt/format.h>

#include <algorithm>

namespace pith::verify {
namespace {

using Outlook = Guesses::Outlook;

/// Whether each output was compared, but for those that a branch leaves empty.
bool shows_all(const Trial& trial, const Comparison::Outcome& outcome) {
  return std::ranges::all_of(outcome.outputs, [&](const auto& output) {
    const auto is_empty = [](const Constant& tensor) { return tensor.count() == 0; };
    return output.second.ruling == Judgement::right ||
           std::ranges::all_of(trial.expected.at(output.first).tensors, is_empty);
  });
}

}  // namespace

void Forcing::force_unreached(const Alteration& so_far, const Coverage& coverage) {
  for (const std::string& path : coverage.unreached(reached)) {
    if (record.is_wrong() || !tried.insert(path).second) continue;
    Alteration alteration = so_far;
    alteration.forced.emplace(node_key(std::string_view(path).substr(0, path.rfind(" > "))));
    options.progress(fmt::format("forcing {}", path));
    std::unique_ptr<Comparison> forced;
    try {
      forced = alterations.compare(alteration, kind);
      if (!take_forced(path, alteration, *forced)) continue;
    } catch (const Unalterable& reason) {
      record.verdict.obstacle =
          fmt::format("no input reaches {}, and it cannot be forced, since {}. Convert it again",
                      path, reason.what());
      return;
    } catch (const Error&) {
      // Most often the branch is for other shapes than the rest of the model takes.
      continue;
    }
    force_unreached(alteration, forced->coverage);
  }
}

bool Forcing::take_forced(const std::string& path, const Alteration& alteration,
                          Comparison& forced) {
  Names entered;
  const auto screen = [&](const NamedValues& feed) {
    const std::optional<Names> found = forced.coverage.entered(feed);
    entered = found.value_or(Names());
    return entered.contains(path) ? Outlook::promising : found ? Outlook::hopeless : Outlook::unfit;
  };
  const auto attempt = [&](size_t index) -> std::optional<Trial> {
    if (index >= feeds.size())
      return guesses.find(index - feeds.size(), {}, forced.reference, screen);
    if (screen(feeds[index]) != Outlook::promising) return std::nullopt;
    return Trial{.feed = feeds[index], .expected = forced.reference.run(feeds[index])};
  };
  for (size_t index = 0; index < feeds.size() + guesses.set_count(); ++index) {
    std::optional<Trial> trial = attempt(index);
    if (!trial && index >= feeds.size()) return false;
    if (!trial) continue;
    trial->origin = fmt::format("forced {}", path);
    trial->inputs = Inputs::contrived;
    const Comparison::Outcome outcome = forced.judge(*trial);
    if (outcome.mismatch.empty() && !shows_all(*trial, outcome)) continue;
    if (!outcome.mismatch.empty() && alterations.is_to_blame(alteration, forced, *trial))
      return false;
    record.add(forced, *trial, outcome, is_conclusive);
    record.verdict.forced.push_back(path);
    reached.merge(entered);
    return true;
  }
  return false;
}

}  // namespace pith::verify
