// What a .tflite file that Pith wrote says of itself and of its weights.
#pragma once

#include <filesystem>
#include <vector>

#include "converter/pipeline/stored_model.h"

namespace pith::litert {

StoredModel describe(const std::filesystem::path& path);
std::vector<StoredWeight> read_weights(const std::filesystem::path& path);

}  // namespace pith::litert
