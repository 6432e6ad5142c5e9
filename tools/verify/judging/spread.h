// How far each value of an answer moves over the runs of a `NoisyModel`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "converter/onnx/submodel.h"

namespace pith::verify {

class Spread {
 public:
  struct Outliers {
    int64_t count = 0;
    /// A text such as "at [0,1] it is 38, not 12", of the worst.
    std::string worst;
    /// Whether the noise is larger than every value.
    bool is_swamped = false;
  };

  /// `expected` must outlive this.
  explicit Spread(const NamedValues& expected) : expected_(expected) {}

  /// Returns whether it has all the expected shapes.
  bool add(const NamedValues& noisy);
  /// Notes a run that noise made fail.
  void add_failure();

  size_t runs() const { return runs_; }
  /// Whether two runs had the output's expected shapes, which it takes to have a spread.
  bool covers(const std::string& name) const;
  /// Whether noise has changed the output's shapes, or where it is finite.
  bool changes_form(const std::string& name) const;

  /// Finds the values that are off by more than `tolerance` of themselves and a few times their
  /// spread, and by more than `step`. `actual` must have the expected shapes.
  Outliers outliers(const std::string& name, const PortValue& actual, double tolerance,
                    double step = 0) const;

 private:
  struct Output {
    void measure(const PortValue& value);

    std::optional<PortValue> latest;
    /// Has each value's largest step from one run to the next.
    std::vector<std::vector<float>> distances;
    bool changes_form = false;
  };

  const NamedValues& expected_;
  std::map<std::string, Output> outputs_;
  size_t runs_ = 0;
};

}  // namespace pith::verify
