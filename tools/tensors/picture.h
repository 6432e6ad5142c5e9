// Decodes JPEG and PNG files, by libjpeg-turbo and libpng.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace pith {

struct Picture {
  int32_t width = 0;
  int32_t height = 0;
  /// The rows as they are stored, in RGBA of 8 bits. Colour profiles and gamma are not applied.
  std::vector<uint8_t> pixels;
  /// What sets it upright, as its EXIF data says: a turn by these degrees clockwise, and then a
  /// swap of left and right.
  int32_t rotation = 0;
  bool is_mirrored = false;
};

/// Goes by the name's ending, in any case.
bool is_picture(const std::filesystem::path& path);

/// Whether it is in a format that cannot be read, such as WebP. Where the ending is that of one
/// which can, the contents tell.
bool is_other_picture(const std::filesystem::path& path);

/// Goes by the contents, since a file may have the other format's ending. Throws an `Error` that
/// names the file.
Picture read_picture(const std::filesystem::path& path);

}  // namespace pith
