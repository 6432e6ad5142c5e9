#include "runtime_stub/system/thread_pool.h"

#include <chrono>
#include <cstring>
#include <thread>

namespace pith::runtime {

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
  // Not std::thread, which could only report its failure by an exception.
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
  using Clock = std::chrono::steady_clock;
  const Clock::time_point bedtime = Clock::now() + std::chrono::microseconds(200);
  while (round_ == round) {
    if (Clock::now() > bedtime) round_.wait(round);
  }
  return round_;
}

}  // namespace pith::runtime
