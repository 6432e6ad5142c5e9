// Rounds a weight tensor so that the result of its layer changes least, as GPTQ does.
//
// The ranges are searched first, with each column weighed by its inputs. They then stay fixed,
// so the columns can be rounded in the order of their strength, across all blocks.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/weights/feedback.h"
#include "converter/weights/quantizer.h"

namespace pith {

/// The feedback for the rows that read the same inputs, over spans that share out the columns.
using GroupFeedback = std::vector<Feedback>;

/// The groups share the rows evenly. Returns the tensor as `Roundings` takes it, or nothing if the
/// quantizer would give it no integers.
std::optional<std::string> round_compensating(const Constant& matrix, const Quantizer& quantizer,
                                              std::span<const GroupFeedback> groups);

}  // namespace pith
