#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>
#include <vector>

#include "runtime_stub/system/files.h"

namespace pith::system {
namespace {

HANDLE handle_of(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

}  // namespace

int open_for_reading(const char* path) {
  std::vector<wchar_t> wide(MultiByteToWideChar(CP_UTF8, 0, path, -1, nullptr, 0) + 1);
  MultiByteToWideChar(CP_UTF8, 0, path, -1, wide.data(), static_cast<int>(wide.size()));
  return _wopen(wide.data(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

bool close_file(int descriptor) { return _close(descriptor) == 0; }

FileFacts examine(int descriptor) {
  const HANDLE file = handle_of(descriptor);
  if (file == INVALID_HANDLE_VALUE) return {};
  if (GetFileType(file) != FILE_TYPE_DISK) return {FileKind::other};
  FILE_BASIC_INFO times = {};
  FILE_STANDARD_INFO facts = {};
  if (!GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) ||
      !GetFileInformationByHandleEx(file, FileStandardInfo, &facts, sizeof facts)) {
    errno = EIO;
    return {};
  }
  return {facts.Directory ? FileKind::folder : FileKind::regular,
          static_cast<uint64_t>(facts.EndOfFile.QuadPart),
          static_cast<uint64_t>(times.LastWriteTime.QuadPart),
          static_cast<uint64_t>(times.ChangeTime.QuadPart)};
}

// A duplicate would share the original's lock against renaming and deleting.
int reopen_to_examine(int descriptor) {
  constexpr DWORD any_use = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE file = ReOpenFile(handle_of(descriptor), FILE_READ_ATTRIBUTES, any_use, 0);
  errno = EACCES;
  if (file == INVALID_HANDLE_VALUE) return -1;
  const int reopened = _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_RDONLY | _O_NOINHERIT);
  if (reopened < 0) CloseHandle(file);
  return reopened;
}

void wait_for_clock_to_pass(uint64_t file_time) {
  constexpr DWORD longest_tick_ms = 16;
  FILETIME now = {};
  GetSystemTimeAsFileTime(&now);
  if ((uint64_t{now.dwHighDateTime} << 32 | now.dwLowDateTime) == file_time) Sleep(longest_tick_ms);
}

size_t mapping_granularity() {
  SYSTEM_INFO facts;
  GetSystemInfo(&facts);
  return facts.dwAllocationGranularity;
}

void* map_pages(int descriptor, uint64_t offset, size_t length) {
  const HANDLE file = handle_of(descriptor);
  const HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  errno = mapping == nullptr ? EACCES : ENOMEM;
  if (mapping == nullptr) return nullptr;
  void* pages = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>(offset >> 32),
                              static_cast<DWORD>(offset), length);
  CloseHandle(mapping);
  return pages;
}

void unmap_pages(void* pages, size_t) { UnmapViewOfFile(pages); }

// The heap here decommits large blocks by itself.
void discard_pages(void*, size_t) {}

}  // namespace pith::system
#endif
