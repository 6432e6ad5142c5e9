#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <cstdlib>

#include "converter/system/system.h"

namespace pith::system {

int create_file(const std::filesystem::path& path) {
  return _wopen(path.c_str(), _O_CREAT | _O_EXCL | _O_WRONLY | _O_BINARY | _O_NOINHERIT,
                _S_IREAD | _S_IWRITE);
}

int create_nameless_file(const std::filesystem::path&) { return -1; }

int give_name(int, const std::filesystem::path&) { return -1; }

int64_t write_some(int descriptor, std::span<const std::byte> bytes) {
  return _write(descriptor, bytes.data(), static_cast<unsigned>(bytes.size()));
}

bool errors_go_to_terminal() { return _isatty(2) != 0; }

void* load_symbol(const std::filesystem::path& library, const char* symbol) {
  const HMODULE handle = LoadLibraryW(library.c_str());
  return handle != nullptr ? reinterpret_cast<void*>(GetProcAddress(handle, symbol)) : nullptr;
}

std::filesystem::path own_program() {
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

void default_environment(const char* name, const char* value) {
  if (std::getenv(name) == nullptr) _putenv_s(name, value);
}

const char* const python_program = "python";
const char* const onnx_runtime_library = "onnxruntime.dll";

}  // namespace pith::system
#endif
