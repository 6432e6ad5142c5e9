// Pairs the rows that TopK, NonMaxSuppression or NonZero chose.
//
// Nearly equal scores change places, and a row at the threshold comes or goes, so that positions
// say nothing. Outputs with as many rows, such as boxes, scores and labels, are read as one table.
// Two of its rows match if their whole numbers are equal, and their others near, both as a share
// of their column's peak and on their own scale.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "converter/onnx/submodel.h"
#include "tools/verify/judging/output_facts.h"

namespace pith::verify {

struct PairedRows {
  Difference difference() const;

  /// These hold only the rows that matched, in one order.
  PortValue actual;
  PortValue expected;
  /// Rows of zeros are padding, and do not count.
  Mean matched;
  /// Whether a column of scores shows that both are sorted alike. Without one, a row may move by
  /// only a tenth of the table.
  bool is_sorted = false;
  bool has_moved = false;
};

/// Pairs the rows of the output `name`, which lie along its entry in `axes`. Returns nothing if its
/// other sizes or its types differ.
std::optional<PairedRows> pair_rows(const std::string& name, const NamedValues& actual,
                                    const NamedValues& expected,
                                    const std::map<std::string, RowAxis>& axes, double tolerance);

}  // namespace pith::verify
