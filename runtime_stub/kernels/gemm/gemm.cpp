#include "runtime_stub/kernels/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <type_traits>

namespace pith::runtime {
namespace {

/// Short panels are taken in larger groups, up to this many weights, so that the result is written
/// in long runs.
constexpr int64_t group_weights = 1 << 15;
/// One tile covers this many rows, and so reads each weight only once.
constexpr int64_t few_rows = 6;
/// The most columns that are made into panels at once.
constexpr int64_t columns_copied = 256;

/// Returns how many of a group of panels' columns to take at once, so that they stay in the cache.
int64_t columns_at_once(int64_t columns, int64_t rows, bool in_place) {
  if (rows <= few_rows) return in_place ? columns : even_share(columns, columns_copied / 4);
  return even_share(columns, in_place ? 1024 : columns_copied);
}

/// Each piece is summed by itself, so short ones keep arithmetic in half floats accurate. Tiles are
/// fastest on multiples of 8.
int64_t half_columns_at_once(int64_t columns, CpuFeatures cpu) {
  const int64_t most = cpu != without_half_arithmetic(cpu) ? longest_half_chain : columns_copied;
  return std::min(divide_up(even_share(columns, most), 8) * 8, columns);
}

}  // namespace

void GemmWork::run(KernelContext& context, Task task) const {
  if (products == 0 || rows == 0 || channels.size() == 0) return;
  const auto workers = static_cast<int64_t>(context.workers());
  const int64_t origin = channels.first / panel_rows * panel_rows;
  const int64_t width = panel_count(channels.last - origin) * panel_rows;
  // Workers share out the rows or the channels, whichever are more, since each reads all of the
  // other operand. They get two tasks each, if there are enough.
  const int64_t tasks = workers > 1 ? divide_up(2 * workers, products) : 1;
  const int64_t group = workers > 1 && width > rows ? group_channels : width;
  const int64_t groups = divide_up(width, group);
  int64_t blocks = std::max(divide_up(rows, block_rows), divide_up(tasks, groups));
  if (groups == 1 && products == 1) blocks = divide_up(blocks, workers) * workers;
  const int64_t block =
      std::min(block_rows, divide_up(divide_up(rows, blocks), tile_rows) * tile_rows);
  blocks = divide_up(rows, block);

  const int64_t grain = product_grain(block * group * depth);
  context.parallel_for(
      products * blocks * groups, grain, [&](int64_t item, int64_t end, size_t worker) {
        while (item < end) {
          const int64_t first_group = item % groups;
          const int64_t last_group = std::min(groups, first_group + end - item);
          const int64_t first_row = item / groups % blocks * block;
          task(item / groups / blocks, {first_row, std::min(first_row + block, rows)},
               {std::max(origin + first_group * group, channels.first),
                std::min(origin + last_group * group, channels.last)},
               worker);
          item += last_group - first_group;
        }
      });
}

template <class T>
Status Gemm<T>::prepare(const Matrix& weights) {
  if (weights.columns > longest_chain && totals_[0] == nullptr &&
      !totals_.allocate(context_, most_block_rows * group_channels)) {
    return Status::out_of_memory();
  }
  const int64_t columns = std::min(weights.columns, columns_copied);
  if (weights.is_in_panels_of<T>() || columns <= panel_columns_) return {};
  panel_columns_ = columns;
  return panels_.allocate(context_, columns * group_channels) ? Status() : Status::out_of_memory();
}

template <class T>
void Gemm<T>::sum_by_pieces(std::span<const int64_t> outputs, int64_t depth, Interval channels,
                            const Epilogue<T>& epilogue, size_t worker, Piece piece) const {
  if (depth <= longest_chain) return piece({0, depth}, channels, epilogue);
  const int64_t rows = std::ssize(outputs);
  const int64_t width = most_block_rows / rows * group_channels;
  const int64_t length = even_share(depth, longest_chain);
  for (Interval some{0, channels.first}; some.last < channels.last;) {
    some = {some.last, std::min(some.last / panel_rows * panel_rows + width, channels.last)};
    std::fill_n(totals_[worker], rows * some.size(), 0.0);
    for (int64_t first = 0; first < depth; first += length) {
      const int64_t last = std::min(first + length, depth);
      piece({first, last}, some,
            {epilogue.result, first == 0 ? epilogue.bias : nullptr,
             last == depth ? epilogue.residual : nullptr});
      for (int64_t row = 0; row < rows; ++row) {
        Simd<T>::add_to_totals[context_.cpu](epilogue.result + outputs[row] + some.first,
                                             totals_[worker] + row * some.size(), some.size());
      }
    }
  }
  for (const int64_t output : outputs) {
    T* row = epilogue.result + output + channels.first;
    Simd<T>::activate[context_.cpu](epilogue.activation, row, row, channels.size());
  }
}

template <class T>
void Gemm<T>::multiply(const RowBlock<T>& block, const Matrix& weights, Interval channels,
                       const Epilogue<T>& epilogue, size_t worker) const {
  const auto piece = [&](Interval depth, Interval some_channels, const Epilogue<T>& own_epilogue) {
    multiply_piece(block, weights, depth, some_channels, own_epilogue, worker);
  };
  const int64_t depth = std::ssize(block.sections) * block.section_length;
  sum_by_pieces({block.outputs, static_cast<size_t>(block.rows)}, depth, channels, epilogue, worker,
                piece);
}

template <class T>
void Gemm<T>::multiply_piece(const RowBlock<T>& block, const Matrix& weights, Interval depth,
                             Interval channels, const Epilogue<T>& epilogue, size_t worker) const {
  int64_t most_panels = group_panels;
  if (weights.is_in_panels_of<T>()) {
    const int64_t groups = group_weights / (group_channels * weights.columns + 1);
    most_panels = block.rows == 1 ? weights.rows : group_panels * std::max<int64_t>(groups, 1);
  }
  for (int64_t first = channels.first; first < channels.last;) {
    const int64_t panel = first / panel_rows;
    const int64_t left = panel_count(channels.last) - panel;
    const int64_t panels =
        left < most_panels + group_panels ? even_share(left, most_panels) : most_panels;
    const int64_t last = std::min((panel + panels) * panel_rows, channels.last);
    multiply_panels(block, weights, depth, {first, last}, epilogue, worker);
    first = last;
  }
}

template <class T>
void Gemm<T>::multiply_panels(const RowBlock<T>& block, const Matrix& weights, Interval depth,
                              Interval channels, const Epilogue<T>& epilogue, size_t worker) const {
  const Interval panels{channels.first / panel_rows, panel_count(channels.last)};
  std::array<KRange<T>, 32> k_ranges;
  PanelGemm<T> product{.k_ranges = k_ranges.data(),
                       .rows = block.rows,
                       .zeros = block.zeros,
                       .first_channel = channels.first,
                       .last_channel = channels.last,
                       .outputs = block.outputs};

  const bool in_place = weights.is_in_panels_of<T>();
  int64_t left = depth.size();
  const int64_t at_once = std::is_same_v<T, Half> ? half_columns_at_once(left, context_.cpu)
                                                  : columns_at_once(left, block.rows, in_place);
  product.panel_step = panel_rows * (in_place ? weights.columns : at_once);

  const auto find_weights = [&](Interval columns, int64_t taken) -> const void* {
    if (in_place) {
      return weights.as<T>() + panels.first * product.panel_step + columns.first * panel_rows;
    }
    T* copy = panels_[worker] + taken * panel_rows;
    for (int64_t i = 0; i < panels.size(); ++i) {
      weights.read_panel(context_, panels.first + i, columns, copy + i * product.panel_step);
    }
    return copy;
  };

  const auto* section = block.sections.data();
  int64_t done = depth.first;  // It counts within that section.
  for (; done > 0 && done >= block.section_length; done -= block.section_length) ++section;
  do {
    product.k_range_count = 0;
    for (int64_t taken = 0;
         left > 0 && taken < at_once && product.k_range_count < std::ssize(k_ranges);) {
      const int64_t length = std::min({block.section_length - done, at_once - taken, left});
      const int64_t column = section->column + done;
      k_ranges[product.k_range_count++] = {section->inputs, block.offset + done, length,
                                           find_weights({column, column + length}, taken)};
      taken += length;
      left -= length;
      done += length;
      if (done == block.section_length) {
        ++section;
        done = 0;
      }
    }
    if (section != std::to_address(block.sections.end()) && block.section_length > 0) {
      const int64_t next = section->column + done;
      product.upcoming = weights.locate(panels, {next, next + at_once});
    } else if (channels.last == weights.rows && block.next.panels > 0) {
      product.upcoming = block.next;
    } else {
      // After the last panel, a model's file goes on with what the next layer reads.
      product.upcoming = weights.locate({panels.last, panels.last + panels.size()}, {0, at_once});
    }
    product.epilogue = left == 0 ? epilogue : Epilogue<T>{epilogue.result};
    product.epilogue.bias = product.resumes ? nullptr : epilogue.bias;
    Simd<T>::gemm[context_.cpu](product);
    product.resumes = true;
  } while (left > 0);
}

template <class T>
void Gemm<T>::multiply(const Matrix& x, Interval rows, const Matrix& weights, Interval channels,
                       const Epilogue<T>& epilogue, size_t worker) const {
  std::array<const T*, most_block_rows> inputs;
  std::array<int64_t, most_block_rows> outputs;
  const typename RowBlock<T>::Section section{inputs.data(), 0};
  for (int64_t first = rows.first; first < rows.last; first += most_block_rows) {
    RowBlock<T> block{.rows = std::min(rows.last - first, most_block_rows),
                      .sections = {&section, 1},
                      .section_length = x.columns,
                      .outputs = outputs.data()};
    const int64_t step = x.columns > 0 ? x.row_step : 0;
    fill_steps(inputs.data(), block.rows, x.as<T>() + first * step, step);
    fill_steps(outputs.data(), block.rows, first * weights.rows, weights.rows);
    if (const int64_t next = first + block.rows; next < x.rows && x.row_step == x.columns) {
      const int64_t bytes = std::min(block.rows, x.rows - next) * x.columns * int64_t{sizeof(T)};
      block.next = {.address = reinterpret_cast<uintptr_t>(x.as<T>() + next * x.row_step),
                    .panels = 1,
                    .bytes = bytes};
    }
    multiply(block, weights, channels, epilogue, worker);
  }
}

template <class T>
void Gemm<T>::multiply_all(const Matrix& x, const Matrix& weights, Interval channels,
                           const Epilogue<T>& epilogue) const {
  GemmWork{.rows = x.rows, .channels = channels, .depth = x.columns}.run(
      context_, [&](int64_t, Interval rows, Interval some_channels, size_t worker) {
        multiply(x, rows, weights, some_channels, epilogue, worker);
      });
}

template class Gemm<float>;
template class Gemm<Half>;

}  // namespace pith::runtime
