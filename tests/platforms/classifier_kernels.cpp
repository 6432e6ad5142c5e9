// What MobileNetV2 needs, as the header of `pith generate` lists it. A test holds the two equal.
#define PITH_KERNELS          \
  PITH_KERNEL(conv, "conv")   \
  PITH_KERNEL(dense, "dense") \
  PITH_KERNEL(reduce_mean, "reduce_mean") PITH_KERNEL(transpose, "transpose")
#include <pith/only_kernels.hpp>
