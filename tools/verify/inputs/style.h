// How one set of generated inputs differs from the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace pith::verify {

enum class Texture : uint8_t {
  /// Independent and roughly normal values.
  noise,
  /// A picture with flat areas, edges and strokes, or a voice's buzz.
  scene,
  /// The same, between 0 and 1.
  positive_scene,
};

struct Look {
  Texture texture = Texture::noise;
  double gain = 1;
  double offset = 0;
  /// Whether those hold after the scaling that the model starts with, and not before.
  bool follows_scaling = true;
  /// Whether part of each tensor is zeros, as padding and silence are.
  bool has_zeros = false;
  /// Whether each state is as the model's first run finds it.
  bool is_first_run = false;
  /// A size to try before any other.
  std::optional<int64_t> extent;
};

struct Style : Look {
  size_t set = 0;
  int64_t batch = 1;
  int64_t size = 1;
  /// Whether all open sizes but the batch's are `size`, or multiples of it.
  bool is_uniform = false;
  /// Whether all values are small and positive.
  bool is_plain = false;
  /// Whether the states are given, from an earlier run.
  bool is_later_run = false;
  /// Chooses among the sets that are otherwise alike.
  uint64_t seed = 0;
};

}  // namespace pith::verify
