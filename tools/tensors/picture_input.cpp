#include "tools/tensors/picture_input.h"

#include <pith/camera.h>

#include <algorithm>
#include <cmath>

namespace pith {
namespace {

/// A side that has no range gets at most this, since a photograph's own would take gigabytes.
constexpr int64_t usual_most = 1024;
constexpr int64_t largest_multiple = 512;

struct Extent {
  int64_t height;
  int64_t width;
};

SizeRange bounded(SizeRange side) {
  const int64_t least = std::max<int64_t>(side.least, 1);
  return {least, std::max(least, side.most < SizeRange().most ? side.most : usual_most)};
}

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

Extent target_for(Extent upright, SizeRange heights, SizeRange widths,
                  FunctionRef<bool(Extent)> takes) {
  const double least =
      std::max(ratio(heights.least, upright.height), ratio(widths.least, upright.width));
  const double most =
      std::min(ratio(heights.most, upright.height), ratio(widths.most, upright.width));
  const double factor = std::max(least, std::min(most, 1.0));
  const auto in_multiples = [&](int64_t step) {
    const auto side = [&](int64_t own, SizeRange range) {
      const int64_t fewest = (range.least + step - 1) / step;
      const int64_t steps = std::max<int64_t>(std::llround(factor * ratio(own, step)), fewest);
      return std::max(std::min(steps, range.most / step) * step, range.least);
    };
    return Extent{side(upright.height, heights), side(upright.width, widths)};
  };
  for (int64_t step = 1; step <= largest_multiple; ++step) {
    if (takes(in_multiples(step))) return in_multiples(step);
  }
  return in_multiples(1);
}

/// Returns the largest middle part of a picture that has the proportions of `target`.
pith_rectangle middle_of(const Picture& picture, Extent target) {
  const double factor =
      std::min(ratio(picture.height, target.height), ratio(picture.width, target.width));
  const auto side = [&](int64_t size) {
    return static_cast<int32_t>(std::max(1L, std::lround(factor * static_cast<double>(size))));
  };
  const int32_t width = side(target.width);
  const int32_t height = side(target.height);
  return {(picture.width - width) / 2, (picture.height - height) / 2, width, height};
}

bool lies_on_its_side(const Picture& picture) { return picture.rotation % 180 != 0; }

/// Takes three bytes of each pixel, from the one at `first` on, for red, green and blue.
std::vector<uint8_t> resized(const Picture& picture, size_t first, pith_channels channels,
                             Extent target) {
  const pith_plane plane = {picture.pixels.data() + first, picture.pixels.size() - first,
                            size_t{4} * picture.width, 4};
  const pith_frame frame = {PITH_FRAME_RGBA, picture.width, picture.height, {plane}};
  const Extent stored = lies_on_its_side(picture) ? Extent{target.width, target.height} : target;
  const pith_frame_options options = {.size = sizeof options,
                                      .crop = middle_of(picture, stored),
                                      .rotation = picture.rotation,
                                      .mirror = picture.is_mirrored,
                                      .antialias = true,
                                      .channels = channels};
  std::vector<uint8_t> levels(target.height * target.width *
                              (channels == PITH_CHANNELS_GRAY ? 1 : 3));
  if (pith_frame_to_pixels(&frame, &options, static_cast<int32_t>(target.width),
                           static_cast<int32_t>(target.height), levels.data()) != PITH_OK) {
    throw Error(ErrorKind::unsupported, "cannot resize a picture: {}", pith_error_message());
  }
  return levels;
}

}  // namespace

Constant pixels_for(const InputPort& port, const Picture& picture,
                    FunctionRef<bool(const Shape&)> takes) {
  const auto shape_of = [&](Extent each) {
    Shape shape = {each.height, each.width, std::ssize(port.pixels)};
    if (port.sizes->size() > shape.size()) shape.insert(0, 1);
    return shape;
  };
  const Extent upright = lies_on_its_side(picture) ? Extent{picture.width, picture.height}
                                                   : Extent{picture.height, picture.width};
  const Extent target =
      target_for(upright, bounded(port.sizes->end()[-3]), bounded(port.sizes->end()[-2]),
                 [&](Extent each) { return takes(shape_of(each)); });

  const size_t count = target.height * target.width;
  std::vector<uint8_t> pixels(count * port.pixels.size());
  // Copies the levels that `letters` name to where the input wants them.
  const auto fill = [&](std::string_view letters, size_t first, pith_channels channels) {
    if (port.pixels.find_first_of(letters) == std::string::npos) return;
    const std::vector<uint8_t> levels = resized(picture, first, channels, target);
    for (size_t byte = 0; byte < port.pixels.size(); ++byte) {
      const size_t channel = letters.find(port.pixels[byte]);
      for (size_t i = 0; channel != letters.npos && i < count; ++i) {
        pixels[i * port.pixels.size() + byte] = levels[i * letters.size() + channel];
      }
    }
  };
  fill("rgb", 0, PITH_CHANNELS_RGB);
  fill("y", 0, PITH_CHANNELS_GRAY);
  fill("--a", 1, PITH_CHANNELS_RGB);
  return Constant::of(shape_of(target), pixels);
}

}  // namespace pith
