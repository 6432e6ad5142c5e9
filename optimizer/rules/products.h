// What the rules share about convolutions and dense products: their weights and their epilogue.
//
// Some folds would make weights harder to round. Integers have a range for each output channel, so
// a whole row scales freely, and a column does not: the columns that become small would round to
// zero. Float16 values and ranges also have few exponents, which a row must stay within.
#pragma once

#include <span>
#include <vector>

#include "optimizer/ir/builder.h"

namespace pith {

/// Whether the weights came as integers, or are still to be rounded.
bool are_narrow(const Constant& weights, const Module& module);

/// Whether the weights round as well as before once each row is multiplied by its factor.
bool can_scale_rows(const Constant& weights, std::span<const float> factors, const Module& module);

int64_t groups_of(const Node& product);

/// Reads weights from `first` on into `values`, and calls `visit` with each one, its output and its
/// input channel.
template <class Visit>
void for_each_weight(const Constant& weights, int64_t groups, int64_t first,
                     std::span<float> values, const Visit& visit) {
  const int64_t group_inputs = weights.shape().back();
  const int64_t group_outputs = weights.shape()[0] / groups;
  const int64_t row_length = weights.count() / weights.shape()[0];
  weights.read(first, std::ssize(values), values.data());
  for (int64_t done = 0; done < std::ssize(values);) {
    const int64_t output = (first + done) / row_length;
    const int64_t group_start = output / group_outputs * group_inputs;
    for (int64_t input = (first + done) % group_inputs;
         input < group_inputs && done < std::ssize(values); ++input) {
      visit(values[done++], output, group_start + input);
    }
  }
}

/// Multiplies the weights of each input channel by its factor.
Constant scaled_columns(const Constant& weights, int64_t groups, std::vector<float> factors);

/// Applies the bias, the residual and the activation of `product` to `sums`, a node each.
Value& emit_epilogue(Builder& builder, Value& sums, const Node& product);

}  // namespace pith
