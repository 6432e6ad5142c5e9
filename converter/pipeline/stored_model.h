// What a converted model of any format says of itself, and what is worked out from that.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "converter/ports/labels.h"
#include "optimizer/ir/constant.h"

namespace pith {

/// A count for each operator, over all subgraphs.
using OperatorCounts = std::map<std::string_view, int64_t>;

struct StoredModel {
  /// The most that a run takes.
  struct Costs {
    /// A cap under which a session runs. Each of these two is absent where it has no bound.
    std::optional<uint64_t> working_bytes;
    std::optional<uint64_t> multiply_adds;
    size_t threads = 1;
    /// Whether they hold for whole ranges of the inputs' sizes.
    bool covers_ranges = false;

    // Why there is no bound.

    /// Each is a size's name, "x[2]" for one that has none, or an input that has no shape.
    std::vector<std::string> sizes_without_range;
    /// The node at which the data decide.
    std::string decided_at;

    // Where the data decide, a figure may come from runs instead.

    bool is_memory_measured = false;
    bool is_work_measured = false;
  };

  struct Constraint {
    /// A text such as "x[2] is at least 7".
    std::string condition;
    /// A node that needs it, or nothing.
    std::string origin;
  };

  struct State {
    std::string output;
    std::string input;
    std::string start;
    std::optional<size_t> growing_axis;
    /// The type that the session keeps it in, if that is narrower than its ports'.
    std::optional<ElementType> narrow_element = {};
    /// The size of its sliding window, if it keeps only the entries of that.
    std::optional<int64_t> window = {};
  };

  /// The operators of one kind that take one element type as their data, and give one.
  struct TypedOperators {
    std::string_view name;
    ElementType operand;
    ElementType result;
    /// Whether any of their results, or any operand that is no constant, is a float.
    bool uses_floats = false;
    int64_t count = 1;
    /// Where the first one came from.
    std::string first;
  };

  /// The operators of one kind that a delegate leaves, or fails on, for one reason.
  struct Fallback {
    std::string_view name;
    std::string reason;
    int64_t count = 0;
    /// The name of the first one's result.
    std::string first;
  };

  struct Delegate {
    std::string_view name;
    /// Whether the fallbacks follow from rules that were read from its source, and never run.
    bool is_predicted = false;
    /// The operators that it leaves to the plain kernels.
    std::vector<Fallback> fallbacks;
    /// The number of operators in each partition of the others, from the largest down.
    std::vector<int64_t> partitions = {};
    /// Whether it runs only the largest partition, unless an app asks for more.
    bool runs_one_partition = false;
    /// The operators that it accepts and then cannot build, so that it runs nothing at all.
    std::vector<Fallback> failures = {};
    /// The operators that it accepts and builds as something else, so that results are wrong.
    std::vector<Fallback> misreadings = {};
  };

  /// Counts one operator, in `operators` and in `operator_types`.
  void add(const TypedOperators& op) {
    ++operators[op.name];
    const auto group = std::ranges::find_if(operator_types, [&](const TypedOperators& each) {
      return each.name == op.name && each.operand == op.operand && each.result == op.result &&
             each.uses_floats == op.uses_floats;
    });
    if (group == operator_types.end()) return operator_types.push_back(op);
    ++group->count;
  }

  std::string_view format;
  std::string path;
  uint64_t bytes = 0;
  std::vector<PortDescription> inputs;
  std::vector<PortDescription> outputs;
  OperatorCounts operators;
  /// They are in order of first appearance.
  std::vector<TypedOperators> operator_types;
  std::map<std::string, std::string> metadata;
  std::string converter_version;
  std::string converter_options;

  // A format has only some of these.

  /// `describe_file` leaves them out, since they depend on the threads.
  std::optional<Costs> costs;
  std::vector<Constraint> constraints;
  std::vector<State> states;
  std::vector<Delegate> delegates;
};

struct StoredWeight {
  void add_reader(std::string_view origin, std::string_view op, size_t operand) {
    readers.push_back(
        fmt::format("{}{}{} operand {}", origin, origin.empty() ? "" : ", ", op, operand));
  }

  /// It is empty in a format that has no names.
  std::string name;
  /// Each is spelled "ORIGIN, OPERATOR operand K". They are in the order of the nodes.
  std::vector<std::string> readers;
  /// A text such as "f32", or "u4 in panels, blocks of 32".
  std::string encoding;
  /// Its size in the file, with any scales.
  uint64_t bytes = 0;
  /// The elements, which are decoded as they are read.
  Constant values;
};

}  // namespace pith
