// What the converter and the tools ask of the operating system, beyond the standard library and the
// runtime's own calls. Each system has its own source.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace pith::system {

// Files are the C library's descriptors. A failure gives a negative number, and sets `errno`.

/// The file must not exist yet.
int create_file(const std::filesystem::path& path);
/// Creates a file that vanishes with the process unless it is named. Not all systems have these.
int create_nameless_file(const std::filesystem::path& folder);
int give_name(int descriptor, const std::filesystem::path& path);
/// Returns how many bytes it took.
int64_t write_some(int descriptor, std::span<const std::byte> bytes);

bool errors_go_to_terminal();

/// Returns a symbol of a shared library, which stays loaded, or null if either is missing.
void* load_symbol(const std::filesystem::path& library, const char* symbol);

/// Returns the file of the running program.
std::filesystem::path own_program();

/// Sets an environment variable, unless it is set already.
void default_environment(const char* name, const char* value);

/// The usual name of Python, and the one under which Pith brings ONNX Runtime's library.
extern const char* const python_program;
extern const char* const onnx_runtime_library;

}  // namespace pith::system
