#include "tools/tensors/input_sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "converter/system/contents.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/spelling.h"
#include "tools/tensors/npy.h"
#include "tools/tensors/npz.h"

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

InputSource array_source(const std::string& origin, std::string_view file_name,
                         std::function<Constant(const Labels*)> load) {
  const std::string stem(file_name.substr(0, file_name.rfind(".npy")));
  return {.origin = origin,
          .name = stem,
          .position = number_after(stem.starts_with("arr_") ? "arr_" : "input_", stem),
          .read = [origin, load = std::move(load)](Container, const Labels* labels) {
            return PortValue{.tensors = {reading(origin, [&] { return load(labels); })}};
          }};
}

void add_npy(const fs::path& path, std::vector<InputSource>& sources) {
  sources.push_back(array_source(fmt::format("'{}'", path.string()), path.filename().string(),
                                 [path](const Labels* labels) {
                                   const auto file = map_file(path);
                                   return parse_npy(file->bytes(), file, labels);
                                 }));
}

void add_npz(const fs::path& path, std::vector<InputSource>& sources) {
  const std::string archive = fmt::format("'{}'", path.string());
  const auto file = reading(archive, [&] { return map_file(path); });
  const auto members =
      reading(archive, [&] { return std::make_shared<NpzArchive>(file->bytes()); });
  size_t index = 0;
  for (const std::string& name : reading(archive, [&] { return members->names(); })) {
    const auto load = [file, members, index = index++](const Labels* labels) {
      const auto bytes = std::make_shared<std::vector<std::byte>>(members->extract(index));
      return parse_npy(*bytes, bytes, labels);
    };
    sources.push_back(array_source(fmt::format("'{}' in {}", name, archive), name, load));
  }
}

void add_pb(const fs::path& path, std::vector<InputSource>& sources) {
  sources.push_back({.origin = fmt::format("'{}'", path.string()),
                     .name = read_tensor_name(path),
                     .position = number_after("input_", path.stem().string()),
                     .named_by_file = false,
                     .read = [path](Container container, const Labels* labels) {
                       return read_port_value(path, container, labels);
                     }});
}

std::vector<InputSource> sources_in_folder(const fs::path& folder) {
  std::vector<fs::path> files(fs::directory_iterator(folder), fs::directory_iterator{});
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
