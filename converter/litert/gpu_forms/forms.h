// The forms that fit operators to the GPU delegate. None changes a result, other than by the order
// of a product's terms. All but `unfold_transposes` need fixed sizes.
#pragma once

#include "converter/litert/model/splice.h"

namespace pith::litert {

// inputs.cpp

/// CAST(move(x)) -> move(CAST(x)), since the delegate moves only floats
void cast_first(const Operator& op, Splice& splice);
/// CAST(an input of bytes) -> DEQUANTIZE, at a scale of 1
void dequantize_pixels(const Operator& op, Splice& splice);
/// GATHER(pixels, channels) -> CONV_2D of zeros and ones
void pick_channels(const Operator& op, Splice& splice);

// products.cpp

/// BATCH_MATMUL(W, x) or BATCH_MATMUL(x, W) -> FULLY_CONNECTED, where W is one constant matrix
void connect_fully(const Operator& op, Splice& splice);
/// BATCH_MATMUL(a, b) {transpose_b} -> BATCH_MATMUL(a, TRANSPOSE(b))
void unfold_transposes(const Operator& op, Splice& splice);
/// BATCH_MATMUL(a batch, one matrix) -> one product of all the batch's rows
void stack_rows(const Operator& op, Splice& splice);

// operands.cpp

/// ADD(part, whole) -> ADD(whole, part), and ADD(part, part) -> SUB(part, NEG(part))
void order_sum(const Operator& op, Splice& splice);
/// PRELU(x, one slope), or a LEAKY_RELU that is steeper than 1 -> PRELU(x, a slope by channel)
void spread_slope(const Operator& op, Splice& splice);
/// GATHER(x, one constant index) -> RESHAPE(SLICE(x))
void slice_instead(const Operator& op, Splice& splice);
/// BROADCAST_TO -> TILE
void tile_instead(const Operator& op, Splice& splice);
/// PAD -> RESHAPE(RESHAPE(PAD)), where the delegate would merge it wrongly into a window
void separate_border(const Operator& op, Splice& splice);
/// Gives an operator that the delegate would fail on, or misread, a form that its check declines,
/// or else one that it reads rightly.
void keep_off(const Operator& op, Splice& splice);

// comparisons.cpp

/// RESHAPE(LESS(a, b)) -> LESS(RESHAPE(a), RESHAPE(b))
void compare_last(const Operator& op, Splice& splice);
/// Returns the comparison that gives these booleans, if `compare_last` can move a reshape past it.
const Operator* movable_comparison(TensorId booleans, const Dataflow& flow);
/// SELECT_V2(LOGICAL_NOT(c), a, b) -> SELECT_V2(c, b, a)
void swap_branches(const Operator& op, Splice& splice);
/// EQUAL(x, x) -> LESS_EQUAL(x, infinity), since the delegate fails on one tensor read twice
void test_for_numbers(const Operator& op, Splice& splice);

// many_axes.cpp

/// SLICE(TRANSPOSE(x)) -> TRANSPOSE(SLICE(x)), as where queries, keys and values are parted
void cut_first(const Operator& op, Splice& splice);
/// A SLICE of over four axes -> one in which each whole axis has joined that before it
void merge_uncut_axes(const Operator& op, Splice& splice);
/// An elementwise operator -> one in which the neighbours that broadcast alike are one axis
void merge_broadcast_axes(const Operator& op, Splice& splice);

// ranks.cpp

/// op(a scalar) -> op(RESHAPE(a scalar)), on one axis, since the delegate fails on none
void lift_scalars(const Operator& op, Splice& splice);
/// op(x) -> RESHAPE(op(RESHAPE(x))), on four axes, where the delegate then runs it
void use_four_axes(const Operator& op, Splice& splice);
/// Emits the operator on tensors of this rank, by adding or dropping axes of one entry. Returns it,
/// or nothing if it has no such form.
std::optional<Operator> emit_at_rank(Operator op, size_t rank, Splice& splice);

}  // namespace pith::litert
