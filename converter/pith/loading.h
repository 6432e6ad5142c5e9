// The runtime as the converter and the tools use it, where a failure is an exception.
#pragma once

#include <filesystem>
#include <optional>
#include <pith/pith.hpp>
#include <string_view>

#include "converter/ports/labels.h"
#include "runtime_stub/api/handles.h"

namespace pith {

/// The most that a command lets a run use.
inline constexpr int most_threads = 256;

/// Throws an `Error` of the fitting kind, whose message starts with `context`.
void require(const Result<>& result, std::string_view context);

/// Returns the result's value, or throws as `require` does.
template <class T>
T value_or_throw(Result<T> result, std::string_view context) {
  require(result, context);
  return *std::move(result);
}

Model load_model(const std::filesystem::path& path);
Session create_session(const Model& model, const pith_session_options& options = {});

/// Returns a copy, or nothing for a port without labels.
std::optional<Labels> copy_of(LabelsView labels);

}  // namespace pith
