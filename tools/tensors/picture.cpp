#include "tools/tensors/picture.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <fstream>
#include <memory>
#include <string_view>

#include "converter/ports/names.h"
#include "converter/system/contents.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

using namespace std::string_view_literals;

constexpr int64_t longest_side = 65536;
constexpr int64_t most_pixels = int64_t{1} << 27;
/// Each scan of a progressive JPEG file takes a pass over all pixels. Encoders make about ten.
constexpr int most_scans = 500;

Picture blank_picture(int64_t width, int64_t height) {
  if (std::max(width, height) > longest_side || width * height > most_pixels) {
    throw Error(ErrorKind::unsupported,
                "it has {} by {} pixels, and the limits are {} for a side and {} in all", width,
                height, longest_side, most_pixels);
  }
  return {static_cast<int32_t>(width), static_cast<int32_t>(height),
          std::vector<uint8_t>(width * height * 4)};
}

/// Bytes beyond the end count as 0.
uint32_t number_at(std::string_view bytes, size_t offset, size_t size, bool is_big_endian = true) {
  uint32_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    const size_t place = offset + (is_big_endian ? i : size - 1 - i);
    number = number << 8 | (place < bytes.size() ? static_cast<uint8_t>(bytes[place]) : 0);
  }
  return number;
}

/// EXIF data is a TIFF header and a directory of tags. Viewers ignore what is wrong in it.
void orient(Picture& picture, std::string_view exif) {
  constexpr uint32_t orientation_tag = 0x112;
  constexpr size_t entry_bytes = 12;
  constexpr std::array rotations = {0, 0, 0, 180, 180, 90, 90, 270, 270};
  const auto read = [&](size_t offset, size_t size) {
    return number_at(exif, offset, size, exif.starts_with("MM"));
  };
  const size_t directory = read(4, 4);
  for (size_t i = 0; i < read(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_bytes;
    const uint32_t value = read(entry + 8, 2);
    if (read(entry, 2) != orientation_tag || value >= rotations.size()) continue;
    picture.rotation = rotations[value];
    picture.is_mirrored = value == 2 || value == 4 || value == 5 || value == 7;
  }
}

std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::string_view label = "Exif\0\0"sv;
  constexpr uint32_t application_1 = 0xFFE1;
  constexpr uint32_t start_of_scan = 0xFFDA;
  for (size_t at = 2; at + 4 <= file.size(); at += 2 + number_at(file, at + 2, 2)) {
    const uint32_t marker = number_at(file, at, 2);
    if (marker == start_of_scan) break;
    const std::string_view body = file.substr(at + 4, number_at(file, at + 2, 2) - 2);
    if (marker == application_1 && body.starts_with(label)) return body.substr(label.size());
  }
  return {};
}

/// JPEG files hold the inks inverted, as Adobe's programs write them.
void turn_inks_to_light(std::span<uint8_t> pixels) {
  for (size_t at = 0; at < pixels.size(); at += 4) {
    const int white = std::exchange(pixels[at + 3], 255);
    for (uint8_t& level : pixels.subspan(at, 3)) level = (level * white + 127) / 255;
  }
}

Picture decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  void* const decoder = owner.get();
  if (decoder == nullptr) throw std::bad_alloc();
  // Many files have harmless oddities, of which the library warns. One that ends early is not so.
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string cause = tj3GetErrorStr(decoder);
    if (tj3GetErrorCode(decoder) == TJERR_WARNING && !mentions(cause, {"premature end"})) return;
    throw Error(ErrorKind::invalid, "it is a truncated or damaged JPEG file ({})", cause);
  };
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  check(tj3Set(decoder, TJPARAM_SCANLIMIT, most_scans));
  check(tj3DecompressHeader(decoder, bytes, file.size()));
  const int width = tj3Get(decoder, TJPARAM_JPEGWIDTH);
  if (width <= 0) throw Error(ErrorKind::invalid, "it is a JPEG file without a picture");
  if (const int bits = tj3Get(decoder, TJPARAM_PRECISION); bits != 8) {
    throw Error(ErrorKind::unsupported, "it is a JPEG file of {} bits; save it as PNG", bits);
  }
  Picture picture = blank_picture(width, tj3Get(decoder, TJPARAM_JPEGHEIGHT));
  const int colours = tj3Get(decoder, TJPARAM_COLORSPACE);
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  check(tj3Decompress8(decoder, bytes, file.size(), picture.pixels.data(), 0,
                       has_inks ? TJPF_CMYK : TJPF_RGBA));
  if (has_inks) turn_inks_to_light(picture.pixels);
  orient(picture, exif_of_jpeg(file));
  return picture;
}

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view file) : rest_(file) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, take);
  }
  PngDecoder(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Picture decode() {
    checked([&] { png_read_info(png_, info_); });
    Picture picture =
        blank_picture(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    std::vector<png_bytep> rows(picture.height);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = &picture.pixels[i * picture.width * 4];
    checked([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 255, PNG_FILLER_AFTER);
      png_read_image(png_, rows.data());
    });
    png_uint_32 length = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &length, &exif) != 0) {
      orient(picture, {reinterpret_cast<const char*>(exif), length});
    }
    return picture;
  }

 private:
  /// The library fails by a long jump, so `steps` must make nothing that has a destructor.
  void checked(const auto& steps) {
    // NOLINTNEXTLINE(cert-err52-cpp, modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(png_)) == 0) return steps();
    throw Error(ErrorKind::invalid, "it is a truncated or damaged PNG file ({})", cause_);
  }

  static void take(png_structp png, png_bytep destination, size_t length) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (length > rest.size()) png_error(png, "it ends early");
    std::memcpy(destination, rest.data(), length);
    rest.remove_prefix(length);
  }

  static void fail(png_structp png, png_const_charp cause) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->cause_ = cause;
    png_longjmp(png, 1);
  }

  static void ignore(png_structp /*png*/, png_const_charp /*warning*/) {}

  std::string_view rest_;
  std::string cause_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore);
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

bool is_picture(const std::filesystem::path& path) {
  const std::string ending = lower_case(path.extension().string());
  return ending == ".jpg" || ending == ".jpeg" || ending == ".png";
}

bool is_other_picture(const std::filesystem::path& path) {
  if (!is_picture(path)) {
    constexpr std::string_view endings[] = {".avif", ".bmp", ".gif",  ".heic",
                                            ".ppm",  ".tif", ".tiff", ".webp"};
    return std::ranges::count(endings, lower_case(path.extension().string())) > 0;
  }
  std::string start(12, ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  constexpr std::pair<size_t, std::string_view> signatures[] = {
      {4, "ftyp"}, {0, "BM"}, {0, "GIF8"}, {0, "P6"}, {0, "II*\0"sv}, {0, "MM\0*"sv}, {8, "WEBP"}};
  return std::ranges::any_of(signatures, [&](const auto& each) {
    return start.substr(each.first).starts_with(each.second);
  });
}

Picture read_picture(const std::filesystem::path& path) {
  try {
    const auto mapping = map_file(path);
    const std::string_view file(reinterpret_cast<const char*>(mapping->bytes().data()),
                                mapping->bytes().size());
    if (file.starts_with("\xFF\xD8")) return decode_jpeg(file);
    if (file.starts_with("\x89PNG")) return PngDecoder(file).decode();
    throw Error(ErrorKind::invalid, "it is neither a JPEG nor a PNG file");
  } catch (const Error& error) {
    throw Error(error.kind(), "cannot read '{}': {}", path.string(), error.what());
  }
}

}  // namespace pith
