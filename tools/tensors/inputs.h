// A converted model's inputs, from files.
#pragma once

#include <filesystem>
#include <map>
#include <pith/pith.hpp>
#include <vector>

#include "tools/tensors/input_matching.h"

namespace pith {

/// It must outlive the runs that use it. A failure's `Error` says what the model expects.
class Inputs {
 public:
  /// An empty path gives no inputs. Warns of arrays and tensors that are for none.
  Inputs(const Model& model, const std::filesystem::path& path);

  /// Also resets the state that it has no value for.
  void set_on(Session& session) const;

 private:
  std::vector<InputPort> ports_;
  std::map<size_t, GivenInput> given_;
};

}  // namespace pith
