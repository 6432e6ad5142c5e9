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

uint64_t Pipelines::limit(uint64_t bytes) const {
  return bytes * executor_.workers() / (executor_.saves_memory ? 16 : 1);
}

bool Pipelines::is_large(ValueId value) const {
  return executor_.slot(value).bytes() > limit(large_bytes);
}

Pipelines::Stage* Pipelines::maker_of(const Pipeline& pipeline, ValueId value) {
  const std::span stages = stages_of(pipeline);
  const auto found = std::ranges::find(stages, value, &Stage::result);
  return found != stages.end() ? &*found : nullptr;
}

void Pipelines::find(IdRange nodes) {
  pipelines_.clear();
  stages_.clear();
  scratch_bytes_ = 0;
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
  Pipeline pipeline{.first_stage = stages_.size()};
  int64_t most_steps = INT64_MAX;
  Pipeline best = pipeline;
  uint64_t best_bytes = limit(large_bytes);
  NodeId last_reader = nodes.front();
  // Elementwise nodes alone work in place, which takes less memory.
  bool is_elementwise = true;
  for (const NodeId id : nodes) {
    if (schedule_.nodes[id].role == Schedule::Role::planned) continue;
    if (id > last_reader || pipeline.stage_count == most_stages ||
        !add_stage(pipeline, id, most_steps))
      break;
    pipeline.nodes = IdRange(nodes.front(), id + 1);
    const ValueId result = stages_.back().result;
    if (is_large(result)) last_reader = std::max(last_reader, schedule_.values[result].death);
    is_elementwise &= has(model_.nodes[id].op, trait::elementwise);

    const uint64_t bytes = find_inner_values(pipeline);
    if (best.stage_count > 0 && bytes / most_steps > limit(most_band_bytes)) break;
    if (is_elementwise || bytes <= best_bytes) continue;
    best_bytes = bytes;
    best = pipeline;
    const int64_t steps = std::min(most_steps, static_cast<int64_t>(bytes / limit(band_bytes)) + 1);
    best.images = divide_up(best.batch, steps);
    best.bands = divide_up(steps, best.batch);
  }
  return best;
}

/// Also lowers `most_steps` to as many as the node allows.
bool Pipelines::add_stage(Pipeline& pipeline, NodeId id, int64_t& most_steps) {
  const LoadedModel::Node& node = model_.nodes[id];
  const std::optional<RowAccess> access = RowAccess::find(node.op, executor_.whole_call(id));
  if (!access) return false;
  for (size_t index = 0; index < node.operands.size(); ++index) {
    if (!access->reads_rows(index) && maker_of(pipeline, node.operands[index])) return false;
  }
  const int64_t batch = executor_.slot(node.results[0]).shape[0];
  const int64_t rows = executor_.slot(node.results[0]).shape[1];
  const int64_t least = std::max(access->least_rows, access->grain);
  const int64_t steps = rows >= least ? rows / least * batch : batch / divide_up(least, rows);
  if (steps < 2 || (pipeline.stage_count > 0 && batch != pipeline.batch)) return false;
  stages_.push_back({id, node.results[0], *access, rows});
  ++pipeline.stage_count;
  pipeline.batch = batch;
  most_steps = std::min(most_steps, steps);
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
  const int64_t rest = pipeline.batch % pipeline.images;
  for (int64_t band = 0; band < pipeline.bands; ++band) {
    set_goals(pipeline, band);
    for (Stage& stage : stages_of(pipeline)) {
      stage.capacity = std::max(stage.capacity, stage.goal - stage.needed);
      if (stage.goal == stage.done) continue;
      const auto measure = [&](const KernelCall& call) {
        scratch_bytes_ = std::max(scratch_bytes_, executor_.measure(stage.node, call));
        return Status();
      };
      static_cast<void>(call_on(pipeline, stage, {0, pipeline.images}, measure));
      if (rest > 0) static_cast<void>(call_on(pipeline, stage, {0, rest}, measure));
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
  return stage.is_inner ? bytes / pipeline.batch / stage.rows * pipeline.images * stage.capacity
                        : bytes;
}

void Pipelines::set_goals(const Pipeline& pipeline, int64_t band) {
  const std::span stages = stages_of(pipeline);
  for (Stage& stage : stages) {
    if (band == 0) stage.held = stage.done = 0;
    const int64_t share = stage.rows / pipeline.bands * (band + 1) +
                          stage.rows % pipeline.bands * (band + 1) / pipeline.bands;
    stage.goal = std::max(stage.done, stage.is_inner && pipeline.images == 1 ? 0 : share);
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
  const int64_t first = step / pipeline.bands * pipeline.images;
  const Interval images{first, std::min(first + pipeline.images, pipeline.batch)};
  set_goals(pipeline, step % pipeline.bands);
  for (Stage& stage : stages_of(pipeline)) {
    if (stage.goal == stage.done) continue;
    drop_spent_rows(pipeline, stage);
    PITH_TRY(call_on(pipeline, stage, images,
                     [&](const KernelCall& call) { return executor_.call(stage.node, call); }));
    stage.done = stage.goal;
  }
  return {};
}

/// Several images come with all their rows. A value that has no memory yet gives a view without.
Tensor Pipelines::view(const Pipeline& pipeline, ValueId value, Interval images, Interval rows) {
  Tensor view = executor_.slot(value);
  if (view.shape[0] == 1) images = {0, 1};
  const Stage* maker = maker_of(pipeline, value);
  const int64_t first_row = maker != nullptr && maker->is_inner
                                ? rows.first - maker->held
                                : images.first * view.shape[1] + rows.first;
  view.shape[0] = view.shape[1] = 1;
  if (view.data != nullptr) view.data = view.as<std::byte>() + first_row * view.bytes();
  view.shape[0] = images.size();
  view.shape[1] = rows.size();
  return view;
}

void Pipelines::drop_spent_rows(const Pipeline& pipeline, Stage& stage) {
  if (!stage.is_inner || stage.needed <= stage.held) return;
  const Tensor kept = view(pipeline, stage.result, {0, 1}, {stage.needed, stage.done});
  std::memmove(executor_.slot(stage.result).data, kept.data, kept.bytes());
  stage.held = stage.needed;
}

Status Pipelines::call_on(const Pipeline& pipeline, const Stage& stage, Interval images,
                          FunctionRef<Status(const KernelCall&)> use) {
  const RowAccess& access = stage.access;
  const Interval rows{stage.done, stage.goal};
  const bool is_band = pipeline.images == 1;
  const KernelCall& whole = executor_.whole_call(stage.node);
  std::array<Tensor, RowAccess::most_operands> pieces;
  InlineVector<const Tensor*, RowAccess::most_operands> inputs(whole.inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr || !access.reads_images(index)) continue;
    const Interval read = is_band && access.reads_rows(index)
                              ? access.source_rows(index, rows)
                              : Interval{0, inputs[index]->shape[1]};
    pieces[index] = view(pipeline, model_.nodes[stage.node].operands[index], images, read);
    inputs[index] = &pieces[index];
  }
  Tensor result = view(pipeline, stage.result, images, rows);
  const std::array outputs = {&result};
  auto pads = access.pads;
  if (is_band && access.has_window) pads[0] = access.leading_pad(rows);
  return use({whole.attributes, inputs, outputs, executor_, pads});
}

}  // namespace pith::runtime
