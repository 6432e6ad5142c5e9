// The operator random. Its generator is SplitMix64, whose whole state is the node's one word.
#include <array>
#include <chrono>
#include <cmath>

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/math/elementary.h"

namespace pith::runtime {
namespace {

uint64_t next_bits(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// Returns a multiple of 2^-digits in [0, 1).
double uniform(uint64_t& state, int digits = 53) {
  return static_cast<double>(next_bits(state) >> (64 - digits)) /
         static_cast<double>(uint64_t{1} << digits);
}

/// Returns two independent numbers, by Marsaglia's polar method.
std::array<double, 2> normal_pair(uint64_t& state) {
  while (true) {
    const double x = 2 * uniform(state) - 1;
    const double y = 2 * uniform(state) - 1;
    const double square = x * x + y * y;
    if (square == 0 || square >= 1) continue;
    const double factor = std::sqrt(-2 * math::log(square) / square);
    return {x * factor, y * factor};
  }
}

/// The state's address tells apart the nodes and sessions that start in the same instant.
uint64_t first_state(const Attributes& attributes, const uint64_t& state) {
  uint64_t seed = attributes.integer("seed");
  if (!attributes.flag("seeded")) {
    seed = std::chrono::system_clock::now().time_since_epoch().count();
    seed = next_bits(seed) ^ reinterpret_cast<uintptr_t>(&state);
  }
  return next_bits(seed);
}

void random_shape(ShapeRule& rule) {
  const auto to = rule.attributes().choice<ElementType>("to");
  rule.set_element(0, to);
  rule.require(to == ElementType::f32 || to == ElementType::f64,
               "random numbers are f32 or f64, not {}", {to});
  rule.set_shape(0, rule.integers(0));
}

Status run_random(const KernelCall& call) {
  uint64_t& state = call.context.node_state().word;
  if (state == 0) state = first_state(call.attributes, state);
  const Tensor& result = call.output();
  const bool is_normal =
      call.attributes.choice<Distribution>("distribution") == Distribution::normal;
  // With more digits than the type has, a uniform number could round up to 1.
  const int digits = result.element == ElementType::f32 ? 24 : 53;
  std::array<double, 2> pair = {};
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    if (is_normal && i % 2 == 0) pair = normal_pair(state);
    const double value = is_normal ? pair[i % 2] : uniform(state, digits);
    if (result.element == ElementType::f32) {
      result.as<float>()[i] = static_cast<float>(value);
    } else {
      result.as<double>()[i] = value;
    }
  }
  return {};
}

}  // namespace

const Kernel kernels::random{random_shape, run_random};

}  // namespace pith::runtime
