// Matches files with a model's inputs, and gives their values to a session.
#pragma once

#include <filesystem>
#include <map>
#include <pith/pith.hpp>
#include <string>

#include "converter/onnx/tensor_file.h"

namespace pith::cli {

/// Must outlive the runs that use it. A failure's `Error` says what the model expects.
class Inputs {
 public:
  /// An empty path gives no inputs. Warns of arrays and tensors that are for none.
  Inputs(const Model& model, const std::filesystem::path& path);

  void set_on(Session& session) const;

 private:
  struct Given {
    std::string origin;
    TensorFile value;
  };

  const Model& model_;
  /// By the input's index.
  std::map<size_t, Given> given_;
};

}  // namespace pith::cli
