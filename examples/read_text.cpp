// Reads the lines of text in a picture: read_text detect.pith read.pith < picture.ppm
// README.md says how to convert the models.
#include <pith/camera.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "check.hpp"

namespace {

/// Runs a model on part of a frame, resized.
pith::TensorView look(pith::Session& session, const pith_frame& frame, pith_rectangle part,
                      int width, int height) {
  std::vector<uint8_t> pixels(size_t{3} * width * height);
  pith_frame_options options = {};
  options.size = sizeof options;
  options.crop = part;
  check(pith_frame_to_pixels(&frame, &options, width, height, pixels.data()));
  check(session.set_input("x", {std::array<int64_t, 4>{1, height, width, 3}, pixels.data()}));
  check(session.run());
  return value_of(session.get_output(0));
}

/// Each band of rows in which the detector sees text, with a margin.
std::vector<pith_rectangle> find_lines(pith::Session& detector, const pith_frame& frame) {
  const int width = (frame.width + 31) / 32 * 32;
  const int height = (frame.height + 31) / 32 * 32;
  const std::span<const float> chances = look(detector, frame, {}, width, height).values<float>();
  std::vector<pith_rectangle> lines;
  for (int y = 0; y < frame.height; ++y) {
    const int top = y;
    int left = frame.width;
    int right = 0;
    for (bool found = true; found && y < frame.height; y += found) {
      found = false;
      for (int x = 0; x < frame.width; ++x) {
        if (chances[y * height / frame.height * width + x * width / frame.width] < 0.3F) continue;
        found = true;
        left = std::min(left, x);
        right = std::max(right, x + 1);
      }
    }
    if (y == top) continue;
    const int margin = (y - top) * 2 / 3;
    pith_rectangle& line =
        lines.emplace_back(std::max(left - margin, 0), std::max(top - margin, 0));
    line.width = std::min(right + margin, frame.width) - line.left;
    line.height = std::min(y + margin, frame.height) - line.top;
  }
  return lines;
}

/// The reader's classes are a blank, the lines of its metadata, and a space.
std::vector<std::string> alphabet_of(const pith::Model& reader) {
  std::vector<std::string> letters = {""};
  std::istringstream lines(reader.metadata("character"));
  for (std::string letter; std::getline(lines, letter);) letters.push_back(letter);
  letters.emplace_back(" ");
  return letters;
}

}  // namespace

int main(int argc, char** argv) {
  pith_frame frame = {};
  frame.format = PITH_FRAME_RGBA;
  std::string kind;
  int levels = 0;
  std::cin >> kind >> frame.width >> frame.height >> levels;
  if (argc != 3 || kind != "P6" || levels != 255) return 2;
  const std::vector<uint8_t> rgb(std::istreambuf_iterator<char>(std::cin.ignore()), {});
  frame.planes[0] = {rgb.data(), rgb.size(), size_t{3} * frame.width, 3};

  const pith::Model detect = value_of(pith::Model::load(argv[1]));
  const pith::Model read = value_of(pith::Model::load(argv[2]));
  pith::Session detector = value_of(pith::Session::create(detect));
  pith::Session reader = value_of(pith::Session::create(read));
  const std::vector<std::string> alphabet = alphabet_of(read);

  for (const pith_rectangle& line : find_lines(detector, frame)) {
    const int width = std::max(line.width * 48 / line.height, 16);
    int64_t previous = 0;
    const pith::TensorView letters = look(reader, frame, line, width, 48);
    for (const int64_t letter : letters.values<int64_t>()) {
      if (std::exchange(previous, letter) != letter) std::cout << alphabet.at(letter);
    }
    std::cout << '\n';
  }
}
