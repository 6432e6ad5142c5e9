// The commands. Each throws an `Error` if it fails.
#pragma once

#include <span>
#include <string_view>

#include "tools/cli/invocation.h"

namespace pith::cli {

std::span<const Command> commands();
const Command& find_command(std::string_view name);
CommandReport describe(const Command& command);

Report convert_command(const Invocation& invocation);
Report verify_command(const Invocation& invocation);
Report check_command(const Invocation& invocation);
Report inspect_command(const Invocation& invocation);
Report diff_command(const Invocation& invocation);
Report generate_command(const Invocation& invocation);
Report run_command(const Invocation& invocation);
Report bench_command(const Invocation& invocation);

}  // namespace pith::cli
