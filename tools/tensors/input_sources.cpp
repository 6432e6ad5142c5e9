#include "tools/tensors/input_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "converter/system/contents.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/npz.h"
#include "tools/tensors/spool.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

/// Calls `read`, and has its failure name the origin.
auto reading(const std::string& origin, const auto& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(error.kind(), "cannot read {}: {}", origin, error.what());
  }
}

InputSource array_source(const fs::path& file, const std::string& origin,
                         std::string_view file_name, std::function<Constant(const Labels*)> load) {
  const std::string stem(file_name.substr(0, file_name.rfind(".npy")));
  return {.origin = origin,
          .name = stem,
          .position = number_after(stem.starts_with("arr_") ? "arr_" : "input_", stem),
          .read =
              [origin, load = std::move(load)](Container, const Labels* labels) {
                return PortValue{.tensors = {reading(origin, [&] { return load(labels); })}};
              },
          .file = file};
}

void add_npy(const fs::path& path, std::vector<InputSource>& sources) {
  sources.push_back(array_source(path, fmt::format("'{}'", path.string()), path.filename().string(),
                                 [path](const Labels* labels) {
                                   const auto file = map_file(path);
                                   return parse_npy(file->bytes(), file, labels);
                                 }));
}

/// An archive's array. A large one is extracted once, to a file, and costs memory only as it is
/// read.
class Member {
 public:
  Member(fs::path archive, size_t index) : archive_(std::move(archive)), index_(index) {}

  Constant read(const Labels* labels) {
    if (spool_.size() == 0) {
      const auto bytes = std::make_shared<std::vector<std::byte>>(extract());
      if (spool_.size() == 0) return parse_npy(*bytes, bytes, labels);
    }
    const auto file = spool_.map(0, spool_.size());
    return parse_npy(file->bytes(), file, labels);
  }

 private:
  /// Returns the bytes unless they have gone to the spool, whatever size the archive claims.
  std::vector<std::byte> extract() {
    constexpr size_t most_held = size_t{8} << 20;
    std::vector<std::byte> bytes;
    Spool spool;
    NpzArchive(archive_).extract(index_, [&](std::span<const std::byte> piece) {
      bytes.insert(bytes.end(), piece.begin(), piece.end());
      if (spool.size() + bytes.size() <= most_held) return;
      spool.append(bytes);
      bytes.clear();
    });
    spool_ = std::move(spool);
    return bytes;
  }

  fs::path archive_;
  size_t index_;
  Spool spool_;
};

void add_npz(const fs::path& path, std::vector<InputSource>& sources) {
  const std::string archive = fmt::format("'{}'", path.string());
  size_t index = 0;
  for (const std::string& name : reading(archive, [&] { return NpzArchive(path).names(); })) {
    const auto load = std::bind_front(&Member::read, std::make_shared<Member>(path, index++));
    sources.push_back(array_source(path, fmt::format("'{}' in {}", name, archive), name, load));
  }
}

void add_pb(const fs::path& path, std::vector<InputSource>& sources) {
  sources.push_back(
      {.origin = fmt::format("'{}'", path.string()),
       .name = read_tensor_name(path),
       .position = number_after("input_", path.stem().string()),
       .named_by_file = false,
       .read = [path](Container container,
                      const Labels* labels) { return read_port_value(path, container, labels); },
       .file = path});
}

std::vector<InputSource> sources_in_folder(const fs::path& folder) {
  std::vector<fs::path> files(fs::directory_iterator(folder), fs::directory_iterator{});
  // macOS keeps a file's attributes in another of nearly its name.
  std::erase_if(files,
                [](const fs::path& file) { return file.filename().string().starts_with("._"); });
  std::ranges::sort(files);
  std::vector<InputSource> sources;
  for (const fs::path& file : files) {
    if (file.extension() == ".npy") add_npy(file, sources);
  }
  for (const fs::path& file : files) {
    if (file.extension() == ".pb" && number_after("input_", file.stem().string())) {
      add_pb(file, sources);
    }
  }
  if (!sources.empty()) return sources;
  for (const fs::path& file : files) {
    if (file.extension() == ".npz") add_npz(file, sources);
  }
  return sources;
}

}  // namespace

std::optional<size_t> number_after(std::string_view prefix, std::string_view stem) {
  if (!stem.starts_with(prefix)) return std::nullopt;
  size_t number = 0;
  return read_number(stem.substr(prefix.size()), number) ? std::optional(number) : std::nullopt;
}

std::vector<InputSource> find_input_sources(const fs::path& path) {
  if (fs::is_directory(path)) return sources_in_folder(path);
  if (!fs::exists(path)) {
    throw Error(ErrorKind::invalid, "cannot read '{}': there is no such folder or file",
                path.string());
  }
  std::vector<InputSource> sources;
  if (path.extension() == ".npz") {
    add_npz(path, sources);
  } else if (path.extension() == ".npy") {
    add_npy(path, sources);
  } else if (path.extension() == ".pb") {
    add_pb(path, sources);
  } else {
    throw Error(ErrorKind::usage, "'{}' is not a folder, or a .npz, .npy or .pb file",
                path.string());
  }
  return sources;
}

}  // namespace pith
