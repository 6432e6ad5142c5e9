#include "runtime_stub/system/thread_pool.h"

#include <chrono>
#include <cstring>
#include <thread>

namespace pith::runtime {
namespace {

/// Spins until `done` holds, or for as long as a sleep and a wake-up would cost several times over.
void spin_briefly(FunctionRef<bool()> done) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::microseconds(200);
  while (!done() && Clock::now() < end) {
    // Leaves the core to another hardware thread, and saves power.
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

}  // namespace

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

Status ThreadPool::start(size_t workers) {
  const auto enter = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->serve();
    return nullptr;
  };
  // A std::thread could only report its failure by an exception.
  while (threads_.size() + 1 < workers) {
    pthread_t thread = {};
    if (const int error = pthread_create(&thread, nullptr, enter, this); error != 0) {
      return Status::error(StatusCode::system_error, "cannot start a thread: %s",
                           std::strerror(error));
    }
    threads_.push_back(thread);
  }
  return {};
}

void ThreadPool::run(Job job) {
  job_ = &job;
  ++round_;
  round_.notify_all();
  job(0);
  job_ = nullptr;
  spin_briefly([&] { return busy_ == 0; });
  while (busy_ != 0) std::this_thread::yield();
}

void ThreadPool::serve() {
  const size_t worker = ++started_;
  for (uint32_t round = await_round_after(0); !stopping_; round = await_round_after(round)) {
    ++busy_;
    if (const Job* job = job_) (*job)(worker);
    --busy_;
  }
}

uint32_t ThreadPool::await_round_after(uint32_t round) const {
  spin_briefly([&] { return round_ != round; });
  round_.wait(round);
  return round_;
}

}  // namespace pith::runtime
