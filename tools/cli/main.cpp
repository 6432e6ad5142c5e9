// The `pith` command: runs one of `commands()`, shows its report, and turns failure into a status.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <system_error>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "runtime_stub/base/printable.h"
#include "tools/cli/commands.h"
#include "tools/cli/flags.h"
#include "tools/verify/runtimes/onnx_runtime.h"

namespace pith::cli {
namespace {

using Words = std::span<const std::string>;

bool has_flag(Words words, std::string_view flag) {
  const auto end = std::ranges::find(words, "--");
  return std::find(words.begin(), end, flag) != end;
}

Report dispatch(Words words) {
  if (words.empty()) throw Error(ErrorKind::usage, "no command is given; `pith help` lists them");
  std::string_view name = words.front();
  if (name == "--help" || name == "-h") name = "help";
  if (name == "--version") name = "version";

  const Command& command = find_command(name);
  words = words.subspan(1);
  if (has_flag(words, "--help") || has_flag(words, "-h")) return command;
  return command.run(command.parse(words));
}

/// Returns the exit status.
int fail(ErrorKind kind, std::string_view cause, bool as_json) {
  const std::string message = printable(cause, Lines::several);
  std::fprintf(stderr, "pith: %s\n", message.c_str());
  if (as_json) print_json_error(kind, message);
  return static_cast<int>(kind);
}

int execute(Words words) {
  // This is read ahead of the other flags, so that a mistake among them is reported as asked too.
  FLAGS_json = has_flag(words, "--json");
  bool reported = false;
  const auto failed = [&](ErrorKind kind, std::string_view message) {
    return fail(kind, message, FLAGS_json && !reported);
  };
  try {
    const Report report = dispatch(words);
    FLAGS_json ? print_json(report) : report.print_as_text();
    reported = true;
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Error(ErrorKind::system, "cannot write the report: {}", std::strerror(errno));
    }
    // It exits at once, since freeing a large graph would take a sixth of the whole time.
    std::_Exit(report.failure ? failed(report.failure->kind(), report.failure->what()) : 0);
  } catch (const Error& error) {
    return failed(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return failed(ErrorKind::system, "out of memory");
  } catch (const std::system_error& error) {
    return failed(ErrorKind::system, error.what());
  } catch (const std::exception& fault) {
    return failed(ErrorKind::system,
                  fmt::format("internal error, please report it: {}", fault.what()));
  }
}

}  // namespace
}  // namespace pith::cli

int main(int argc, char** argv) {
#ifdef SIGXFSZ
  // A file that outgrows its limit then fails to be written, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
#ifdef __GLIBC__
  // A large graph frees millions of small blocks, which glibc would otherwise visit twice.
  mallopt(M_MXFAST, 0);
#endif
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (words.size() == 2 && words[0] == pith::verify::worker::flag)
    pith::verify::worker::serve(words[1]);
  return pith::cli::execute(words);
}
