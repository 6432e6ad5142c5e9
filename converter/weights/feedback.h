// How the rounding error of each column of weights is best made up for by the columns that are
// rounded after it, given how their inputs vary together.
//
// Where the Gram matrix is Lᵀ D L, with ones on the diagonal of the lower triangle L, a row's cost
// is the sum over the columns of D[k] * (e[k] + L[k, 0] * e[0] + ... + L[k, k - 1] * e[k - 1])².
// So each weight is rounded to the level nearest to itself plus that sum of earlier errors. This
// gives what GPTQ does, with one Cholesky factorization and no inverse.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "converter/weights/gram_matrix.h"

namespace pith {

struct Feedback {
  /// What is known of the inputs beyond their sums.
  struct Prior {
    /// The share of the rows in which any one input occurs.
    double presence = 1;
    /// So many consecutive inputs are one channel at the taps of a window, and tend to be alike.
    int64_t taps = 1;
    /// Whether the weights are also read as they are, so that every error counts.
    bool is_table = false;
  };

  /// Few samples show correlations that other inputs lack, so it trusts the matrix only as far as
  /// its number of rows warrants. `columns` says which column each input meets.
  Feedback(const GramMatrix& gram, std::span<const int64_t> columns, Prior prior);

  int64_t width() const { return std::ssize(order); }

  /// The columns in the order of their rounding, which starts with the strongest inputs.
  std::vector<int64_t> order;
  /// L in that order, as a whole square.
  std::vector<float> factors;
  /// D in that order: what is left of a squared error once it has been made up for.
  std::vector<float> importance;
};

}  // namespace pith
