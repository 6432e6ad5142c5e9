#include "tools/calibrate/countdown.h"

#include <fmt/format.h>

#include <algorithm>

namespace pith::calibrate {

void Countdown::next() {
  steps_ = std::max(steps_, done_ + 1);
  std::string text = fmt::format("{} {} of {}", task_, done_ + 1, steps_);
  if (done_ > 0) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    text += fmt::format(", {:.0f} s left", spent.count() * (steps_ - done_) / done_);
  }
  ++done_;
  show_(std::move(text));
}

}  // namespace pith::calibrate
