// The functions that models take of whole tensors, for rows of float32.
//
// A double has digits to spare for a float, so ordinary arguments need only a short formula without
// branches, which the compiler vectorizes. Others go to elementary.h. Results are within 0.501
// units in the last place, and the same on every processor.
#pragma once

#include "runtime_stub/kernels/elementwise/row_map.h"

namespace pith::runtime {

void float_log(const Row& row);
void float_sin(const Row& row);
void float_cos(const Row& row);
void float_pow(const Row& row);

}  // namespace pith::runtime
