// Part of an ONNX model as a model of its own, which Pith and other runtimes can both run.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "converter/onnx/alteration.h"
#include "converter/onnx/import.h"
#include "converter/onnx/port_value.h"

namespace pith {

using Names = std::set<std::string>;
using NamedValues = std::map<std::string, PortValue>;

/// A submodel is immutable, and cheap to copy. Weights stay in the source's files.
class Submodel {
 public:
  struct Signature {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };

  struct Node : Signature {
    /// The node as messages name it, after its scope path in the source.
    std::string where;
    std::string type;
    /// Its operands, and what its subgraphs capture.
    Names reads;
    /// Attributes, by name.
    std::map<std::string, std::vector<int64_t>> integers;
    std::map<std::string, Signature> subgraphs;
  };

  /// Takes the whole of a model, which must import without problems.
  explicit Submodel(const std::filesystem::path& source);

  const std::filesystem::path& source() const;
  /// Whether it is still what the source file holds.
  bool is_whole() const;
  const Signature& signature() const;
  /// Returns the nodes that the outputs need, each after those that it reads from.
  const std::vector<Node>& nodes() const;
  /// Returns what the first `count` nodes compute for the later ones and for the outputs.
  Names handed_on(size_t count) const;
  /// Returns those of `values` that depend on an input.
  Names variable(const Names& values) const;

  /// Returns the labels that importing it gives its ports.
  PortLabels labels() const;

  /// Replaces its strings with indices, as import does. Only then can it be cut at any value.
  Submodel numbered() const;
  /// Declares these inputs as strings.
  Submodel with_strings(const Names& inputs) const;
  /// Leaves the sizes of those inputs open whose declarations `shapes` contradicts.
  Submodel taking(const std::map<std::string, std::vector<int64_t>>& shapes) const;
  /// Has the oldest opsets in which its operators are the same.
  Submodel with_older_stamps() const;
  /// See unsigned_products.h. Returns nothing if it has no signed ones.
  std::optional<Submodel> with_unsigned_products() const;
  Submodel altered(const Alteration& alteration) const;
  /// Takes over the sizes that the module's inputs fix, and makes constants of these inputs.
  Submodel overridden(const Module& module, const NamedValues& constants) const;
  /// Extracts what computes `outputs`, where values like the `given` ones are inputs too.
  Submodel part(const Names& outputs, const NamedValues& given = {}) const;
  /// Extracts a node's subgraph. `given` has its inputs and the variable values that it captures.
  Submodel subgraph(size_t node, const std::string& attribute, const NamedValues& given) const;

  Imported import(const ImportOptions& options) const;
  /// Writes it with its weights. Those beyond the first GiB go into a data file beside it.
  void save(const std::filesystem::path& path) const;

 private:
  struct Draft;
  struct Contents;
  explicit Submodel(Draft draft);

  std::shared_ptr<const Contents> contents_;
};

}  // namespace pith
