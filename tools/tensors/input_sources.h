// The files, and members of archives, that may hold a model's inputs.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "converter/onnx/port_value.h"

namespace pith {

struct InputSource {
  /// What messages call it.
  std::string origin;
  /// The input that it says it is for. It may be empty.
  std::string name;
  /// The K of input_K, or of NumPy's arr_K.
  std::optional<size_t> position;
  /// Whether `position` still counts if no input has `name`, which is then only the file's.
  bool named_by_file = true;
  /// Takes strings too if there are `labels`. Throws an `Error` that names the origin.
  std::function<PortValue(Container container, const Labels* labels)> read;
  /// The file or the archive that holds it.
  std::filesystem::path file = {};
};

/// Returns the K of a file's stem, such as "input_K".
std::optional<size_t> number_after(std::string_view prefix, std::string_view stem);

/// `path` is a .npz, .npy or input_K.pb file, or a folder. In a folder, .npy files come before .pb
/// files, and archives count only if there are neither. Throws an `Error`.
std::vector<InputSource> find_input_sources(const std::filesystem::path& path);

}  // namespace pith
