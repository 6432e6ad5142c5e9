// Pairs the rows that TopK or NonMaxSuppression chose.
//
// Nearly equal scores change places, and a row at the threshold comes or goes, so that positions
// say nothing. Outputs with as many rows, such as boxes, scores and labels, are read as one table.
// Two of its rows match if their whole numbers are equal, and their others near on their column's
// own scale.
#pragma once

#include <map>
#include <string>

#include "converter/onnx/submodel.h"
#include "tools/verify/judging/difference.h"

namespace pith::verify {

struct PairedRows {
  /// These hold only the rows that matched, in one order.
  PortValue actual;
  PortValue expected;
  /// Rows of zeros are padding, and do not count.
  Mean matched;
  /// Whether a column of scores shows that both are sorted alike. Without one, a row may move by
  /// only a tenth of the table.
  bool is_sorted = false;
};

/// Takes the outputs in `axes`, whose rows lie along those. Leaves out any whose other sizes or
/// whose types differ.
std::map<std::string, PairedRows> pair_rows(const NamedValues& actual, const NamedValues& expected,
                                            const std::map<std::string, size_t>& axes,
                                            double tolerance);

}  // namespace pith::verify
