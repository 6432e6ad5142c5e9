#include "schema/number.h"

#include <gtest/gtest.h>

#include <cmath>

namespace pith {
namespace {

using enum ElementType;

double rounded(ElementType type, double value, Overflow overflow = Overflow::saturate) {
  uint64_t element = 0;
  store_real(type, value, &element, overflow);
  return load_real(type, &element);
}

TEST(Number, EveryNarrowFloatRoundTrips) {
  for (const auto type : {f16, bf16, f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f4e2m1, f8e8m0}) {
    for (uint32_t bits = 0; bits < 1U << info(type).bits; ++bits) {
      const double value = load_real(type, &bits);
      if (std::isnan(value)) continue;
      uint32_t stored = 0;
      store_real(type, value, &stored, Overflow::infinity_or_nan);
      ASSERT_EQ(stored, bits) << name_of(type);
    }
  }
}

TEST(Number, TiesRoundToEven) {
  EXPECT_EQ(rounded(f16, 2049), 2048);
  EXPECT_EQ(rounded(f16, 2051), 2052);
  EXPECT_EQ(rounded(f16, 0x1p-25), 0);
  EXPECT_EQ(rounded(f4e2m1, 5), 4);
}

TEST(Number, OverflowFollowsTheType) {
  EXPECT_EQ(rounded(f16, 65519), 65504);
  EXPECT_EQ(rounded(f16, 65520), INFINITY);
  EXPECT_EQ(rounded(f8e4m3fn, -1e9), -448);
  EXPECT_TRUE(std::isnan(rounded(f8e4m3fn, 1e9, Overflow::infinity_or_nan)));
  EXPECT_EQ(rounded(f8e5m2, 1e9, Overflow::infinity_or_nan), INFINITY);
  EXPECT_EQ(rounded(f8e4m3fnuz, INFINITY), 240);
}

TEST(Number, NarrowIntegersWrap) {
  int8_t element = 0;
  store_integer(i4, 9, &element);
  EXPECT_EQ(element, -7);
  store_integer(u2, -1, &element);
  EXPECT_EQ(element, 3);
}

}  // namespace
}  // namespace pith
