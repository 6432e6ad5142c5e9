// `pith run` and `pith bench`.
#include "tools/run/run.h"

#include <cmath>

#include "optimizer/errors/suggestions.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/run/bench.h"

namespace pith::cli {

Report run_command(const Arguments& arguments) {
  const auto format =
      static_cast<RunRequest::Format>(choose("format", FLAGS_format, {"npy", "pb"}));
  if (FLAGS_output.empty()) throw Error(ErrorKind::usage, "name the outputs' folder with -o DIR");
  return run_once({arguments.operands[0], FLAGS_inputs, FLAGS_output, format, thread_count()});
}

Report bench_command(const Arguments& arguments) {
  if (!std::isfinite(FLAGS_seconds) || FLAGS_seconds < 0) {
    throw Error(ErrorKind::usage, "--seconds must be a number that is not negative");
  }
  return bench({arguments.operands[0], FLAGS_inputs, thread_count(), FLAGS_seconds, FLAGS_profile});
}

}  // namespace pith::cli
