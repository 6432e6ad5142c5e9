// What the operators from i8 to i8 read from their attributes.
#pragma once

#include "runtime_stub/kernels/kernel.h"
#include "runtime_stub/simd/integer_operands.h"

namespace pith::runtime {

inline int8_t read_byte(const KernelCall& call, std::string_view attribute) {
  return static_cast<int8_t>(call.attributes.integer(attribute));
}

inline Int8Result read_result(const KernelCall& call) {
  return {call.output().as<int8_t>(), read_byte(call, "zero"), read_byte(call, "low"),
          read_byte(call, "high")};
}

}  // namespace pith::runtime
