// How the C++ examples end on a failure.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <pith/pith.hpp>
#include <utility>

inline void check(const pith::Result<>& result) {
  if (result) return;
  std::fprintf(stderr, "%s\n", result.message().c_str());
  std::exit(1);
}

template <class T>
T value_of(pith::Result<T> result) {
  check(result);
  return *std::move(result);
}
