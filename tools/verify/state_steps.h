// Takes a file's states through what an app does with them, beside a reference that is fed by hand.
#pragma once

#include "tools/verify/comparison.h"

namespace pith::verify {

/// A callback that returns a feed with these states, and the reference's answer, if it finds one.
/// Each step must get other inputs, or an entry that is left over would go unseen.
using FindStep = FunctionRef<std::optional<Trial>(size_t step, const NamedValues& states)>;
/// A callback that returns whether to go on.
using TakeStep = FunctionRef<bool(const Trial&, const Comparison::Outcome&)>;

/// Runs three steps, and then one each after a restore, a cut, where the model allows one, and a
/// reset. More follow where prompts go in pieces, and where a cache has a sliding window. Returns
/// false if no inputs were found for the first two.
bool step_through_states(Comparison& comparison, FindStep find, TakeStep take);

}  // namespace pith::verify
