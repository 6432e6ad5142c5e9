// What the importers of ai.onnx.ml share: rows of features, tables in attributes, and scores.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/onnx/importers/operands.h"

namespace pith {

/// Reads an operand as [rows, features]. A vector is one row.
Formula feature_rows(NodeImport& node, size_t index = 0);

/// Reads a vector from the first of these attributes that is there: a list of numbers, or a tensor.
Constant numbers_in(NodeImport& node, std::initializer_list<std::string_view> names);

/// Refuses the node if this list of strings has entries.
void refuse_strings(NodeImport& node, std::string_view name);

/// Throws unless the node has `expected` of something.
void expect_count(const NodeImport& node, std::string_view what, int64_t count, int64_t expected);

/// Reads a classifier's labels from the attribute `name`. There is at least one.
std::vector<int64_t> class_labels(NodeImport& node, std::string_view name);

/// Returns the label of each row's first greatest score.
Formula best_label(const Formula& scores, const std::vector<int64_t>& labels);

/// Returns the second label where a score of [rows, 1] is above the threshold, else the first.
Formula binary_label(const Formula& score, double threshold, const std::vector<int64_t>& labels);

/// TreeEnsemble numbers these in this order.
enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

PostTransform post_transform_of(NodeImport& node);

/// Applies the transform to scores [rows, columns].
Formula transformed(const Formula& scores, PostTransform transform);

/// Derives the scores of both classes from that of the second, which is a margin or a probability.
Formula both_classes(const Formula& score, bool is_probability);

/// Measures from each row to each vector. It works in float64, since the sum of products cancels.
Formula squared_distances(const Formula& rows, const Formula& vectors);

}  // namespace pith
