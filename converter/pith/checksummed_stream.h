// Ends a stream of bytes with their checksum, and has a second thread sum and deliver them.
#pragma once

#include <cstddef>
#include <future>
#include <span>
#include <vector>

#include "runtime_stub/base/function_ref.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pith {

class ChecksummedStream {
 public:
  /// It is given large pieces in order, one at a time, on any thread.
  using Sink = FunctionRef<void(std::span<const std::byte>)>;

  explicit ChecksummedStream(Sink sink);

  /// These two throw what the sink threw.
  void write(std::span<const std::byte> bytes);
  void finish();

 private:
  void wait();

  Sink sink_;
  XXH64_state_t state_;
  std::vector<std::byte> filling_;
  std::vector<std::byte> leaving_;
  /// It comes last, so that it is waited for while the rest is still there.
  std::future<void> delivery_;
};

}  // namespace pith
