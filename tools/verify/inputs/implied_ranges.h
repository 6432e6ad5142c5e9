// What a model's first steps say of the values that an input is meant to have.
//
// A model that starts with (x - mean) / spread expects x around that mean, and one that asks
// whether x is below 40,000 expects it on either side. Exporters slice, transpose and join on the
// way, so each element is followed on its own.
#pragma once

#include <map>
#include <vector>

#include "optimizer/ir/graph.h"

namespace pith::verify {

struct ImpliedRanges {
  /// The model first makes an element x into `scale * x + shift`.
  struct Scaling {
    double scale = 1;
    double shift = 0;
  };

  ImpliedRanges(const Value& input, const Shape& shape);

  /// It has an entry for each element, or is empty if none is scaled.
  std::vector<Scaling> scalings;
  /// The key is an element. Its value is the position in `thresholds` of those which trees compare
  /// it with, after the scaling.
  std::map<int64_t, size_t> features;
  std::vector<std::vector<double>> thresholds;
};

}  // namespace pith::verify
