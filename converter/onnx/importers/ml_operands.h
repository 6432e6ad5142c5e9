// What the importers of ai.onnx.ml share: rows of features, tables in attributes, and scores.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "converter/onnx/importers/terms.h"

namespace pith {

/// An operand as [rows, features]. A vector is one row.
Formula feature_rows(NodeImport& node, size_t index = 0);

/// As a vector, from the first of these attributes that is there: a list of numbers, or a tensor.
Constant numbers_in(NodeImport& node, std::initializer_list<std::string_view> names);

/// Unsupported if this list of strings has entries.
void refuse_strings(NodeImport& node, std::string_view name);

/// Invalid unless the node has `expected` of something.
void expect_count(const NodeImport& node, std::string_view what, int64_t count, int64_t expected);

/// A classifier's labels, from the attribute `name`. There is at least one.
std::vector<int64_t> class_labels(NodeImport& node, std::string_view name);

/// The label of each row's first greatest score.
Formula best_label(const Formula& scores, const std::vector<int64_t>& labels);

/// The second label for the rows of [rows, 1] whose score is above the threshold, else the first.
Formula binary_label(const Formula& score, double threshold, const std::vector<int64_t>& labels);

/// In the order in which TreeEnsemble numbers them.
enum class PostTransform : uint8_t { none, softmax, logistic, softmax_zero, probit };

PostTransform post_transform_of(NodeImport& node);

/// Of scores [rows, columns].
Formula transformed(const Formula& scores, PostTransform transform);

/// The scores of both classes, from that of the second, which is a margin or a probability.
Formula both_classes(const Formula& score, bool is_probability);

/// Between each row and each vector. In float64, since the sum of products cancels.
Formula squared_distances(const Formula& rows, const Formula& vectors);

}  // namespace pith
