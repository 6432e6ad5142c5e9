// Finds the samples that a path holds for a model, without reading them.
//
// A folder whose files are named for the model's inputs is one sample. In any other, each file and
// each subfolder holds samples of its own.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tools/tensors/input_matching.h"

namespace pith {

struct SampleFiles {
  struct Sample {
    /// It is a picture, or what `find_input_sources` takes.
    std::filesystem::path path;
    /// The input that a lone array or picture is for. It is empty where the names must tell.
    std::string input = {};
    /// The output_K beside an input_K, where K counts samples.
    std::filesystem::path output = {};
    /// The arrays and subfolders in a sample's folder that give no input and are no output_K.
    std::vector<std::filesystem::path> unused = {};
  };

  /// They are in the order of their names' bytes. Where none is found, the path itself is one, so
  /// that reading it tells what is missing.
  std::vector<Sample> samples;
  /// The files and the folders whose change could change the samples.
  std::vector<std::filesystem::path> sources;
  /// What was left out, although it may have been meant as samples.
  std::vector<std::string> warnings;
};

/// Whether it is a folder of ONNX's own test data. Beside those, nothing else is a sample.
bool is_test_data_set(const std::filesystem::path& path);

/// Throws an `Error`, as where there are only pictures and no input takes them.
SampleFiles find_samples(const std::filesystem::path& path, std::span<const InputPort> ports,
                         std::span<const std::string> outputs);

/// Returns the pictures in one sample's folder that are named for inputs which take pictures.
std::vector<SampleFiles::Sample> named_pictures(const std::filesystem::path& folder,
                                                std::span<const InputPort> ports);

}  // namespace pith
