// What an attention's masks do to a score, where that follows from sizes alone.
#pragma once

#include "optimizer/ir/elements.h"

namespace pith {

/// Returns what a mask, or one of the terms that add up to it, has for some query and key.
using MaskReader = FunctionRef<std::optional<Element>(const Value&)>;

/// Whether the key surely gets no weight beside one that is not hidden. A bias or another mask may
/// be added to the term that hides it. That term must not hide the `spared` key, if there is one.
bool masks_hide(const Node& attention, MaskReader key, std::optional<MaskReader> spared = {});

/// Whether the score surely stays as it is.
bool masks_leave(const Node& attention, MaskReader key);

}  // namespace pith
