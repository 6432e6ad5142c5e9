// Seeded operands for the float32 kernels, and a check of a primitive with every set of CPU
// features.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/runtime_stub/tensors.h"

namespace pith::runtime::neural {

std::vector<CpuFeatures> cpu_feature_sets();

/// A packed operand, and the plain matrix that it stands for.
struct Weights {
  OwnedTensor operand;
  OwnedTensor plain;
};

class Dice {
 public:
  /// From `least` to `most`, both included.
  int64_t between(int64_t least, int64_t most);
  int64_t pick(const std::vector<int64_t>& choices);
  bool flip() { return between(0, 1) == 1; }

  /// Between -1 and 1.
  OwnedTensor floats(const Shape& shape);
  OwnedTensor floats_or_absent(const Shape& shape) { return flip() ? floats(shape) : absent; }
  /// Plain, or in any of the encodings at an address that is only a multiple of 4.
  Weights weights(const Shape& shape);
  /// Of i8, with one block for each row.
  Weights bytes_per_channel(const Shape& shape);
  /// Of 8 bits or fewer, with blocks of any length.
  Weights integers(const Shape& shape);

 private:
  Weights encoded(const OwnedTensor& plain, ElementType storage, bool per_channel);

  std::mt19937 engine_{1};
};

/// Of a float32 tensor, where an absent one is all zeros.
inline double at(const Tensor& tensor, int64_t index) {
  return tensor.element == ElementType::none ? 0 : tensor.as<float>()[index];
}

OwnedTensor to_doubles(const OwnedTensor& floats);

/// The coordinates of a row-major index.
Shape unravel(int64_t index, const Shape& shape);

struct Expected {
  Shape shape;
  std::vector<double> values = {};
  /// Optional: what the tolerance of each value is relative to.
  std::vector<double> scales = {};
};

/// Runs a primitive with each set of CPU features: on one worker, cut into the smallest tasks for
/// several, and by its general kernel alone. Results must be within `tolerance` times their scales,
/// or else times the largest expected magnitude or 1.
void expect_results(Op op, const std::vector<OwnedTensor>& operands, const Attributes& attributes,
                    const std::vector<Expected>& expected, double tolerance = 4e-6);

/// With float32 operands of these shapes.
void expect_refusal(Op op, const std::vector<Shape>& shapes, const Attributes& attributes,
                    const std::string& message);

}  // namespace pith::runtime::neural
