// Camera frames: geometry, colours, strides and refusals.
#include <pith/camera.h>

#include "tests/runtime_stub/api/fixtures.h"

namespace pith::fixtures {
namespace {

using Bytes = std::vector<uint8_t>;

/// Gray RGBA pixels, with 5 spare bytes after each row but the last.
struct GrayFrame {
  GrayFrame(int32_t width, const Bytes& levels) {
    for (size_t i = 0; i < levels.size(); ++i) {
      if (i > 0 && i % width == 0) bytes.insert(bytes.end(), 5, 0xee);
      bytes.insert(bytes.end(), {levels[i], levels[i], levels[i], 0xaa});
    }
    const pith_plane plane = {bytes.data(), bytes.size(), static_cast<size_t>(width) * 4 + 5, 4};
    frame = {PITH_FRAME_RGBA, width, static_cast<int32_t>(levels.size() / width), {plane}};
  }

  Bytes bytes;
  pith_frame frame;
};

Bytes pixels_of(const pith_frame& frame, int32_t width, int32_t height,
                pith_frame_options options = {}) {
  options.size = sizeof options;
  Bytes pixels(width * height * (options.channels == PITH_CHANNELS_GRAY ? 1 : 3));
  const Result<> result = pith_frame_to_pixels(&frame, &options, width, height, pixels.data());
  EXPECT_THAT(result, succeeds());
  return pixels;
}

Bytes gray_of(const GrayFrame& source, int32_t width, int32_t height, pith_frame_options options) {
  options.channels = PITH_CHANNELS_GRAY;
  return pixels_of(source.frame, width, height, options);
}

TEST(Camera, CropsThenRotatesThenMirrors) {
  const GrayFrame source(4, {9, 9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6});
  const auto turned = [&](int32_t rotation, bool mirror) {
    const int32_t width = rotation % 180 == 0 ? 3 : 2;
    return gray_of(source, width, 5 - width,
                   {.crop = {1, 1, 3, 2}, .rotation = rotation, .mirror = mirror});
  };
  EXPECT_EQ(turned(0, false), (Bytes{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(turned(90, false), (Bytes{4, 1, 5, 2, 6, 3}));
  EXPECT_EQ(turned(180, false), (Bytes{6, 5, 4, 3, 2, 1}));
  EXPECT_EQ(turned(270, false), (Bytes{3, 6, 2, 5, 1, 4}));
  EXPECT_EQ(turned(-90, false), turned(270, false));
  EXPECT_EQ(turned(0, true), (Bytes{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(turned(90, true), (Bytes{1, 4, 2, 5, 3, 6}));
}

TEST(Camera, ResizesAroundPixelCentres) {
  EXPECT_EQ(gray_of({2, {0, 100}}, 4, 1, {}), (Bytes{0, 25, 75, 100}));
  EXPECT_EQ(gray_of({1, {0, 100}}, 1, 4, {}), (Bytes{0, 25, 75, 100}));
  const GrayFrame ramp(4, {0, 70, 140, 210});
  EXPECT_EQ(gray_of(ramp, 2, 1, {}), (Bytes{35, 175}));
  // The weights are 3, 3 and 1 sevenths.
  EXPECT_EQ(gray_of(ramp, 2, 1, {.antialias = true}), (Bytes{50, 160}));
  // Nothing outside the crop counts.
  EXPECT_EQ(gray_of(ramp, 3, 1, {.crop = {1, 0, 1, 1}}), (Bytes{70, 70, 70}));
}

TEST(Camera, PadsAroundThePlacement) {
  EXPECT_EQ(gray_of({2, {1, 2}}, 3, 3, {.rotation = 90, .placement = {1, 1, 1, 2}, .padding = 7}),
            (Bytes{7, 7, 7, 7, 1, 7, 7, 2, 7}));
}

TEST(Camera, OrdersAndNormalizesChannels) {
  const Bytes packed = {10, 20, 30, 40, 50, 60};
  pith_frame frame = {PITH_FRAME_RGBA, 2, 1, {{packed.data(), 6, 6, 3}}};
  EXPECT_EQ(pixels_of(frame, 2, 1), packed);
  EXPECT_EQ(pixels_of(frame, 2, 1, {.channels = PITH_CHANNELS_BGR}),
            (Bytes{30, 20, 10, 60, 50, 40}));
  frame.format = PITH_FRAME_BGRA;
  EXPECT_EQ(pixels_of(frame, 2, 1, {.channels = PITH_CHANNELS_GRAY}), (Bytes{22, 52}));

  const float mean[] = {30, 10, 0};
  const float scale[] = {1, 2, 0.5};
  std::vector<float> values(9);
  pith_frame_options options = {.size = sizeof options, .placement = {0, 0, 2, 1}};
  ASSERT_EQ(pith_frame_to_floats(&frame, &options, 3, 1, mean, scale, values.data()), PITH_OK);
  EXPECT_EQ(values, (std::vector<float>{0, 30, -30, 20, 80, -20, 5, 20, 0}));
  options.interleaved = true;
  ASSERT_EQ(pith_frame_to_floats(&frame, &options, 3, 1, mean, scale, values.data()), PITH_OK);
  EXPECT_EQ(values, (std::vector<float>{0, 20, 5, 30, 80, 20, -30, -20, 0}));
}

TEST(Camera, DecodesTheStandardsColourBars) {
  const auto expect = [](pith_frame_format format, Bytes yuv, const Bytes& rgb) {
    const pith_frame frame = {
        format, 1, 1, {{&yuv[0], 1, 1, 1}, {&yuv[1], 1, 1, 1}, {&yuv[2], 1, 1, 1}}};
    const Bytes pixel = pixels_of(frame, 1, 1);
    for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(pixel[i], rgb[i], 1) << format;
  };
  expect(PITH_FRAME_YUV420, {76, 85, 255}, {255, 0, 0});
  expect(PITH_FRAME_YUV420, {150, 44, 21}, {0, 255, 0});
  expect(PITH_FRAME_YUV420_VIDEO, {41, 240, 110}, {0, 0, 255});
  expect(PITH_FRAME_YUV420_VIDEO, {162, 44, 142}, {191, 191, 0});
  expect(PITH_FRAME_YUV420_VIDEO, {255, 128, 128}, {255, 255, 255});
  expect(PITH_FRAME_YUV420_BT709, {182, 30, 12}, {0, 255, 0});
  expect(PITH_FRAME_YUV420_BT709_VIDEO, {63, 193, 204}, {191, 0, 191});
}

TEST(Camera, ReadsPlanarAndInterleavedChromaAlike) {
  const Bytes y(9, 100);
  const Bytes u = {128, 168, 128, 128};
  const Bytes v = {128, 128, 88, 128};
  const Bytes vu = {128, 128, 128, 168, 0, 0, 0, 88, 128, 128, 128};
  const pith_plane luma = {y.data(), 9, 3, 1};
  const pith_frame i420 = {
      PITH_FRAME_YUV420, 3, 3, {luma, {u.data(), 4, 2, 1}, {v.data(), 4, 2, 1}}};
  const pith_frame nv21 = {PITH_FRAME_YUV420, 3, 3, {luma, {&vu[1], 10, 7, 2}, {&vu[0], 10, 7, 2}}};
  const Bytes pixels = pixels_of(i420, 3, 3);
  EXPECT_EQ(pixels_of(nv21, 3, 3), pixels);
  // Along the top, U is 0, 10 and 30 over neutral, and each counts 1.772 times in blue.
  EXPECT_EQ((Bytes{pixels[2], pixels[5], pixels[8]}), (Bytes{100, 118, 153}));
  EXPECT_EQ((Bytes{pixels[0], pixels[9], pixels[18]}), (Bytes{100, 86, 58}));
}

TEST(Camera, SaysWhatDoesNotFit) {
  GrayFrame source(2, {1, 2, 3, 4});
  const auto attempt = [&](pith_frame_options options, int32_t width = 2) -> Result<> {
    options.size = sizeof options;
    uint8_t pixels[12];
    return pith_frame_to_pixels(&source.frame, &options, width, 2, pixels);
  };
  EXPECT_THAT(attempt({.crop = {1, 0, 2, 2}}), fails_with(PITH_INVALID_INPUT, "crop of 2 by 2"));
  EXPECT_THAT(attempt({.placement = {0, -1, 1, 1}}), fails_with(PITH_INVALID_INPUT, "placement"));
  EXPECT_THAT(attempt({.rotation = 1}), fails_with(PITH_INVALID_INPUT, "multiple of 90"));
  EXPECT_THAT(attempt({}, 0), fails_with(PITH_INVALID_INPUT, "the result is 0 by 2"));
  source.frame.planes[0].length = 19;
  EXPECT_THAT(attempt({}), fails_with(PITH_INVALID_INPUT, "19 bytes, but its sizes and strides"));
  source.frame.planes[0].row_stride = 2;
  EXPECT_THAT(attempt({}), fails_with(PITH_INVALID_INPUT, "a row stride of 2 bytes"));
}

}  // namespace
}  // namespace pith::fixtures
