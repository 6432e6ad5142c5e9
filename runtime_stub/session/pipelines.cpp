#include "runtime_stub/session/pipelines.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace pith::runtime {
namespace {

/// Beyond this size for each worker, a tensor does not stay in the L2 cache beside its source.
constexpr uint64_t large_bytes = 384 << 10;
/// What the bands of all inner values should take together for each worker, and what they may.
constexpr uint64_t band_bytes = 640 << 10;
constexpr uint64_t most_band_bytes = 2048 << 10;
constexpr size_t most_stages = 24;

}  // namespace

bool Pipelines::is_large(ValueId value) const {
  return executor_.slot(value).bytes() > large_bytes * executor_.workers();
}

Pipelines::Stage* Pipelines::maker_of(const Pipeline& pipeline, ValueId value) {
  const std::span stages = stages_of(pipeline);
  const auto found = std::ranges::find(stages, value, &Stage::result);
  return found != stages.end() ? &*found : nullptr;
}

void Pipelines::find(IdRange nodes) {
  pipelines_.clear();
  stages_.clear();
  for (NodeId id = *nodes.begin(); id < *nodes.end(); ++id) {
    if (schedule_.nodes[id].role != Schedule::Role::kernel ||
        !is_large(model_.nodes[id].results[0])) {
      continue;
    }
    const Pipeline pipeline = grow(IdRange(id, *nodes.end()));
    while (stages_.size() > pipeline.first_stage + pipeline.stage_count) stages_.pop_back();
    if (pipeline.stage_count == 0) continue;
    find_inner_values(pipeline);
    size_buffers(pipeline);
    pipelines_.push_back(pipeline);
    id = pipeline.nodes.back();
  }
}

/// Adds nodes while a large value is yet to be read. Returns the start of them that saves the most,
/// which may be empty.
Pipelines::Pipeline Pipelines::grow(IdRange nodes) {
  Pipeline pipeline{.first_stage = stages_.size(), .steps = INT64_MAX};
  Pipeline best = pipeline;
  uint64_t best_bytes = large_bytes * executor_.workers();
  NodeId last_reader = nodes.front();
  // Elementwise nodes alone work in place, which takes less memory.
  bool is_elementwise = true;
  for (const NodeId id : nodes) {
    if (schedule_.nodes[id].role == Schedule::Role::planned) continue;
    if (id > last_reader || pipeline.stage_count == most_stages || !add_stage(pipeline, id)) break;
    pipeline.nodes = IdRange(nodes.front(), id + 1);
    const ValueId result = stages_.back().result;
    if (is_large(result)) last_reader = std::max(last_reader, schedule_.values[result].death);
    is_elementwise &= has(model_.nodes[id].op, trait::elementwise);

    const uint64_t bytes = find_inner_values(pipeline);
    const uint64_t share = bytes / executor_.workers();
    if (best.stage_count > 0 && share / pipeline.steps > most_band_bytes) break;
    if (is_elementwise || bytes <= best_bytes) continue;
    best_bytes = bytes;
    best = pipeline;
    best.steps = std::min(pipeline.steps, static_cast<int64_t>(share / band_bytes) + 1);
  }
  return best;
}

/// Also lowers the pipeline's steps to as many as the node allows.
bool Pipelines::add_stage(Pipeline& pipeline, NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const std::optional<RowAccess> access = RowAccess::find(node.op, executor_.whole_call(id));
  if (!access) return false;
  for (size_t index = 0; index < node.operands.size(); ++index) {
    if (!access->reads_rows(index) && maker_of(pipeline, node.operands[index])) return false;
  }
  const int64_t rows = executor_.slot(node.results[0]).shape[1];
  const int64_t steps = rows / std::max(access->least_rows, access->grain);
  if (steps < 2) return false;
  stages_.push_back({id, node.results[0], *access, rows});
  ++pipeline.stage_count;
  pipeline.steps = std::min(pipeline.steps, steps);
  return true;
}

/// Returns the bytes that they would take whole.
uint64_t Pipelines::find_inner_values(const Pipeline& pipeline) {
  uint64_t bytes = 0;
  for (Stage& stage : stages_of(pipeline)) {
    stage.is_inner = schedule_.values[stage.result].death <= pipeline.nodes.back();
    if (stage.is_inner) bytes += executor_.slot(stage.result).bytes();
  }
  return bytes;
}

void Pipelines::size_buffers(const Pipeline& pipeline) {
  for (int64_t step = 0; step < pipeline.steps; ++step) {
    set_goals(pipeline, step);
    for (Stage& stage : stages_of(pipeline)) {
      stage.capacity = std::max(stage.capacity, stage.goal - stage.needed);
      stage.done = stage.goal;
    }
  }
}

const Pipelines::Pipeline* Pipelines::containing(NodeId node) const {
  const auto found = std::ranges::partition_point(
      pipelines_, [&](const Pipeline& pipeline) { return pipeline.nodes.back() < node; });
  return found != pipelines_.end() && found->nodes.front() <= node ? &*found : nullptr;
}

uint64_t Pipelines::bytes_of(const Pipeline& pipeline, ValueId result) {
  const Stage& stage = *maker_of(pipeline, result);
  const uint64_t bytes = executor_.slot(result).bytes();
  return stage.is_inner ? bytes / stage.rows * stage.capacity : bytes;
}

void Pipelines::set_goals(const Pipeline& pipeline, int64_t step) {
  const std::span stages = stages_of(pipeline);
  for (Stage& stage : stages) {
    if (step == 0) stage.held = stage.done = 0;
    const int64_t share = stage.rows / pipeline.steps * (step + 1) +
                          stage.rows % pipeline.steps * (step + 1) / pipeline.steps;
    stage.goal = std::max(stage.done, stage.is_inner ? 0 : share);
    stage.needed = stage.done;
  }
  for (Stage& stage : std::views::reverse(stages)) {
    const RowAccess& access = stage.access;
    stage.goal = std::min(divide_up(stage.goal, access.grain) * access.grain, stage.rows);
    const std::vector<ValueId>& operands = model_.nodes[stage.node].operands;
    for (size_t index = 0; index < operands.size() && stage.done < stage.rows; ++index) {
      Stage* source = maker_of(pipeline, operands[index]);
      if (source == nullptr) continue;
      const Interval rows = access.source_rows(index, {stage.done, stage.goal});
      source->needed = std::min(source->needed, rows.first);
      if (stage.goal > stage.done) source->goal = std::max(source->goal, rows.last);
    }
  }
}

Status Pipelines::run_step(const Pipeline& pipeline, int64_t step) {
  set_goals(pipeline, step);
  for (Stage& stage : stages_of(pipeline)) {
    if (stage.goal > stage.done) PITH_TRY(run_stage(pipeline, stage));
  }
  return {};
}

Tensor Pipelines::view_rows(const Pipeline& pipeline, ValueId value, Interval rows) {
  Tensor view = executor_.slot(value);
  const Stage* maker = maker_of(pipeline, value);
  view.shape[1] = 1;
  view.data =
      view.as<std::byte>() + (rows.first - (maker != nullptr ? maker->held : 0)) * view.bytes();
  view.shape[1] = rows.size();
  return view;
}

Status Pipelines::run_stage(const Pipeline& pipeline, Stage& stage) {
  if (stage.is_inner && stage.needed > stage.held) {
    const Tensor kept = view_rows(pipeline, stage.result, {stage.needed, stage.done});
    std::memmove(executor_.slot(stage.result).data, kept.data, kept.bytes());
    stage.held = stage.needed;
  }
  const Interval rows{stage.done, stage.goal};
  stage.done = stage.goal;

  const KernelCall& whole = executor_.whole_call(stage.node);
  std::array<Tensor, RowAccess::most_operands> bands;
  InlineVector<const Tensor*, RowAccess::most_operands> inputs(whole.inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr || !stage.access.reads_rows(index)) continue;
    bands[index] = view_rows(pipeline, model_.nodes[stage.node].operands[index],
                             stage.access.source_rows(index, rows));
    inputs[index] = &bands[index];
  }
  Tensor result = view_rows(pipeline, stage.result, rows);
  const std::array outputs = {&result};
  auto pads = stage.access.pads;
  if (stage.access.has_window) pads[0] = stage.access.leading_pad(rows);
  return executor_.call(stage.node, {whole.attributes, inputs, outputs, executor_, pads});
}

}  // namespace pith::runtime
