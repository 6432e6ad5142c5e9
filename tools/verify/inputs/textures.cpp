#include "tools/verify/inputs/textures.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pith::verify {
namespace {

/// A tensor, seen as pictures whose channels lie before or after their rows and columns.
struct Pictures {
  explicit Pictures(const Shape& shape) {
    std::span<const int64_t> rest = shape;
    const auto take = [&](bool wanted) {
      if (rest.empty() || !wanted) return int64_t{1};
      const int64_t size = rest.back();
      rest = rest.first(rest.size() - 1);
      return size;
    };
    is_interleaved = shape.size() >= 3 && shape.back() <= 4;
    channels = take(is_interleaved);
    width = take(true);
    height = take(shape.size() >= 3);
    channels *= take(!is_interleaved && shape.size() >= 3 && rest.back() <= 4);
    count = element_count(rest);
  }

  int64_t at(int64_t picture, int64_t channel, int64_t y, int64_t x) const {
    if (is_interleaved) return ((picture * height + y) * width + x) * channels + channel;
    return ((picture * channels + channel) * height + y) * width + x;
  }

  bool is_interleaved;
  int64_t count;
  int64_t channels;
  int64_t height;
  int64_t width;
};

class Painter {
 public:
  Painter(const Pictures& pictures, int64_t picture, std::vector<double>& values, Draws& draws)
      : pictures_(pictures), picture_(picture), values_(values), draws_(draws) {}

  void paint() {
    const int64_t height = pictures_.height;
    const int64_t width = pictures_.width;
    fill(0, 0, height, width, colour(draws_.roughly_normal()));
    for (int64_t i = 0; i < 40; ++i) {
      // Ever smaller things lie in front.
      const double share = std::pow(0.93, i);
      const int64_t rows = 1 + draws_.below(std::llround(share * height));
      const int64_t columns = 1 + draws_.below(std::llround(share * width));
      fill(draws_.below(height - rows + 1), draws_.below(width - columns + 1), rows, columns,
           colour(draws_.roughly_normal()));
    }
    for (int64_t line = 0; height >= 16 && line <= height / 64; ++line) write();
  }

 private:
  using Colour = std::vector<double>;

  Colour colour(double brightness) {
    Colour channels(pictures_.channels);
    for (double& each : channels) each = brightness + 0.3 * draws_.roughly_normal();
    return channels;
  }

  void fill(int64_t top, int64_t left, int64_t rows, int64_t columns, const Colour& colour) {
    for (int64_t y = top; y < std::min(top + rows, pictures_.height); ++y) {
      for (int64_t x = left; x < std::min(left + columns, pictures_.width); ++x) {
        for (int64_t c = 0; c < pictures_.channels; ++c)
          values_[pictures_.at(picture_, c, y, x)] = colour[c];
      }
    }
  }

  /// Paints a line of letters, each from some of a digit display's seven strokes.
  void write() {
    const int64_t pen = 1 + draws_.below(std::min<int64_t>(pictures_.height / 16, 4));
    const int64_t top = draws_.below(pictures_.height - 13 * pen + 1);
    const int64_t start = draws_.below(pictures_.width / 4);
    const int64_t length = pictures_.width / 2 + draws_.below(pictures_.width / 4);
    const Colour ink = colour(-1.5);
    fill(top, start, 13 * pen, length, colour(1.5));
    for (int64_t left = start + 2 * pen; left + 7 * pen < start + length; left += 7 * pen) {
      for (int64_t stroke = 0; stroke < 7; ++stroke) {
        if (draws_.fraction() < 0.3) continue;
        const int64_t y = top + pen * (2 + 4 * (stroke < 3 ? stroke : stroke % 2));
        stroke < 3 ? fill(y, left, pen, 5 * pen, ink)
                   : fill(y, left + (stroke < 5 ? 0 : 4 * pen), 5 * pen, pen, ink);
      }
    }
  }

  const Pictures& pictures_;
  int64_t picture_;
  std::vector<double>& values_;
  Draws& draws_;
};

/// Fills a row with the harmonics of a pitch that is a voice's at 16 kHz.
void hum(std::span<double> row, Draws& draws) {
  const double step = 2 * std::numbers::pi * (100 + 150 * draws.fraction()) / 16000;
  for (int harmonic = 1; harmonic <= 16; ++harmonic) {
    const double loudness = 0.3 * draws.fraction() / harmonic;
    for (size_t i = 0; i < row.size(); ++i) row[i] += loudness * std::sin(step * harmonic * i);
  }
}

}  // namespace

std::vector<double> textured(Texture texture, const Shape& shape, Draws& draws) {
  std::vector<double> values(element_count(shape));
  if (values.empty()) return values;
  const Pictures pictures(shape);
  double grain = 1;
  if (texture != Texture::noise && pictures.height >= 8 && pictures.width >= 8) {
    for (int64_t i = 0; i < pictures.count; ++i) Painter(pictures, i, values, draws).paint();
    grain = 0.1;
  } else if (texture != Texture::noise && !pictures.is_interleaved && pictures.width >= 256) {
    for (size_t start = 0; start < values.size(); start += pictures.width) {
      hum(std::span(values).subspan(start, pictures.width), draws);
    }
    grain = 0.01;
  }
  for (double& each : values) {
    each += grain * draws.roughly_normal();
    if (texture == Texture::positive_scene) each = 1 / (1 + std::exp(-1.5 * each));
  }
  return values;
}

void add_zeros(std::vector<double>& values, const Shape& shape) {
  if (values.empty()) return;
  const Pictures pictures(shape);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t place = pictures.is_interleaved ? i / pictures.channels : i;
    const int64_t x = place % pictures.width;
    const int64_t y = place / pictures.width % pictures.height;
    if (x >= pictures.width - pictures.width / 4 || y >= pictures.height - pictures.height / 4) {
      values[i] = 0;
    }
  }
}

}  // namespace pith::verify
