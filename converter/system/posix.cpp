#ifndef _WIN32
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "converter/system/system.h"

extern "C" char** environ;

namespace pith::system {

/// The umask narrows this, as for any new file.
constexpr mode_t permissions = 0666;

int create_file(const std::filesystem::path& path) {
  return open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
}

int create_nameless_file([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  return open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions);
#else
  return -1;
#endif
}

int give_name(int descriptor, const std::filesystem::path& path) {
  const std::string self = "/proc/self/fd/" + std::to_string(descriptor);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
}

int64_t write_some(int descriptor, std::span<const std::byte> bytes) {
  return write(descriptor, bytes.data(), bytes.size());
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

void* load_symbol(const std::filesystem::path& library, const char* symbol) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle != nullptr ? dlsym(handle, symbol) : nullptr;
}

std::optional<int> run_program(const std::vector<std::string>& arguments,
                               const std::filesystem::path& log) {
  std::vector<char*> words;
  for (const std::string& argument : arguments)
    words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, 1, 2);
  pid_t child = 0;
  int status = posix_spawnp(&child, words[0], &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (status != 0) return std::nullopt;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128;
}

void default_environment(const char* name, const char* value) { setenv(name, value, 0); }

const char* const python_program = "python3";
#ifdef __APPLE__
const char* const onnx_runtime_library = "libonnxruntime.1.dylib";
#else
const char* const onnx_runtime_library = "libonnxruntime.so.1";
#endif

}  // namespace pith::system
#endif
