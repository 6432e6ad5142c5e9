// The shapes that a loaded model's inputs may have, as a few sizes that each have a range.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime_stub/model/model.h"

namespace pith {

class SizeRanges {
 public:
  /// Axes that must be equal, or that have one name and one range.
  struct Variable {
    std::vector<runtime::LoadedModel::InputAxis> axes;
    int64_t least = 0;
    int64_t most = 0;
  };

  /// A size for each variable.
  using Point = std::vector<int64_t>;

  explicit SizeRanges(const runtime::LoadedModel& model);

  /// Names the sizes that have no upper end. The rest of this class needs there to be none.
  const std::vector<std::string>& missing() const { return missing_; }
  const std::vector<Variable>& variables() const { return variables_; }

  std::vector<Shape> shapes_at(const Point& point) const;
  /// Moves sizes, down where that helps, until the model's constraints are met. It takes the
  /// variables in turn, from `first` on. Returns false if that is not enough.
  bool meet_constraints(Point& point, size_t first) const;

 private:
  void add_axes(const std::vector<runtime::LoadedModel::InputAxis>& equal);
  void bound_by_constraints(Variable& variable) const;
  void solve_for(size_t variable, Point& point) const;

  const runtime::LoadedModel& model_;
  std::vector<std::string> missing_;
  std::vector<Variable> variables_;
  /// These have the sizes that are fixed.
  std::vector<Shape> shapes_;
};

}  // namespace pith
