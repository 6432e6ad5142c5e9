// Tells by its first bytes what a file is, when it is not what a model needs.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace pith {

/// How many bytes these look at.
inline constexpr size_t telling_bytes = 512;

// Each answer completes "the file is", and says what to do.

/// Recognizes what a failed download leaves in a file's place. No weights could be taken for it.
std::optional<std::string> stand_in(std::span<const std::byte> file);

/// Identifies a file that has proved to be no ONNX model.
std::optional<std::string> foreign_format(std::span<const std::byte> file);

}  // namespace pith
