// Takes subnormal numbers as zero, on the processors that are slow on them.
#pragma once

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

namespace pith::runtime {

/// Holds for the calling thread while it lives, if it is `wanted`. Trained weights may be
/// subnormal, and each costs Intel's processors about a hundred cycles. Arm's pay nothing.
class [[maybe_unused]] FlushToZero {
 public:
#ifdef __x86_64__
  explicit FlushToZero(bool wanted) : wanted_(wanted) {
    if (!wanted_) return;
    saved_ = _mm_getcsr();
    _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }
  FlushToZero(const FlushToZero&) = delete;
  ~FlushToZero() {
    if (wanted_) _mm_setcsr(saved_);
  }

 private:
  bool wanted_;
  unsigned saved_ = 0;
#else
  explicit FlushToZero(bool /*wanted*/) {}
#endif
};

}  // namespace pith::runtime
