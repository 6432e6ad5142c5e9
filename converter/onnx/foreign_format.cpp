#include "converter/onnx/foreign_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

namespace pith {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view verdict;
};

constexpr std::string_view spaces = " \t\r\n";

constexpr Signature signatures[] = {
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint. Unpack it, or export it with torch.onnx.export"},
    {0, "\x80\x02", "a pickle, such as a PyTorch checkpoint. Export it with torch.onnx.export"},
    {0, "\x80\x03", "a Python pickle. Export the model to ONNX first"},
    {0, "\x80\x04", "a Python pickle. Export the model to ONNX first"},
    {0, "\x80\x05", "a Python pickle. Export the model to ONNX first"},
    {4, "\0\0\0\0{"sv,
     "a safetensors file, which holds weights but no graph. Export the model to ONNX first"},
    {4, "TFL3", "a TFLite model, not an ONNX one"},
    {4, "PITH", "a .pith file, which is converted already"},
    {4, "ORTM", "in ONNX Runtime's own .ort format. Give the .onnx file that it was made from"},
    {0, "GGUF", "a GGUF model, not an ONNX one"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model. Export it to ONNX first"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "\x1f\x8b", "compressed with gzip. Unpack it first"},
};

std::string_view head_of(std::span<const std::byte> file) {
  return {reinterpret_cast<const char*>(file.data()), std::min(file.size(), telling_bytes)};
}

/// Returns the head without a byte order mark or leading space, or nothing if it is binary.
std::string_view text_of(std::span<const std::byte> file) {
  std::string_view text = head_of(file);
  const auto is_binary = [](char letter) {
    return static_cast<unsigned char>(letter) < ' ' && spaces.find(letter) == spaces.npos;
  };
  if (std::ranges::any_of(text, is_binary)) return {};
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(spaces), text.size()));
}

}  // namespace

std::optional<std::string> stand_in(std::span<const std::byte> file) {
  const std::string_view text = text_of(file);
  if (text.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the file itself. Run `git lfs pull`";
  }
  for (const std::string_view tag : {"<!DOCTYPE", "<!doctype", "<html", "<HTML"}) {
    if (text.find(tag) != text.npos) {
      return "an HTML page. Download the raw file, rather than the page about it";
    }
  }
  return std::nullopt;
}

std::optional<std::string> foreign_format(std::span<const std::byte> file) {
  if (auto verdict = stand_in(file)) return verdict;
  const std::string_view head = head_of(file);
  for (const auto& [offset, bytes, verdict] : signatures) {
    if (head.size() >= offset && head.substr(offset).starts_with(bytes))
      return std::string(verdict);
  }
  const std::string_view text = text_of(file);
  if (text.empty()) return std::nullopt;
  constexpr size_t most_shown = 60;
  return fmt::format("not an ONNX model in binary form, but text that starts {:?}",
                     text.substr(0, std::min(text.find_first_of("\r\n"), most_shown)));
}

}  // namespace pith
