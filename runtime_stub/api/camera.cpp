// Camera frames. The crop is resized as it lies in the frame, a row at a time, and each row is then
// written along whichever direction the rotation gives it.
#include <pith/camera.h>

#include <array>
#include <cmath>

#include "runtime_stub/api/handles.h"

namespace pith::runtime {
namespace {

constexpr int32_t longest_side = 65536;

bool is_yuv(const pith_frame& frame) { return frame.format >= PITH_FRAME_YUV420; }

Status check_sides(const char* what, int32_t width, int32_t height) {
  if (std::min(width, height) >= 1 && std::max(width, height) <= longest_side) return {};
  return Status::error(StatusCode::invalid_input, "the %s is %d by %d, but sides go from 1 to %d",
                       what, width, height, longest_side);
}

/// Makes a rectangle of zeros the whole, and checks any other.
Status settle(const char* what, pith_rectangle& part, int32_t width, int32_t height) {
  if ((part.left | part.top | part.width | part.height) == 0) part = {0, 0, width, height};
  PITH_TRY(check_sides(what, part.width, part.height));
  if (part.left >= 0 && part.left <= width - part.width && part.top >= 0 &&
      part.top <= height - part.height) {
    return {};
  }
  return Status::error(StatusCode::invalid_input,
                       "the %s of %d by %d at (%d, %d) does not lie within %d by %d", what,
                       part.width, part.height, part.left, part.top, width, height);
}

Status check_plane(const pith_frame& frame, int index) {
  const pith_plane& plane = frame.planes[index];
  const uint64_t columns = index == 0 ? frame.width : (frame.width + 1) / 2;
  const uint64_t rows = index == 0 ? frame.height : (frame.height + 1) / 2;
  const uint64_t sample = is_yuv(frame) ? 1 : 3;
  const uint64_t row = (columns - 1) * plane.pixel_stride + sample;
  if (plane.pixel_stride < sample || plane.pixel_stride > 256 || plane.row_stride < row ||
      plane.row_stride > INT32_MAX) {
    return Status::error(StatusCode::invalid_input,
                         "plane %d cannot hold rows of %d samples with a row stride of %zu bytes "
                         "and a pixel stride of %zu",
                         index, static_cast<int>(columns), plane.row_stride, plane.pixel_stride);
  }
  const size_t length = plane.data != nullptr ? plane.length : 0;
  const unsigned long long needed = (rows - 1) * plane.row_stride + row;
  if (length >= needed) return {};
  return Status::error(StatusCode::invalid_input,
                       "plane %d has %zu bytes, but its sizes and strides need %llu", index, length,
                       needed);
}

Status check(const pith_frame& frame, pith_frame_options& options, int32_t width, int32_t height) {
  if (frame.format < PITH_FRAME_RGBA || frame.format > PITH_FRAME_YUV420_BT709_VIDEO) {
    return Status::error(StatusCode::invalid_input, "%d is no frame format", frame.format);
  }
  if (options.channels < PITH_CHANNELS_RGB || options.channels > PITH_CHANNELS_GRAY) {
    return Status::error(StatusCode::invalid_input, "%d is no order of channels", options.channels);
  }
  if (options.rotation % 90 != 0) {
    return Status::error(StatusCode::invalid_input, "a rotation of %d degrees is no multiple of 90",
                         options.rotation);
  }
  PITH_TRY(check_sides("frame", frame.width, frame.height));
  PITH_TRY(check_sides("result", width, height));
  for (int plane = 0; plane < (is_yuv(frame) ? 3 : 1); ++plane) PITH_TRY(check_plane(frame, plane));
  PITH_TRY(settle("crop", options.crop, frame.width, frame.height));
  return settle("placement", options.placement, width, height);
}

/// The weights that resize a range of pixels to `count`, in a plane that has a sample for each
/// `step` of them. They form a triangle around each result's centre, cut off at the range's ends.
struct Filter {
  Filter(int32_t start, int32_t length, int32_t count, int32_t step, bool antialias)
      : begin(start / step), end((start + length + step - 1) / step) {
    const double ratio = static_cast<double>(length) / count / step;
    const double reach = antialias ? std::max(ratio, 1.0) : 1;
    taps = std::min(static_cast<int32_t>(std::ceil(2 * reach)), end - begin);
    firsts.resize(count);
    weights.resize(static_cast<size_t>(count) * taps);
    for (int32_t i = 0; i < count; ++i) {
      const double centre = static_cast<double>(start) / step + (i + 0.5) * ratio - 0.5 - begin;
      firsts[i] = std::clamp(static_cast<int32_t>(centre - reach + 1), 0, end - begin - taps);
      const auto height = [&](int32_t tap) {
        return std::max(reach - std::abs(firsts[i] + tap - centre), 0.0);
      };
      double sum = 0;
      for (int32_t tap = 0; tap < taps; ++tap) sum += height(tap);
      for (int32_t tap = 0; tap < taps; ++tap) {
        weights[i * taps + tap] = static_cast<float>(height(tap) / sum);
      }
    }
  }

  int32_t begin;
  int32_t end;
  int32_t taps = 0;
  /// Each result's first sample, counted from `begin`.
  std::vector<int32_t> firsts;
  std::vector<float> weights;
};

/// Resizes one plane, whose samples have `depth` bytes.
class PlaneResizer {
 public:
  PlaneResizer(const pith_plane& plane, size_t depth, int32_t step,
               const pith_frame_options& options, int32_t columns, int32_t rows)
      : plane_(plane),
        across_(options.crop.left, options.crop.width, columns, step, options.antialias),
        down_(options.crop.top, options.crop.height, rows, step, options.antialias),
        blend_((across_.end - across_.begin - 1) * plane.pixel_stride + depth) {}

  /// Blends the bytes between samples too, which is faster than skipping them.
  void move_to(int32_t row) {
    const uint8_t* bytes = plane_.data + (down_.begin + down_.firsts[row]) * plane_.row_stride +
                           across_.begin * plane_.pixel_stride;
    std::ranges::fill(blend_, 0.0F);
    for (int32_t tap = 0; tap < down_.taps; ++tap) {
      const float weight = down_.weights[row * down_.taps + tap];
      const uint8_t* __restrict line = bytes + tap * plane_.row_stride;
      float* __restrict sums = blend_.data();
      for (size_t i = 0, count = blend_.size(); i < count; ++i) sums[i] += weight * line[i];
    }
  }

  void read(size_t byte, float* levels) const {
    const float* weight = across_.weights.data();
    for (const int32_t first : across_.firsts) {
      const float* samples = &blend_[first * plane_.pixel_stride + byte];
      float sum = 0;
      for (int32_t tap = 0; tap < across_.taps; ++tap) {
        sum += *weight++ * samples[tap * plane_.pixel_stride];
      }
      *levels++ = sum;
    }
  }

 private:
  pith_plane plane_;
  Filter across_;
  Filter down_;
  std::vector<float> blend_;
};

using Lines = std::array<float*, 3>;

void yuv_to_rgb(pith_frame_format format, const Lines& lines, int32_t count) {
  const bool bt709 = format >= PITH_FRAME_YUV420_BT709;
  const bool video = format == PITH_FRAME_YUV420_VIDEO || format == PITH_FRAME_YUV420_BT709_VIDEO;
  // Each colour's share of the brightness.
  const float red = bt709 ? 0.2126F : 0.299F;
  const float blue = bt709 ? 0.0722F : 0.114F;
  const float per_green = 1 / (1 - red - blue);
  const float black = video ? 16 : 0;
  const float y_gain = video ? 255.0F / 219 : 1;
  const float uv_gain = video ? 2 * 255.0F / 224 : 2;
  for (int32_t i = 0; i < count; ++i) {
    const float y = (lines[0][i] - black) * y_gain;
    const float b = y + (lines[1][i] - 128) * (uv_gain * (1 - blue));
    const float r = y + (lines[2][i] - 128) * (uv_gain * (1 - red));
    lines[0][i] = std::clamp(r, 0.0F, 255.0F);
    lines[1][i] = std::clamp((y - red * r - blue * b) * per_green, 0.0F, 255.0F);
    lines[2][i] = std::clamp(b, 0.0F, 255.0F);
  }
}

/// Where the resized crop goes, in pixels of the result.
struct Course {
  Course(const pith_frame_options& options, int32_t width) {
    const pith_rectangle& place = options.placement;
    const int32_t turns = options.rotation / 90 & 3;
    const bool leftwards = (turns == 1 || turns == 2) != options.mirror;
    const bool upwards = turns >= 2;
    corner = ptrdiff_t{place.top + (upwards ? place.height - 1 : 0)} * width + place.left +
             (leftwards ? place.width - 1 : 0);
    across = {place.width, leftwards ? -1 : 1};
    down = {place.height, upwards ? -width : width};
    if (turns % 2 == 1) std::swap(across, down);
  }

  struct Axis {
    int32_t count;
    ptrdiff_t step;
  };
  ptrdiff_t corner;
  Axis across;
  Axis down;
};

/// `encode(channel, level)` gives an element of the result.
template <class T>
Status convert(const pith_frame& frame, const pith_frame_options* given, int32_t width,
               int32_t height, T* result, auto encode) {
  pith_frame_options options;
  PITH_TRY(read_options(given, options));
  PITH_TRY(check(frame, options, width, height));

  const ptrdiff_t pixels = ptrdiff_t{width} * height;
  const int channels = options.channels == PITH_CHANNELS_GRAY ? 1 : 3;
  const bool interleaved = options.interleaved || std::is_integral_v<T>;
  const ptrdiff_t pixel_step = interleaved ? channels : 1;
  const ptrdiff_t channel_step = interleaved ? 1 : pixels;
  if (options.placement.width < width || options.placement.height < height) {
    for (int channel = 0; channel < channels; ++channel) {
      const T padding = encode(channel, options.padding);
      for (ptrdiff_t i = 0; i < pixels; ++i) {
        result[channel * channel_step + i * pixel_step] = padding;
      }
    }
  }

  const Course course(options, width);
  const int32_t columns = course.across.count;
  const bool yuv = is_yuv(frame);
  std::vector<PlaneResizer> planes;
  planes.reserve(3);
  for (int i = 0; i < (yuv ? 3 : 1); ++i) {
    planes.emplace_back(frame.planes[i], yuv ? 1 : 3, i == 0 ? 1 : 2, options, columns,
                        course.down.count);
  }
  std::vector<float> levels(3 * columns);
  const Lines lines = {levels.data(), &levels[columns], &levels[2 * columns]};

  for (int32_t row = 0; row < course.down.count; ++row) {
    for (PlaneResizer& plane : planes) plane.move_to(row);
    for (int i = 0; i < 3; ++i) {
      planes[yuv ? i : 0].read(yuv ? 0 : i, lines[frame.format == PITH_FRAME_BGRA ? 2 - i : i]);
    }
    if (yuv) yuv_to_rgb(frame.format, lines, columns);
    for (int32_t i = 0; channels == 1 && i < columns; ++i) {
      lines[0][i] = 0.299F * lines[0][i] + 0.587F * lines[1][i] + 0.114F * lines[2][i];
    }
    for (int channel = 0; channel < channels; ++channel) {
      const float* line = lines[options.channels == PITH_CHANNELS_BGR ? 2 - channel : channel];
      T* to =
          result + channel * channel_step + (course.corner + row * course.down.step) * pixel_step;
      const ptrdiff_t step = course.across.step * pixel_step;
      for (int32_t i = 0; i < columns; ++i) to[i * step] = encode(channel, line[i]);
    }
  }
  return {};
}

}  // namespace
}  // namespace pith::runtime

pith_status pith_frame_to_pixels(const pith_frame* frame, const pith_frame_options* options,
                                 int32_t width, int32_t height, uint8_t* pixels) {
  using namespace pith::runtime;
  if (frame == nullptr || pixels == nullptr) return report_null(__func__);
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): levels are not negative.
  const auto nearest = [](int, float level) { return static_cast<uint8_t>(level + 0.5F); };
  return report(convert(*frame, options, width, height, pixels, nearest));
}

pith_status pith_frame_to_floats(const pith_frame* frame, const pith_frame_options* options,
                                 int32_t width, int32_t height, const float* mean,
                                 const float* scale, float* values) {
  using namespace pith::runtime;
  if (frame == nullptr || mean == nullptr || scale == nullptr || values == nullptr) {
    return report_null(__func__);
  }
  const auto normal = [=](int i, float level) { return (level - mean[i]) * scale[i]; };
  return report(convert(*frame, options, width, height, values, normal));
}
