#ifndef _WIN32
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <climits>
#include <cstdlib>

#include "converter/system/system.h"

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

std::filesystem::path own_program() {
#ifdef __APPLE__
  char path[PATH_MAX] = {};
  uint32_t room = sizeof path;
  _NSGetExecutablePath(path, &room);
  return std::filesystem::canonical(path);
#else
  return std::filesystem::read_symlink("/proc/self/exe");
#endif
}

void default_environment(const char* name, const char* value) { setenv(name, value, 0); }

const char* const python_program = "python3";
#ifdef __APPLE__
const char* const onnx_runtime_library = "libonnxruntime.dylib";
#else
const char* const onnx_runtime_library = "libonnxruntime.so";
#endif

}  // namespace pith::system
#endif
