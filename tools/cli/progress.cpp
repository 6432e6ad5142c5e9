#include "tools/cli/progress.h"

#include <chrono>
#include <cstdio>
#include <utility>

#include "converter/system/system.h"
#include "runtime_stub/base/printable.h"

namespace pith::cli {

using namespace std::chrono_literals;

Progress::Progress()
    : is_on_terminal_(system::errors_go_to_terminal()),
      painter_(&Progress::redraw_until_done, this) {}

Progress::~Progress() {
  {
    const std::scoped_lock lock(mutex_);
    done_ = true;
  }
  wake_.notify_one();
  painter_.join();
  erase();
}

void Progress::show(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  text_ = printable(text);
  if (text_.empty()) erase();
}

void Progress::redraw_until_done() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  const std::chrono::milliseconds first = is_on_terminal_ ? 500ms : 5s;
  const std::chrono::milliseconds later = is_on_terminal_ ? 100ms : 10s;
  for (auto pause = first; !wake_.wait_for(lock, pause, [&] { return done_; }); pause = later) {
    if (text_.empty()) continue;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    // The Python package knows the second form.
    std::fprintf(stderr, is_on_terminal_ ? "\r%.1f s: %s\x1b[K" : "pith: %.0f s: %s\n",
                 elapsed.count(), text_.c_str());
    drawn_ = is_on_terminal_;
  }
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace pith::cli
