// Says on standard error how far a long task has come.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace pith::cli {

/// Appears only once the task has proved slow. A terminal gets one line that is redrawn, and a log
/// gets a new line now and then.
class Progress {
 public:
  Progress();
  ~Progress();

  /// Any thread may call it. The empty text hides the line at once, to make way for other output.
  void show(std::string_view text);

 private:
  void redraw_until_done();
  void erase();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string text_;
  const bool is_on_terminal_;
  bool drawn_ = false;
  bool done_ = false;
  std::thread painter_;
};

}  // namespace pith::cli
