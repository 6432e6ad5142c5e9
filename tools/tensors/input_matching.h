// Finds out which file is for which of a model's inputs, and reads it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "converter/onnx/port_value.h"
#include "optimizer/errors/error.h"
#include "optimizer/ir/graph.h"
#include "tools/tensors/input_sources.h"

namespace pith {

struct InputPort {
  std::string name;
  /// A text such as "f32[batch,3]".
  std::string type;
  Container container = Container::tensor;
  bool has_default = false;
  bool is_required = true;
  /// A port that has labels also takes strings.
  std::optional<Labels> labels;

  // Only samples need the rest.

  ElementType element = ElementType::none;
  /// The sizes that each axis takes. They are absent unless it is a tensor of a known rank.
  std::optional<std::vector<SizeRange>> sizes = {};
  /// Whether the first axis surely counts samples that do not affect each other.
  bool has_batch = false;
  /// The letters of a pixel's bytes, if it takes pictures.
  std::string pixels = {};
};

struct GivenInput {
  /// What messages call it.
  std::string origin;
  PortValue value;
};

/// Returns the inputs by their ports' indices. An empty path gives none. Warns of arrays and
/// tensors that are for no input, and throws an `Error` that says what the model expects.
std::map<size_t, GivenInput> read_inputs(std::span<const InputPort> ports,
                                         const std::filesystem::path& path);

/// Does the same with some of the sources that `path` has.
std::map<size_t, GivenInput> read_inputs(std::span<const InputPort> ports,
                                         std::span<const InputSource> sources,
                                         const std::filesystem::path& path, bool warns = true);

/// Returns the indices of the ports that the sources are for.
std::vector<size_t> inputs_among(std::span<const InputPort> ports,
                                 std::span<const InputSource> sources);

/// Returns the sources that those ports take.
std::vector<const InputSource*> sources_taken(std::span<const InputPort> ports,
                                              std::span<const InputSource> sources);

/// Returns a sentence which says that the file or the folder lacks these inputs.
std::string lack_of(std::span<const std::string> inputs, const std::filesystem::path& path);

/// Returns an error that gives the cause, and then lists the ports.
Error input_error(ErrorKind kind, std::string_view cause, std::span<const InputPort> ports);

}  // namespace pith
