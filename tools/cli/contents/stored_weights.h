// The constants of a converted file: who reads each, how it is stored, and what it stands for.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "converter/litert/model.h"
#include "optimizer/ir/constant.h"
#include "runtime_stub/model/model.h"

namespace pith::cli {

struct StoredWeight {
  /// Only a .tflite file has names.
  std::string name;
  /// Each as "ORIGIN, OPERATOR operand K", in the order of the nodes.
  std::vector<std::string> readers;
  /// As "f32", or "u4 in panels, blocks of 32".
  std::string encoding;
  /// With any scales.
  uint64_t bytes = 0;
  /// Decoded as they are read.
  Constant values;
};

/// In the order of the model's constants. They view the model's bytes.
std::vector<StoredWeight> stored_weights(const runtime::LoadedModel& model);
std::vector<StoredWeight> stored_weights(const litert::TfliteModel& model);

}  // namespace pith::cli
