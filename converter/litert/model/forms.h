// The forms of primitives that are one LiteRT operator each. The rules bring nodes into these
// forms, and selection reads them.
#pragma once

#include <optional>
#include <vector>

#include "converter/litert/model/model.h"
#include "optimizer/ir/queries.h"

namespace pith::litert {

/// This reaches past any axis, yet is small enough that LiteRT's sums do not overflow.
inline constexpr int64_t far = 1 << 30;

/// Whether no element can be negative, as far as the way it was computed shows.
bool is_natural(const Value& value);

/// Returns the clamp that a product can apply to its own result, if the attributes ask no more.
std::optional<FusedActivation> fused_activation(const Attributes& attributes);

/// Returns the operator for the activation that these attributes name.
std::optional<Builtin> activation_builtin(const Attributes& attributes);

/// Whether an elementwise node is past the rank at which LiteRT's kernels abort or go wrong.
bool has_too_many_axes(const Node& node);

/// Returns a target for RESHAPE, which has no way to copy a size and can infer only one.
std::optional<std::vector<int64_t>> constant_target(const Type& result);

/// Whether a pad's amounts are constants that MIRROR_PAD can reflect.
bool can_mirror(const Node& pad);

/// LiteRT takes a pad's amounts as a row of two for each axis. Returns those rows, if the amounts
/// are computed as their flattened transpose.
const Value* padding_rows(const Node& pad);

/// LiteRT takes only a resize's height and width. Returns those two, if the sizes are computed as
/// three concatenated parts with them in the middle.
const Value* image_sizes(const Node& resize);

/// Whether the node is a cast or a transpose that needs no operator, because LiteRT gives shapes
/// and the indices of `top_k` as i32, and those of `non_zero` transposed. Nothing else reads them.
bool takes_result_as_given(const Node& node);

/// Returns the result of a node that is given in that way, or null.
Value* result_given_otherwise(const Node& node);

/// One spatial axis of a convolution or a pool.
struct WindowAxis {
  Size extent() const { return (taps - 1) * dilation + 1; }
  bool is_dilated() const { return dilation > 1; }
  bool is_unpadded() const { return before == 0 && after == 0; }

  Size input;
  Size output;
  Size taps;
  int64_t stride;
  int64_t dilation;
  /// What the node pads, or for a transposed convolution crops, given the size of its result.
  Size before;
  Size after;
};

std::vector<WindowAxis> window_of(const Node& node);

/// Returns the mode in which LiteRT pads as the node does, if there is one.
std::optional<WindowPadding> padding_of(const Node& node);

/// Whether a `conv_transpose` of two axes has fixed sizes, one group and no dilation.
bool is_plain_transposed(const Node& node);

/// Returns the options under which LiteRT samples as a resize does, along axes 1 and 2 of four.
std::optional<Attributes> resize_options(const Node& resize, size_t first_axis = 1);

/// Whether a `scatter_elements` combines a vector's entries into one of neutral elements.
bool is_segment_reduction(const Node& scatter);

/// Returns what a combination of this type starts from.
double neutral_element(Combine combine, ElementType element);

}  // namespace pith::litert
