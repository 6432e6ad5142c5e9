// Where LiteRT's kernels do not take an element type, another one carries its values or its bits.
#pragma once

#include "optimizer/decompose/match.h"
#include "runtime_stub/base/function_ref.h"

namespace pith::litert {

/// Returns the operators whose kernels depend on the type of their data.
Roots typed_roots();

/// Returns the type of the operands that a node works on, as against its indices or its condition.
ElementType data_element(const Node& node);

/// Whether the operator only copies elements, and so treats their bits as it treats their values.
bool only_moves(const Node& node);

/// Whether the operator picks among elements by their order.
bool picks_by_order(const Node& node);

/// Returns the same bits as another type. It undoes a `bitcast` rather than add one.
Formula reinterpreted(const Formula& x, ElementType element);

using Recoding = FunctionRef<Formula(const Formula&)>;

/// Applies the node's operator to its data after `encode`. A first result of their type then goes
/// through `decode`.
Results on_carriers(const Match& match, Recoding encode, Recoding decode);

/// Applies it to the bits of its data, as this type.
Results on_bits(const Match& match, ElementType carrier);

}  // namespace pith::litert
