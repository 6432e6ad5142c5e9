#include "tools/verify/judging/reruns.h"

#include <algorithm>
#include <cmath>

#include "tools/verify/judging/float64.h"

namespace pith::verify {
namespace {

constexpr double generous_noise = 0x1p-17;
constexpr double ordinary_noise = 0x1p-22;

}  // namespace

Runner& Variants::noisy(double level) {
  if (noisy_ == nullptr) noisy_ = std::make_unique<NoisyModel>(source_, roundings_);
  noisy_->level = level;
  return *noisy_;
}

Runner& Variants::in_float64() {
  if (float64_ == nullptr) {
    const std::unique_ptr<Module> wide = source_.clone();
    widen_to_float64(*wide);
    float64_ = unoptimized_runner(*wide);
  }
  return *float64_;
}

void Reruns::widen_spread() {
  // Among thousands of rounded durations some always flip, and only less noise keeps the shapes.
  const double level =
      std::max(std::ldexp(generous_noise, -std::max(upsets_ - 1, 0)), ordinary_noise);
  const std::optional<NamedValues> noisy = attempt(variants_.noisy(level));
  if (!noisy) spread_.add_failure();
  if (!noisy || !spread_.add(*noisy)) ++upsets_;
}

const std::optional<NamedValues>& Reruns::ordinary(size_t index) {
  if (index == ordinary_.size()) ordinary_.push_back(attempt(variants_.noisy(ordinary_noise)));
  return ordinary_[index];
}

const std::optional<NamedValues>& Reruns::in_float64() {
  if (!float64_) float64_ = attempt(variants_.in_float64());
  return float64_;
}

std::optional<NamedValues> Reruns::attempt(Runner& runner) const {
  try {
    return repeat_(runner);
  } catch (const RunFailure&) {
    return std::nullopt;
  }
}

}  // namespace pith::verify
