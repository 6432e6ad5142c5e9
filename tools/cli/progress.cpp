#include "tools/cli/progress.h"

#include <chrono>
#include <cstdio>
#include <utility>

#include "converter/system/system.h"
#include "runtime_stub/base/printable.h"

namespace pith::cli {

using namespace std::chrono_literals;

Progress::Progress() {
  if (system::errors_go_to_terminal()) painter_ = std::thread(&Progress::redraw_until_done, this);
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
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
  for (auto pause = 500ms; !wake_.wait_for(lock, pause, [&] { return done_; }); pause = 100ms) {
    if (text_.empty()) continue;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "\r%.1f s: %s\x1b[K", elapsed.count(), text_.c_str());
    drawn_ = true;
  }
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace pith::cli
