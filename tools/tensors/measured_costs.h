// Measures what a model's runs take, where the data decide and no forecast can tell.
#pragma once

#include <filesystem>

#include "converter/pipeline/stored_model.h"

namespace pith {

/// Fills in the figures that the data decide, by running the file on `inputs`: what `pith run`
/// takes, or a folder of test_data_set_N folders. Does nothing for an empty path, or where a size
/// lacks a range. Throws an `Error`.
void measure_open_costs(const std::filesystem::path& file, const std::filesystem::path& inputs,
                        StoredModel::Costs& costs);

}  // namespace pith
