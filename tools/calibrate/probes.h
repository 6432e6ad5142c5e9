// Watches the values inside a model while it runs.
#pragma once

#include <functional>
#include <pith/pith.hpp>
#include <span>
#include <vector>

#include "optimizer/ir/builder.h"

namespace pith::calibrate {

class Probes {
 public:
  /// It is shown a value's elements each time that they are computed.
  using Observer = std::function<void(std::span<const float> elements)>;

  /// Has a module that is not yet lowered show a computed float value.
  void watch(Value& value, Observer observer);
  /// Does the same for an observer that needs the shape too.
  void watch_tensor(Value& value, std::function<void(const TensorView&)> observer);
  /// The probes must outlive the session's runs.
  void bind(Session& session);

 private:
  std::vector<std::function<void(const TensorView&)>> observers_;
};

/// Returns a builder that adds nodes just after a computed value is made.
Builder builder_after(const Value& value);

}  // namespace pith::calibrate
