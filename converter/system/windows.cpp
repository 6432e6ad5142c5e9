#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <cstdlib>

#include "converter/system/system.h"

namespace pith::system {
namespace {

/// Quotes for the C library's command line, where backslashes are doubled only before a quote.
std::wstring quoted(const std::string& argument) {
  std::wstring text = L"\"";
  size_t backslashes = 0;
  for (const wchar_t letter : std::filesystem::path(argument).wstring()) {
    if (letter == L'"') text.append(backslashes + 1, L'\\');
    backslashes = letter == L'\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, L'\\') + L"\" ";
}

}  // namespace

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

std::optional<int> run_program(const std::vector<std::string>& arguments,
                               const std::filesystem::path& log) {
  std::wstring line;
  for (const std::string& argument : arguments) line += quoted(argument);
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, nullptr, TRUE};
  STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
  start.hStdOutput = start.hStdError =
      CreateFileW(log.c_str(), GENERIC_WRITE, 0, &inherited, CREATE_ALWAYS, 0, nullptr);
  PROCESS_INFORMATION child;
  const bool started = CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr,
                                      nullptr, &start, &child);
  CloseHandle(start.hStdOutput);
  if (!started) return std::nullopt;
  DWORD status = 1;
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &status);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  return static_cast<int>(status);
}

void default_environment(const char* name, const char* value) {
  if (std::getenv(name) == nullptr) _putenv_s(name, value);
}

const char* const python_program = "python";
const char* const onnx_runtime_library = "onnxruntime.dll";

}  // namespace pith::system
#endif
