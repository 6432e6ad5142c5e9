#include "tools/calibrate/precision_ladders.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "converter/weights/panels.h"
#include "schema/file_layout.h"

namespace pith::calibrate {
namespace {

using Option = Ladders::Option;
using Ladder = std::vector<Option>;

constexpr std::array candidates = {Precision{4, 128}, precisions::lut4, precisions::int4,
                                   precisions::int5,  precisions::int6, precisions::int8,
                                   precisions::f16,   precisions::f32};

/// Returns evenly spread panels of a large matrix.
Constant excerpt_of(const Constant& matrix) {
  constexpr int64_t enough_weights = 1 << 15;
  Shape shape = matrix.shape();
  const int64_t panel = matrix.count() / shape[0] * panel_rows;
  const int64_t panels = shape[0] / panel_rows;
  const int64_t kept = std::max<int64_t>(enough_weights / panel, 4);
  if (panels <= kept) return matrix.materialized();
  std::vector<float> weights(kept * panel);
  for (int64_t i = 0; i < kept; ++i) {
    matrix.read((2 * i + 1) * panels / (2 * kept) * panel, panel, &weights[i * panel]);
  }
  shape[0] = kept * panel_rows;
  return Constant::of(shape, weights);
}

/// Returns the squared rounding errors over the squared weights.
double relative_rounding(const Constant& exact, const Constant& rounded) {
  std::vector<float> a(exact.count());
  std::vector<float> b(exact.count());
  exact.read(0, exact.count(), a.data());
  rounded.read(0, exact.count(), b.data());
  double gaps = 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i])) continue;
    const double gap = double{a[i]} - b[i];
    gaps += gap * gap;
    squares += double{a[i]} * a[i];
  }
  return gaps > 0 ? gaps / squares : 0;
}

/// Returns the options that suit a tensor, the smallest first.
Ladder options_for(const WeightTensor& tensor, bool integer_activations) {
  const Constant excerpt = excerpt_of(tensor.values);
  const Shape& shape = tensor.values.shape();
  const double share = static_cast<double>(panel_count(excerpt.shape()[0])) /
                       static_cast<double>(panel_count(shape[0]));
  // Blocks of weights let a dense layer give each block of its input a range of its own.
  const bool wants_blocks = integer_activations && tensor.is_blockwise_at(precisions::sym8);
  Ladder options;
  for (Precision wanted : candidates) {
    if (wanted == precisions::int8 && wants_blocks) wanted = precisions::sym8;
    if (tensor.suited(wanted) != wanted) continue;
    const Constant rounded = tensor.quantizer(wanted)(excerpt).values;
    const auto bytes = static_cast<double>(format::aligned(Panels(rounded).bytes()));
    options.push_back({wanted, bytes / share, relative_rounding(excerpt, rounded)});
  }
  std::ranges::stable_sort(options, {}, &Option::bytes);
  return options;
}

double gain(const Option& from, const Option& to) {
  return (from.rounding - to.rounding) / (to.bytes - from.bytes);
}

/// Keeps the options on the lower convex hull of error against bytes.
Ladder ladder_of(Ladder options) {
  Ladder ladder;
  for (Option& option : options) {
    while (!ladder.empty() && option.bytes <= ladder.back().bytes &&
           option.rounding <= ladder.back().rounding) {
      ladder.pop_back();
    }
    if (!ladder.empty() &&
        (option.rounding >= ladder.back().rounding || option.bytes <= ladder.back().bytes)) {
      continue;
    }
    while (ladder.size() > 1 &&
           gain(ladder.end()[-2], ladder.back()) <= gain(ladder.back(), option)) {
      ladder.pop_back();
    }
    ladder.push_back(std::move(option));
  }
  return ladder;
}

}  // namespace

Ladders::Ladders(std::span<const WeightTensor> tensors, const WeightOptions& options,
                 const ShowProgress& show)
    : tensors_(tensors), sensitivities_(tensors.size()) {
  const auto fixed = named_precisions(tensors, options);
  Countdown countdown(show, "rounding tensor", tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    countdown.next();
    ladders_.push_back(fixed[i] ? Ladder{{*fixed[i]}}
                                : ladder_of(options_for(tensors[i], options.integer_activations)));
  }
}

const Quantizer::Result& Ladders::rounded(const Rungs& rungs, size_t tensor) const {
  const Option& option = at(rungs, tensor);
  if (option.rounded) return *option.rounded;
  const WeightTensor& weights = tensors_[tensor];
  return option.rounded.emplace(weights.quantizer(option.precision)(weights.values));
}

double Ladders::error(const Rungs& rungs, size_t tensor) const {
  return sensitivities_[tensor] * at(rungs, tensor).rounding;
}

double Ladders::error(const Rungs& rungs) const {
  double sum = 0;
  for (size_t tensor = 0; tensor < size(); ++tensor) sum += error(rungs, tensor);
  return sum;
}

double Ladders::bytes(const Rungs& rungs) const {
  double sum = 0;
  for (size_t tensor = 0; tensor < size(); ++tensor) sum += at(rungs, tensor).bytes;
  return sum;
}

void Ladders::learn(const Rungs& rungs, std::span<const double> errors) {
  // A tensor that no trial showed anything of is still widened before the others are all exact.
  constexpr double least_sensitivity = 1e-6;
  std::vector<std::pair<double, size_t>> steps;
  for (size_t i = 0; i < size(); ++i) {
    const double rounding = at(rungs, i).rounding;
    if (rounding > 0)
      sensitivities_[i] = std::max({sensitivities_[i], errors[i] / rounding, least_sensitivity});
    for (size_t rung = 1; rung < ladders_[i].size(); ++rung) {
      steps.emplace_back(-sensitivities_[i] * gain(ladders_[i][rung - 1], ladders_[i][rung]), i);
    }
  }
  std::ranges::sort(steps);
  widenings_.clear();
  for (const auto& [negated_gain, tensor] : steps) widenings_.push_back(tensor);
}

Ladders::Rungs Ladders::after(size_t count) const {
  Rungs rungs(size());
  for (const size_t tensor : widenings_ | std::views::take(count)) ++rungs[tensor];
  return rungs;
}

Ladders::Rungs Ladders::first_below(double most_error) const {
  const auto counts = std::views::iota(size_t{0}, widenings_.size());
  const auto is_above = [&](size_t count) { return error(after(count)) > most_error; };
  return after(std::ranges::partition_point(counts, is_above) - counts.begin());
}

Ladders::Rungs Ladders::filling(double room) const {
  Rungs rungs(size());
  for (const size_t tensor : widenings_) {
    const double cost = next_cost(rungs, tensor);
    if (cost > room) continue;
    room -= cost;
    ++rungs[tensor];
  }
  return rungs;
}

std::vector<size_t> Ladders::counts_to_try() const {
  Rungs rungs(size());
  double total = bytes(rungs);
  double limit = 0;
  std::vector<size_t> counts;
  for (size_t count = 0; count < widenings_.size(); ++count) {
    total += next_cost(rungs, widenings_[count]);
    ++rungs[widenings_[count]];
    if (total <= limit) continue;
    counts.push_back(count);
    limit = 1.01 * total;
  }
  counts.push_back(widenings_.size());
  return counts;
}

double Ladders::next_cost(const Rungs& rungs, size_t tensor) const {
  return ladders_[tensor][rungs[tensor] + 1].bytes - at(rungs, tensor).bytes;
}

}  // namespace pith::calibrate
