// Tells how far a task of many equal steps has come, and how long the rest will take.
#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace pith::calibrate {

using ShowProgress = std::function<void(std::string)>;

class Countdown {
 public:
  /// `task` names the steps, as "measuring sample" does. `show` may be empty.
  Countdown(ShowProgress show, std::string task, size_t steps)
      : show_(std::move(show)), task_(std::move(task)), steps_(steps) {}

  /// Call it before each step.
  void next();

 private:
  ShowProgress show_;
  std::string task_;
  size_t steps_;
  size_t done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace pith::calibrate
