// Works out at conversion time what does not depend on the model's inputs, with the scalar build of
// the device's own kernels.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/ir/inference.h"

namespace pith {

/// Runs a kernel on constants, of which an absent one is null. Returns nothing if it fails. The
/// results have the same bits on every machine.
std::optional<std::vector<Constant>> evaluate(Op op, const Attributes& attributes,
                                              std::span<const Constant* const> operands);

/// Returns the constants that an operator's results surely are, and charges the module's budget.
/// Returns nothing if they are not known, if it would fail (it may sit where it never runs), or if
/// they would outgrow the budget.
std::optional<Values> fold(const Operation& operation, std::span<const Inferred> results,
                           Module& module);

}  // namespace pith
