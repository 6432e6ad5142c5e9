#include "tools/verify/guesses.h"

#include "tools/verify/inputs/given_sets.h"

namespace pith::verify {
namespace {

ConvertOptions with_overrides(ConvertOptions options, const ImportOptions& overrides) {
  for (const auto& [name, shape] : overrides.shapes) {
    options.import.shapes[name] = shape;
    options.import.axis_ranges.erase(name);
  }
  for (const auto& [name, ranges] : overrides.axis_ranges)
    options.import.axis_ranges[name] = ranges;
  for (const auto& [name, range] : overrides.ranges) options.import.ranges[name] = range;
  for (const auto& [name, size] : overrides.dimensions) {
    options.import.ranges.erase(name);
    options.import.dimensions[name] = size;
  }
  for (const auto& [name, value] : overrides.values) options.import.values[name] = value;
  return options;
}

}  // namespace

Guesses::Guesses(const SourceModel& source, ConvertOptions conversion,
                 const ImportOptions& overrides, uint64_t seed)
    : source_(source),
      overridden_(source.path, with_overrides(std::move(conversion), overrides)),
      generator_(*overridden_.module, seed),
      categories_(source, seed) {}

std::optional<Trial> Guesses::find(size_t set, NamedValues given, Reference& reference,
                                   const Screen& screen) {
  given.insert(overridden_.constants.begin(), overridden_.constants.end());
  const auto next = [&](size_t candidate) { return generator_.next(set, candidate, given); };
  std::optional<Trial> trial = search(next, given, reference, screen);
  if (!trial) return std::nullopt;
  if (const std::string why = misfit(trial->feed, *source_.module, source_.constants);
      !why.empty()) {
    throw Error(ErrorKind::usage, "the overrides do not fit: {}", why);
  }
  if (set < InputGenerator::usual_sets) {
    const bool has_cache = generator_.fills_a_cache(trial->feed, given);
    trial->inputs = has_cache ? Inputs::with_made_up_cache : Inputs::generated;
  }
  return trial;
}

std::optional<Trial> Guesses::find_step(size_t step, NamedValues given, Reference& reference) {
  given.insert(overridden_.constants.begin(), overridden_.constants.end());
  const auto next = [&](size_t candidate) { return generator_.next_step(step, candidate, given); };
  // A cache may have outgrown its range.
  return search(next, given, reference, [&](const NamedValues& feed) {
    return misfit(feed, *source_.module, source_.constants).empty() ? Outlook::promising
                                                                    : Outlook::unfit;
  });
}

std::optional<Trial> Guesses::search(FunctionRef<NamedValues(size_t)> next,
                                     const NamedValues& given, Reference& reference,
                                     const Screen& screen) {
  reference.timeout = Runner::timeout_for_guesses;
  std::optional<Trial> trial;
  for (size_t candidate = 0; candidate < generator_.candidates_per_set() && !trial; ++candidate) {
    try {
      const NamedValues feed = categories_.fill(next(candidate), given, candidate == 0);
      if (!unmet_demand(feed, *source_.module).empty()) continue;
      const Outlook outlook = screen ? screen(feed) : Outlook::promising;
      if (outlook == Outlook::hopeless) break;
      if (outlook == Outlook::unfit) continue;
      trial = {.inputs = Inputs::contrived, .feed = feed, .expected = reference.run(feed)};
    } catch (const RunFailure& failure) {
      if (first_refusal_.empty()) first_refusal_ = failure.what();
      if (dynamic_cast<const Timeout*>(&failure) != nullptr) break;
    }
  }
  reference.timeout = Runner::usual_timeout;
  return trial;
}

}  // namespace pith::verify
