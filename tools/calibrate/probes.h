// Watches the values inside a model while it runs.
#pragma once

#include <functional>
#include <pith/pith.hpp>
#include <span>
#include <vector>

#include "optimizer/ir/builder.h"
#include "tools/verify/inputs/given_sets.h"
#include "tools/verify/runtimes/runner.h"

namespace pith::calibrate {

class Probes {
 public:
  /// It is shown a value's elements each time that they are computed.
  using Observer = std::function<void(std::span<const float> elements)>;

  /// Has a module that is not yet lowered show a computed float value.
  void watch(Value& value, Observer observer);
  /// The probes must outlive the session's runs.
  void bind(Session& session);

 private:
  std::vector<Observer> observers_;
};

/// Returns a builder that adds nodes just after a computed value is made.
Builder builder_after(const Value& value);

/// Runs a model that is not rounded, so that a failure is the sample's. Throws an `Error`.
void run_sample(verify::Runner& runner, const verify::DataSet& sample);

}  // namespace pith::calibrate
