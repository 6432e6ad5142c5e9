// Defines the microkernels of dot_microkernels.def for the target that PITH_TARGET names.
#pragma once

#include "runtime_stub/simd/int8_depthwise.h"
#include "runtime_stub/simd/int8_gemm.h"
