#include "converter/weights/compensated_rounding.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "converter/weights/panel_matrix.h"
#include "converter/weights/roundings.h"

namespace pith {
namespace {

/// So many rows are rounded side by side.
constexpr int64_t band_rows = 4 * panel_rows;
/// So many columns take all earlier errors in one product, and then one another's.
constexpr int64_t run_columns = 12;

/// One number for each row of a band.
using Column = std::array<float, band_rows>;

/// Returns each column's importance relative to the median, within bounds that keep the sums of a
/// search precise.
std::vector<float> relative_importance(const GroupFeedback& spans, int64_t columns) {
  std::vector<float> all(columns);
  for (const Feedback& span : spans) {
    for (int64_t i = 0; i < span.width(); ++i) all[span.order[i]] = span.importance[i];
  }
  std::vector<float> sorted = all;
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  for (float& each : all) each = *middle > 0 ? std::clamp(each / *middle, 0x1p-5F, 0x1p10F) : 1;
  return all;
}

/// Some rows whose ranges are settled. Any rows beyond them are zeros.
class Band {
 public:
  Band(const Ranges& ranges, Interval rows, std::span<const float> weights)
      : ranges_(ranges), columns_(ranges.columns), blocks_(ranges.blocks) {
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (int64_t i = 0; i < ranges.columns; ++i) {
        columns_[i][row] = weights[row * ranges.columns + i];
      }
      for (int64_t i = 0; i < ranges.blocks; ++i) {
        const auto [scale, offset] = ranges.of_row(rows.first + row)[i];
        blocks_[i].scales[row] = scale;
        blocks_[i].inverses[row] = std::isnormal(scale) ? 1 / scale : 0;
        blocks_[i].offsets[row] = offset;
      }
    }
  }

  /// Turns the weights of a span into integers.
  void round(const Feedback& feedback) {
    const int64_t width = feedback.width();
    PanelMatrix errors(band_rows, width);
    for (int64_t start = 0; start < width; start += run_columns) {
      const int64_t count = std::min(run_columns, width - start);
      const float* factors = &feedback.factors[start * width];
      std::array<Column, run_columns> debts{};
      errors.add_product({factors, width}, {debts[0].data(), band_rows}, count, band_rows, start);
      for (int64_t i = 0; i < count; ++i) {
        const Column error = round_column(feedback.order[start + i], debts[i]);
        for (int64_t later = i + 1; later < count; ++later) {
          const float factor = factors[later * width + start + i];
          for (int64_t row = 0; row < band_rows; ++row) debts[later][row] += factor * error[row];
        }
        for (int64_t row = 0; row < band_rows; row += panel_rows) {
          std::copy_n(&error[row], panel_rows, &errors.at(row, start + i));
        }
      }
    }
  }

  void read_row(int64_t row, std::span<float> integers) const {
    for (size_t i = 0; i < integers.size(); ++i) integers[i] = columns_[i][row];
  }

 private:
  struct Block {
    Column scales;
    Column inverses;
    Column offsets;
  };

  /// Returns by how much the weights exceed their rounded values.
  Column round_column(int64_t column, const Column& debts) {
    const Block& block = blocks_[column / ranges_.length];
    Column errors = columns_[column];
    Column integers;
    for (int64_t row = 0; row < band_rows; ++row) {
      errors[row] -= block.offsets[row];
      integers[row] = (errors[row] + debts[row]) * block.inverses[row];
    }
    round_to_levels(integers, {.scale = 1}, ranges_.levels, integers.data());
    for (int64_t row = 0; row < band_rows; ++row) errors[row] -= block.scales[row] * integers[row];
    columns_[column] = integers;
    return errors;
  }

  const Ranges& ranges_;
  std::vector<Column> columns_;
  std::vector<Block> blocks_;
};

void round_band(const Constant& matrix, Interval rows, const Quantizer& quantizer,
                const GroupFeedback& spans, std::span<const float> importance, Ranges& ranges,
                RoundingWriter& writer) {
  const int64_t columns = ranges.columns;
  std::vector<float> weights(rows.size() * columns);
  matrix.read(rows.first * columns, std::ssize(weights), weights.data());
  const auto row_at = [&](int64_t i) { return std::span(weights).subspan(i * columns, columns); };
  for (int64_t i = 0; i < rows.size(); ++i) {
    ranges.search(rows.first + i, row_at(i), importance, quantizer.least_scales);
  }
  Band band(ranges, rows, weights);
  for (const Feedback& span : spans) band.round(span);
  std::vector<float> integers(columns);
  for (int64_t i = 0; i < rows.size(); ++i) {
    band.read_row(i, integers);
    writer.add_row(ranges, row_at(i), integers);
  }
}

}  // namespace

std::optional<std::string> round_compensating(const Constant& matrix, const Quantizer& quantizer,
                                              std::span<const GroupFeedback> groups) {
  std::optional<Ranges> ranges = quantizer.ranges_for(matrix);
  if (!ranges) return std::nullopt;
  RoundingWriter writer;
  const int64_t height = ranges->rows / std::ssize(groups);
  for (int64_t group = 0; group < std::ssize(groups); ++group) {
    const std::vector<float> importance = relative_importance(groups[group], ranges->columns);
    const int64_t end = (group + 1) * height;
    for (int64_t top = group * height; top < end; top += band_rows) {
      round_band(matrix, {top, std::min(top + band_rows, end)}, quantizer, groups[group],
                 importance, *ranges, writer);
    }
  }
  return std::move(writer).finish();
}

}  // namespace pith
