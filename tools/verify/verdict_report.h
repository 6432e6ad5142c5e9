// Shows a verdict.
#pragma once

#include <optional>

#include "tools/report/report.h"
#include "tools/verify/verify.h"

namespace pith::verify {

void print_text(const Verdict& verdict);
void to_json(Json& json, const Verdict& verdict);

/// Returns the mismatch, with its node and rule, in one sentence, or nothing if all is right.
std::optional<Error> failure_of(const Verdict& verdict);

}  // namespace pith::verify
