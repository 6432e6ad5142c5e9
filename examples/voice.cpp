// Says for each 32 ms of sound how likely it is speech: voice silero.pith < sound.raw
// The sound is 16-bit mono at 16 kHz. README.md says how to convert the model.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>

#include "check.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const pith::Model model = value_of(pith::Model::load(argv[1]));
  pith::Session session = value_of(pith::Session::create(model));

  // Silero wants each chunk after the end of the one before. The session carries the rest.
  constexpr int overlap = 64;
  std::array<int16_t, 512> chunk;
  std::array<float, overlap + chunk.size()> window = {};
  const std::array<int64_t, 2> shape = {1, window.size()};
  check(session.set_input("input", {shape, window.data()}));

  while (std::fread(chunk.data(), sizeof chunk, 1, stdin) == 1) {
    std::copy(window.end() - overlap, window.end(), window.begin());
    std::ranges::transform(chunk, window.begin() + overlap,
                           [](float level) { return level / 32768; });
    check(session.run());
    std::printf("%.4f\n", value_of(session.get_output("output")).values<float>()[0]);
  }
}
