// Defines the microkernels on 8-bit integers for the target that PITH_TARGET names.
#pragma once

#include "runtime_stub/simd/dot_microkernels.h"
#include "runtime_stub/simd/int8_pools.h"
#include "runtime_stub/simd/int8_rows.h"
