// The problems and warnings of one import.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "converter/onnx/import.h"

namespace pith {

class Diagnostics {
 public:
  struct Mark {
    size_t problems;
    size_t warnings;
    size_t looks;
  };

  void report(std::string_view where, const Error& error);
  void warn(std::string_view where, std::string_view message);
  bool has_problems() const { return !problems_.empty(); }

  /// Returns true only the first time that it is asked about a part of the model.
  bool first_look_at(const void* part);

  Mark mark() const { return {problems_.size(), warnings_.size(), looks_.size()}; }
  /// Forgets what was said of a part of the graph that has been discarded.
  void rewind(Mark mark);

  /// Leaves out repeats.
  void add_to(ImportReport& report) const;

 private:
  std::vector<Problem> problems_;
  std::vector<std::string> warnings_;
  std::vector<const void*> looks_;
  std::unordered_set<const void*> looked_at_;
};

}  // namespace pith
