#include "tools/calibrate/countdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace pith::calibrate {
namespace {

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(std::ceil(seconds));
  if (whole < 100) return fmt::format("{} s", whole);
  const int64_t minutes = (whole + 30) / 60;
  if (minutes < 100) return fmt::format("{} min", minutes);
  return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

}  // namespace

void Countdown::next() {
  if (!show_) return;
  steps_ = std::max(steps_, done_ + 1);
  std::string text = fmt::format("{} {} of {}", task_, done_ + 1, steps_);
  if (done_ > 0) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    text += fmt::format(", {} left", duration_text(spent.count() * (steps_ - done_) / done_));
  }
  ++done_;
  show_(std::move(text));
}

}  // namespace pith::calibrate
