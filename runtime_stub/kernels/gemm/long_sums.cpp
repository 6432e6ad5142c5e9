#include "runtime_stub/kernels/gemm/long_sums.h"

#include <algorithm>

#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {
namespace {

constexpr int64_t most_totals = most_block_rows * group_channels;

}  // namespace

Status LongSums::prepare() {
  return totals_[0] != nullptr || totals_.allocate(context_, most_totals) ? Status()
                                                                          : Status::out_of_memory();
}

void LongSums::add_up(std::span<const int64_t> outputs, int64_t depth, Interval channels,
                      const Epilogue& epilogue, size_t worker, Piece piece) const {
  if (depth <= longest_chain) return piece({0, depth}, channels, epilogue);
  const int64_t rows = std::ssize(outputs);
  const int64_t width = most_block_rows / rows * group_channels;
  const int64_t length = even_share(depth, longest_chain);
  for (Interval some{0, channels.first}; some.last < channels.last;) {
    some = {some.last, std::min(some.last / panel_rows * panel_rows + width, channels.last)};
    std::fill_n(totals_[worker], rows * some.size(), 0.0);
    for (int64_t first = 0; first < depth; first += length) {
      const int64_t last = std::min(first + length, depth);
      piece({first, last}, some, {epilogue.result, first == 0 ? epilogue.bias : nullptr});
      for (int64_t row = 0; row < rows; ++row) {
        simd::add_to_totals[context_.cpu](epilogue.result + outputs[row] + some.first,
                                          totals_[worker] + row * some.size(), some.size());
      }
    }
  }
  // A product of no further terms leaves only the epilogue to do.
  simd::gemm[context_.cpu]({.rows = rows,
                            .first_channel = channels.first,
                            .last_channel = channels.last,
                            .outputs = outputs.data(),
                            .epilogue = epilogue,
                            .resumes = true});
}

}  // namespace pith::runtime
