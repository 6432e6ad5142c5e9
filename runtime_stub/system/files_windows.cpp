#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <cerrno>
#include <vector>

#include "runtime_stub/system/files.h"

namespace pith::system {

int open_for_reading(const char* path) {
  std::vector<wchar_t> wide(MultiByteToWideChar(CP_UTF8, 0, path, -1, nullptr, 0) + 1);
  MultiByteToWideChar(CP_UTF8, 0, path, -1, wide.data(), static_cast<int>(wide.size()));
  return _wopen(wide.data(), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

bool close_file(int descriptor) { return _close(descriptor) == 0; }

FileKind examine(int descriptor, uint64_t& size) {
  struct _stat64 facts = {};
  if (_fstat64(descriptor, &facts) != 0) return FileKind::unreadable;
  size = static_cast<uint64_t>(facts.st_size);
  return (facts.st_mode & _S_IFMT) == _S_IFREG ? FileKind::regular : FileKind::other;
}

size_t mapping_granularity() {
  SYSTEM_INFO facts;
  GetSystemInfo(&facts);
  return facts.dwAllocationGranularity;
}

void* map_pages(int descriptor, uint64_t offset, size_t length) {
  const auto file = reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
  const HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  errno = mapping == nullptr ? EACCES : ENOMEM;
  if (mapping == nullptr) return nullptr;
  void* pages = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>(offset >> 32),
                              static_cast<DWORD>(offset), length);
  CloseHandle(mapping);
  return pages;
}

void unmap_pages(void* pages, size_t) { UnmapViewOfFile(pages); }

}  // namespace pith::system
#endif
