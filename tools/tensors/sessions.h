// The runtime as the command uses it: failures are exceptions, and models describe themselves.
#pragma once

#include <pith/pith.hpp>
#include <string>
#include <string_view>

#include "tools/cli/reports.h"

namespace pith::cli {

/// Throws an `Error` of the fitting kind, whose message starts with `context`.
void require(const Result<>& result, std::string_view context);

Model load_model(const std::string& path);

/// With as many threads as `--threads` asks for.
Session create_session(const Model& model, pith_session_options options = {});

/// As "f32[batch,3]".
std::string input_type(const Model& model, size_t index);
std::string output_type(const Model& model, size_t index);

/// Returns a copy, or nothing for a port without labels.
std::optional<Labels> copy_of(LabelsView labels);

/// Of an ONNX model's inputs, or its outputs.
std::vector<PortReport> describe(const std::vector<ImportReport::Port>& ports,
                                 const std::map<std::string, Labels>& labels);

PithModelReport describe(const Model& model, const std::string& path);

/// Of a converted file in either format.
PithModelReport describe_file(const std::string& path);

}  // namespace pith::cli
