// If, and the three operators that become a loop: Loop, Scan and SequenceMap.

#include <algorithm>

#include "converter/onnx/declared_type.h"
#include "converter/onnx/graph_import.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "optimizer/ir/queries.h"

namespace pith {
namespace {

using Subgraph = GraphImport::Subgraph;
using Runs = GraphImport::Runs;

/// Returns the values from `first` up to `last`.
Values part_of(const Values& values, size_t first, size_t last = SIZE_MAX) {
  return std::span(values).subspan(first, std::min(last, values.size()) - first);
}

/// Conditions and trip counts come in any shape of one element.
Value& as_scalar(Builder& builder, Value& value, ElementType element, std::string_view role) {
  check_scalar(value, element, role);
  return builder.reshape(value, {});
}

void check_result_count(NodeImport& node, const Subgraph& subgraph, size_t expected) {
  if (std::cmp_less(subgraph.proto.output_size(), expected)) {
    node.invalid("its {} has {} outputs, and should have {}", subgraph.attribute,
                 subgraph.proto.output_size(), expected);
  }
}

/// Exporters leave branches that cannot run on any input that reaches them.
void end_in_failure(NodeImport& node, Builder& region, Diagnostics::Mark start,
                    const CertainFailure& failure) {
  Diagnostics& diagnostics = node.graph().model().diagnostics;
  diagnostics.rewind(start);
  diagnostics.warn(failure.where, "a run that gets here will fail: " + failure.cause);
  region.fail(failure.where + ": " + failure.cause);
}

/// A region under construction, which lets go of outer values unless a node takes it.
class Draft {
 public:
  explicit Draft(const Builder& outer) : builder(outer.nested()) {}
  Draft(const Draft&) = delete;
  ~Draft() {
    if (builder.region().owner() == nullptr) builder.region().clear();
  }

  Builder builder;
};

// If ----------------------------------------------------------------------------------------------

struct BranchOutcome {
  bool poisoned = false;
  std::optional<CertainFailure> failure;
};

BranchOutcome import_branch(NodeImport& node, const Subgraph& branch, Builder& builder) {
  const Diagnostics::Mark start = node.graph().model().diagnostics.mark();
  try {
    builder.yield(node.graph().import_subgraph(branch, builder, {}, Runs::perhaps));
    return {};
  } catch (const Poisoned&) {
    return {.poisoned = true};
  } catch (const CertainFailure& failure) {
    end_in_failure(node, builder, start, failure);
    return {.failure = failure};
  }
}

void import_if(NodeImport& node) {
  GraphImport& graph = node.graph();
  Builder& builder = node.builder();
  const Subgraph then_branch = graph.subgraph(node, "then_branch");
  const Subgraph else_branch = graph.subgraph(node, "else_branch");
  if (then_branch.proto.output_size() != else_branch.proto.output_size()) {
    node.invalid("its then_branch has {} outputs, but its else_branch {}",
                 then_branch.proto.output_size(), else_branch.proto.output_size());
  }
  Value& condition = as_scalar(builder, node.input(0), ElementType::boolean, "the condition");
  if (const auto known = constant_integers(&condition)) {
    const Subgraph& taken = known->front() != 0 ? then_branch : else_branch;
    return node.set_outputs(graph.import_subgraph(taken, builder, {}, Runs::always));
  }

  const Diagnostics::Mark start = graph.model().diagnostics.mark();
  Draft if_true(builder);
  Draft if_false(builder);
  const BranchOutcome first = import_branch(node, then_branch, if_true.builder);
  const BranchOutcome second = import_branch(node, else_branch, if_false.builder);
  if (first.poisoned || second.poisoned) throw Poisoned();
  if (first.failure && second.failure) {
    graph.model().diagnostics.rewind(start);
    throw CertainFailure(first.failure->where, first.failure->cause);
  }
  node.set_outputs(builder.emit_if(condition, if_true.builder.region(), if_false.builder.region()));
}

// Loops -------------------------------------------------------------------------------------------

/// Makes stand-ins for the rows of a body that cannot run, of its declared types from `first` on.
std::optional<Values> declared_rows(const Subgraph& body, size_t first, const Builder& builder) {
  Region& nowhere = builder.nested().region();
  Values rows;
  for (auto index = static_cast<int>(first); index < body.proto.output_size(); ++index) {
    const auto type = hinted_type(body.proto.output(index).type(), builder.module().sizes());
    if (!type || !type->is_tensor()) return std::nullopt;
    rows.push_back(&nowhere.add_argument(*type));
  }
  return rows;
}

struct LoopHeader {
  Value* trip_limit = nullptr;
  /// An absent condition counts as true.
  Value* keep_going = nullptr;
  Values state;
  /// The position of the first row among the outputs of the subgraph.
  size_t first_row = 0;
};

/// Emits a loop around a subgraph, which `iterate` imports.
Values emit_loop(NodeImport& node, Builder& builder, const Subgraph& body, const LoopHeader& header,
                 Builder::LoopBody iterate) {
  Diagnostics& diagnostics = node.graph().model().diagnostics;
  const Diagnostics::Mark start = diagnostics.mark();
  const auto attempt = [&](Builder& inner, Value& iteration, const Values& state) {
    diagnostics.rewind(start);
    try {
      return iterate(inner, iteration, state);
    } catch (const CertainFailure& failure) {
      const std::optional<Values> rows = declared_rows(body, header.first_row, inner);
      const auto trips = constant_integers(header.trip_limit);
      const bool surely_runs = (header.trip_limit == nullptr || (trips && trips->front() > 0)) &&
                               (header.keep_going == nullptr || is_splat(*header.keep_going, 1));
      if (surely_runs || !rows) throw;
      end_in_failure(node, inner, start, failure);
      return Builder::Iteration{.rows = *rows};
    }
  };
  Value& keep_going =
      header.keep_going ? *header.keep_going : builder.scalar(ElementType::boolean, 1);
  return builder.emit_loop(header.trip_limit, keep_going, header.state, attempt,
                           &body.site.loop_memory);
}

/// A body may take an optional and yield what it holds, or the reverse.
Value& optional_if(bool wanted, Builder& builder, Value& value) {
  if (wanted == is_optional(value)) return value;
  return builder.emit(wanted ? Op::optional : Op::optional_get, {value});
}

/// The counter and the condition are scalars, or vectors for a body that declares them so.
Value& as_declared(Builder& builder, Value& scalar, const onnx::GraphProto& body, int input) {
  const bool is_vector =
      input < body.input_size() && body.input(input).type().tensor_type().shape().dim_size() == 1;
  return is_vector ? builder.reshape(scalar, {1}) : scalar;
}

LoopHeader loop_header(NodeImport& node, const Subgraph& body) {
  Builder& builder = node.builder();
  LoopHeader header = {.state = node.inputs(2)};
  header.first_row = 1 + header.state.size();
  check_result_count(node, body, header.first_row);
  if (Value* limit = node.optional_input(0)) {
    header.trip_limit = &as_scalar(builder, *limit, ElementType::i64, "the trip count");
  }
  if (Value* condition = node.optional_input(1)) {
    header.keep_going = &as_scalar(builder, *condition, ElementType::boolean, "the condition");
  }
  for (int input = 2; Value*& initial : header.state) {
    if (input < body.proto.input_size() && body.proto.input(input).type().has_optional_type()) {
      initial = &optional_if(true, builder, *initial);
    }
    ++input;
  }
  return header;
}

/// Returns what decides whether there is another iteration, given what the body says.
Value& next_condition(NodeImport& node, Builder& builder, const LoopHeader& header, Value& said) {
  if (header.keep_going == nullptr && header.trip_limit != nullptr) {
    if (!is_splat(said, 1)) {
      node.warn(
          "it has no condition operand, so the condition that its body yields is ignored, as ONNX "
          "specifies. ONNX Runtime obeys it");
    }
    return builder.scalar(ElementType::boolean, 1);
  }
  if (header.keep_going == nullptr) {
    node.warn(
        "it has neither a trip count nor a condition operand. By ONNX it would never end, so the "
        "condition that its body yields is obeyed, as ONNX Runtime does");
  }
  return as_scalar(builder, said, ElementType::boolean, "the condition that the body yields");
}

void import_loop(NodeImport& node) {
  const Subgraph body = node.graph().subgraph(node, "body");
  const LoopHeader header = loop_header(node, body);
  std::vector<bool> yields_optional;
  const auto iterate = [&](Builder& inner, Value& iteration, const Values& state) {
    Values arguments = {as_declared(inner, iteration, body.proto, 0),
                        as_declared(inner, inner.scalar(ElementType::boolean, 1), body.proto, 1)};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const Values yielded = node.graph().import_subgraph(body, inner, arguments, Runs::perhaps);
    Builder::Iteration next = {
        &next_condition(node, inner, header, *yielded[0]), {}, part_of(yielded, header.first_row)};
    yields_optional.clear();
    for (size_t index = 0; index < state.size(); ++index) {
      Value& value = *yielded[1 + index];
      yields_optional.push_back(is_optional(value));
      next.state.push_back(&optional_if(is_optional(*state[index]), inner, value));
    }
    return next;
  };
  Values results = emit_loop(node, node.builder(), body, header, iterate);
  for (size_t index = 0; index < yields_optional.size(); ++index) {
    results[index] = &optional_if(yields_optional[index], node.builder(), *results[index]);
  }
  node.set_outputs(results);
}

// Scan --------------------------------------------------------------------------------------------

struct Scan {
  Subgraph body;
  size_t states;
  /// These two have an entry for each scanned operand.
  std::vector<int64_t> axes;
  std::vector<int64_t> backwards;
};

/// Reads an attribute with one entry, by default 0, for each of `count` values.
std::vector<int64_t> entries_of(NodeImport& node, std::string_view name, size_t count) {
  std::vector<int64_t> entries = node.integers(name, std::vector<int64_t>(count));
  if (entries.size() != count) {
    node.invalid("the attribute `{}` has {} entries, and should have {}", name, entries.size(),
                 count);
  }
  return entries;
}

std::vector<int64_t> directions_of(NodeImport& node, std::string_view name, size_t count) {
  std::vector<int64_t> directions = entries_of(node, name, count);
  if (std::ranges::any_of(directions, [](int64_t entry) { return entry != 0 && entry != 1; })) {
    node.invalid("the attribute `{}` may hold only 0 and 1", name);
  }
  return directions;
}

Scan read_scan(NodeImport& node, size_t operands, std::string_view directions) {
  const int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || std::cmp_greater(scanned, operands)) {
    node.invalid("it cannot scan {} of its {} operands", scanned, operands);
  }
  Scan scan = {node.graph().subgraph(node, "body"), operands - scanned,
               entries_of(node, "scan_input_axes", scanned),
               directions_of(node, directions, scanned)};
  check_result_count(node, scan.body, scan.states);
  return scan;
}

/// Returns the size, as a scalar, that all the values have along their axes.
Value& shared_length(NodeImport& node, const Values& values, const std::vector<int64_t>& axes) {
  std::optional<Size> length;
  for (size_t index = 0; index < values.size(); ++index) {
    const Type& type = values[index]->type;
    if (!type.ranked()) continue;
    const Size size = (*type.shape)[node.axis_in(axes[index], type.rank())];
    if (length && equal(*length, size).fails()) {
      throw TypeError("the scanned operands have the lengths {} and {}", to_string(*length),
                      to_string(size));
    }
    length = size;
  }
  Builder& builder = node.builder();
  return builder.emit(Op::gather, {builder.shape_of(*values[0]), builder.integer(axes[0])});
}

/// Gives the last state, then the rows in the order in which they were made.
Values emit_scan(NodeImport& node, Builder& builder, const Scan& scan, const Values& operands,
                 Value& length) {
  const LoopHeader header = {&length, nullptr, part_of(operands, 0, scan.states), scan.states};
  const auto iterate = [&](Builder& inner, Value& step, const Values& state) {
    Values arguments = state;
    for (size_t index = 0; index < scan.axes.size(); ++index) {
      Value& position =
          scan.backwards[index] == 0
              ? step
              : inner.emit(Op::sub, {inner.emit(Op::sub, {length, inner.integer(1)}), step});
      arguments.push_back(&inner.emit(Op::gather, {operands[scan.states + index], position},
                                      {{"axis", scan.axes[index]}}));
    }
    const Values yielded = node.graph().import_subgraph(scan.body, inner, arguments, Runs::perhaps);
    return Builder::Iteration{&inner.scalar(ElementType::boolean, 1),
                              part_of(yielded, 0, scan.states), part_of(yielded, scan.states)};
  };
  return emit_loop(node, builder, scan.body, header, iterate);
}

Value& move_first_axis(NodeImport& node, Value& rows, int64_t axis) {
  if (axis == 0) return rows;
  const size_t rank = node.rank_of(rows);
  return node.builder().transpose(rows, moving_axis(rank, 0, node.axis_in(axis, rank)));
}

void import_scan(NodeImport& node) {
  Builder& builder = node.builder();
  const Values operands = node.inputs();
  const Scan scan = read_scan(node, operands.size(), "scan_input_directions");
  const size_t stacks = scan.body.proto.output_size() - scan.states;
  const std::vector<int64_t> axes = entries_of(node, "scan_output_axes", stacks);
  const std::vector<int64_t> backwards = directions_of(node, "scan_output_directions", stacks);

  Value& length = shared_length(node, part_of(operands, scan.states), scan.axes);
  Values results = emit_scan(node, builder, scan, operands, length);
  for (size_t index = 0; index < stacks; ++index) {
    Value*& rows = results[scan.states + index];
    if (backwards[index] != 0) rows = &builder.slice(*rows, 0, -1, INT64_MIN, -1);
    rows = &move_first_axis(node, *rows, axes[index]);
  }
  node.set_outputs(results);
}

/// At opset 8 every value has a batch axis, whose entries are scanned one by one, each to a length
/// of its own. Shorter results are padded with zeros.
void import_batched_scan(NodeImport& node) {
  Builder& builder = node.builder();
  Value* lengths = node.optional_input(0);
  const Values operands = node.inputs(1);
  if (node.has("scan_input_axes")) node.invalid("`scan_input_axes` came in opset 9");
  const Scan scan = read_scan(node, operands.size(), "directions");
  Value& batch = shared_length(node, operands, std::vector<int64_t>(operands.size(), 0));
  Value& longest = shared_length(node, part_of(operands, scan.states),
                                 std::vector<int64_t>(scan.axes.size(), 1));

  const auto iterate = [&](Builder& inner, Value& entry, const Values&) {
    Values entries;
    for (Value* operand : operands) entries.push_back(&inner.emit(Op::gather, {operand, entry}));
    Value& length = lengths != nullptr ? inner.emit(Op::gather, {lengths, entry}) : longest;
    Values rows = emit_scan(node, inner, scan, entries, length);
    for (size_t index = scan.states; lengths != nullptr && index < rows.size(); ++index) {
      Value& missing = inner.reshape(inner.emit(Op::sub, {longest, length}), {1});
      Value& pads = inner.concat({inner.integers({0}), missing}, 0);
      rows[index] = &inner.emit(Op::pad, {rows[index], pads, nullptr, inner.integers({0})});
    }
    return Builder::Iteration{&inner.scalar(ElementType::boolean, 1), {}, rows};
  };
  node.set_outputs(builder.emit_loop(&batch, builder.scalar(ElementType::boolean, 1), {}, iterate));
}

// SequenceMap -------------------------------------------------------------------------------------

void import_sequence_map(NodeImport& node) {
  GraphImport& graph = node.graph();
  Builder& builder = node.builder();
  const Subgraph body = graph.subgraph(node, "body");
  const Values operands = node.inputs();
  const auto apply = [&](Builder& inner, Value& position) {
    Values items;
    for (Value* operand : operands) {
      const bool is_shared = operand->type.is_tensor();
      items.push_back(is_shared ? operand : &inner.emit(Op::sequence_at, {operand, position}));
    }
    return graph.import_subgraph(body, inner, items, Runs::perhaps);
  };

  LoopHeader header = {.trip_limit = &builder.emit(Op::sequence_length, {node.input(0)})};
  {
    // The results start as empty sequences, whose element types only the body can tell.
    const Diagnostics::Mark start = graph.model().diagnostics.mark();
    Draft trial(builder);
    Value& position = trial.builder.region().add_argument(Type::tensor(ElementType::i64, {}));
    for (const Value* item : apply(trial.builder, position)) {
      header.state.push_back(&builder.emit(Op::sequence, {}, {{"element", item->element()}}));
    }
    graph.model().diagnostics.rewind(start);
  }
  header.first_row = header.state.size();

  const auto iterate = [&](Builder& inner, Value& position, const Values& sequences) {
    Values grown = apply(inner, position);
    for (size_t index = 0; index < grown.size(); ++index) {
      grown[index] = &inner.emit(Op::sequence_insert, {sequences[index], grown[index]});
    }
    return Builder::Iteration{&inner.scalar(ElementType::boolean, 1), grown};
  };
  node.set_outputs(emit_loop(node, builder, body, header, iterate));
}

}  // namespace

std::vector<Importer> control_flow_importers() {
  return {
      {domain::onnx, "If", 1, import_if},
      {domain::onnx, "Loop", 1, import_loop},
      {domain::onnx, "Scan", 8, import_batched_scan},
      {domain::onnx, "Scan", 9, import_scan},
      {domain::onnx, "SequenceMap", 17, import_sequence_map},
  };
}

}  // namespace pith
