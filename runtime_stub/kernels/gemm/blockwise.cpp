#include "runtime_stub/kernels/gemm/blockwise.h"

#include <algorithm>
#include <numeric>

#include "runtime_stub/kernels/gemm/gemm.h"

namespace pith::runtime {
namespace {

/// The span where blocks are too long to be one.
constexpr int64_t usual_span = 64;
/// Long rows go in smaller blocks, but in enough to pay for unpacking the weights.
constexpr int64_t block_bytes = 384 << 10;
constexpr int64_t least_block_rows = 96;
constexpr int64_t most_rows = 264;

int64_t round_up(int64_t size, int64_t multiple) { return divide_up(size, multiple) * multiple; }

int64_t span_of(const Matrix& weights) {
  const int64_t block = weights.encoding->block;
  if (block <= longest_span)
    return block < weights.columns ? block : round_up(block, blockwise_grain);
  return block < weights.columns ? std::gcd(block, usual_span) : usual_span;
}

/// How a product's rows are cut into blocks, and where a block's operands lie in scratch memory.
struct Layout {
  Layout(const Matrix& weights, int64_t rows)
      : span(span_of(weights)),
        spans(divide_up(weights.columns, span)),
        row_step(round_up(spans * span, int8_row_alignment)) {
    const int64_t affordable = block_bytes / row_step / blockwise_tile_rows * blockwise_tile_rows;
    const bool has_tiles = rows > Blockwise::most_gemv_rows;
    block_rows = has_tiles ? std::min(std::clamp(affordable, least_block_rows, most_rows),
                                      round_up(rows, blockwise_tile_rows))
                           : rows;
    bytes_at = has_tiles ? spans * (span / 4 + 3) * most_tile_panels * panel_rows : 0;
    spans_at = bytes_at + block_rows * input_digits * row_step / 4;
    words = spans_at + block_rows * spans * static_cast<int64_t>(sizeof(InputSpan)) / 4;
  }

  int64_t span;
  int64_t spans;
  int64_t row_step;
  int64_t block_rows;
  // These count words.
  int64_t bytes_at;
  int64_t spans_at;
  int64_t words;
};

}  // namespace

bool Blockwise::takes(const Matrix& weights) {
  const Encoding* encoding = weights.encoding;
  return encoding != nullptr && weights.columns > 0 &&
         (encoding->storage == ElementType::i8 || encoding->storage == ElementType::u4) &&
         span_of(weights) % blockwise_grain == 0;
}

Status Blockwise::prepare(const Matrix& weights, int64_t rows) {
  const int64_t words = Layout(weights, rows).words;
  if (words <= scratch_words_) return {};
  scratch_words_ = words;
  return scratch_.allocate(context_, words) ? Status() : Status::out_of_memory();
}

void Blockwise::multiply_all(const Microkernel<void(const BlockwiseProduct&)>& microkernel,
                             const Matrix& x, const Matrix& weights, Interval channels,
                             const Epilogue<float>& epilogue) const {
  const Encoding& encoding = *weights.encoding;
  const Layout layout(weights, x.rows);
  const auto task = [&](int64_t, Interval rows, Interval some, size_t worker) {
    const int64_t first = rows.first * weights.rows;
    int32_t* const scratch = scratch_[worker];
    microkernel[context_.cpu]({
        .x = x.row(rows.first),
        .rows = rows.size(),
        .columns = x.columns,
        .span = layout.span,
        .spans = layout.spans,
        .encoding = &encoding,
        .panels = weights.as<int32_t>(),
        .panel_words = encoding.panel_bytes(x.columns) / 4,
        .blocks = encoding.blocks(x.columns),
        .block_spans = divide_up(encoding.block, layout.span),
        .channels = weights.rows,
        .first_channel = some.first,
        .last_channel = some.last,
        .epilogue = {epilogue.result + first, epilogue.bias,
                     epilogue.residual != nullptr ? epilogue.residual + first : nullptr},
        .row_step = layout.row_step,
        .bytes = reinterpret_cast<uint8_t*>(scratch + layout.bytes_at),
        .input_spans = reinterpret_cast<InputSpan*>(scratch + layout.spans_at),
        .unpacked = scratch,
    });
    if (epilogue.activation.function == Activation::none) return;
    for (int64_t row = rows.first; row < rows.last; ++row) {
      float* const y = epilogue.result + row * weights.rows + some.first;
      simd::activate[context_.cpu](epilogue.activation, y, y, some.size());
    }
  };
  // One instruction does four columns.
  GemmWork{1, x.rows, channels, x.columns / 4, layout.block_rows, blockwise_tile_rows}.run(context_,
                                                                                           task);
}

}  // namespace pith::runtime
