// The operator random. Its generator is SplitMix64, whose whole state is the node's one word.
#include <chrono>
#include <cmath>
#include <numbers>

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/math/elementary.h"
#include "schema/number.h"

namespace pith::runtime {
namespace {

uint64_t next_bits(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// A multiple of 2^-digits in [0, 1).
double uniform(uint64_t& state, int digits = 53) {
  return static_cast<double>(next_bits(state) >> (64 - digits)) /
         static_cast<double>(uint64_t{1} << digits);
}

/// By Box and Muller's method.
double normal(uint64_t& state) {
  const double radius = std::sqrt(-2 * math::log(1 - uniform(state)));
  return radius * math::cos(2 * std::numbers::pi * uniform(state));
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
  uint64_t& state = call.context.node_state();
  if (state == 0) state = first_state(call.attributes, state);
  const Tensor& result = call.output();
  const bool is_normal =
      call.attributes.choice<Distribution>("distribution") == Distribution::normal;
  // With more digits than the type has, a uniform number could round up to 1.
  const int digits = result.element == ElementType::f32 ? 24 : 53;
  const size_t bytes = result.bytes();
  for (size_t offset = 0; offset < bytes; offset += result.element_size()) {
    const double value = is_normal ? normal(state) : uniform(state, digits);
    store_real(result.element, value, result.as<std::byte>() + offset);
  }
  return {};
}

}  // namespace

const Kernel kernels::random{random_shape, run_random};

}  // namespace pith::runtime
