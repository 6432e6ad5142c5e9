// The attributes of an activation, alone or after a GEMM.
#pragma once

#include "runtime_stub/simd/operands.h"
#include "schema/attributes.h"

namespace pith::runtime {

inline ActivationParameters read_activation(const Attributes& attributes) {
  return {attributes.choice<Activation>("activation"), attributes.real("alpha"),
          attributes.real("beta")};
}

}  // namespace pith::runtime
