// Values that look as real ones do. Noise alone has no edges, no flat areas and no pitch, and so
// leaves much of a trained model asleep.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "runtime_stub/base/tensor.h"
#include "tools/verify/inputs/style.h"

namespace pith::verify {

/// The standard's distributions differ between libraries, so none is used.
class Draws {
 public:
  explicit Draws(std::seed_seq& seed) : engine_(seed) {}

  /// Returns a number from 0 up to 1.
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  int64_t below(int64_t count) { return static_cast<int64_t>(fraction() * count); }
  double roughly_normal() { return 2 * (fraction() + fraction() + fraction()) - 3; }

 private:
  std::mt19937_64 engine_;
};

std::vector<double> textured(Texture texture, const Shape& shape, Draws& draws);

/// Clears the end of each row and the last rows of each picture.
void add_zeros(std::vector<double>& values, const Shape& shape);

}  // namespace pith::verify
