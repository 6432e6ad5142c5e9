// The sums of products of a layer's inputs, XᵀX. An error e in a row of weights adds eᵀ XᵀX e to
// the squared error of the layer's result.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pith {

class GramMatrix {
 public:
  explicit GramMatrix(int64_t width);

  /// Returns about how much memory one of this width takes.
  static uint64_t bytes_for(int64_t width);

  /// Takes one row of inputs. One that is all zeros, or has a value that is not finite or huge,
  /// does not count.
  void add(std::span<const float> row);
  /// Sums the rows that wait, if there are at least so many, and frees their memory.
  void settle(int64_t least_rows = 1);
  /// Takes the inputs' means out of the sums. No row may follow.
  void centre();

  int64_t width() const { return width_; }
  /// These two tell of the rows that have been summed.
  int64_t rows() const { return rows_; }
  float at(int64_t i, int64_t j) const {
    return i >= j ? strips_[i / strip_rows][i % strip_rows * strip_width(i) + j] : at(j, i);
  }

 private:
  static constexpr int64_t strip_rows = 48;

  static int64_t strip_width(int64_t row) { return (row / strip_rows + 1) * strip_rows; }
  void sum_waiting();

  int64_t width_;
  int64_t rows_ = 0;
  /// The matrix is symmetric, so each strip of rows ends just beyond the diagonal.
  std::vector<std::vector<float>> strips_;
  std::vector<double> totals_;
  std::vector<float> waiting_;
};

}  // namespace pith
