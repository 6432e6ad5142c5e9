// Takes large tensors through consecutive nodes a band of rows at a time.
//
// A value that is made and used up within such a pipeline never exists whole. It has a buffer for
// the rows that its readers still need, which stays in the cache. Each step first works out,
// backwards, how far every node must get, and then calls each node's own kernel on its new rows.
// No row is computed twice. A batch goes through image by image, or small images a few at a time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime_stub/session/executor.h"
#include "runtime_stub/session/row_access.h"

namespace pith::runtime {

/// The pipelines of one segment, for its present shapes.
class Pipelines {
 public:
  struct Pipeline {
    int64_t steps() const { return divide_up(batch, images) * bands; }

    IdRange nodes;
    size_t first_stage = 0;
    size_t stage_count = 0;
    int64_t batch = 0;
    /// It takes this many images at once, in this many bands. One of the two is 1.
    int64_t images = 1;
    int64_t bands = 1;
  };

  Pipelines(const LoadedModel& model, const Schedule& schedule, Executor& executor)
      : model_(model), schedule_(schedule), executor_(executor) {}

  /// Looks among nodes whose results have their shapes.
  void find(IdRange nodes);

  /// Returns them in the order of their nodes.
  std::span<const Pipeline> all() const { return pipelines_; }
  /// Returns null if the node is in none.
  const Pipeline* containing(NodeId node) const;
  /// Returns how much memory a result of one of its nodes needs.
  uint64_t bytes_of(const Pipeline& pipeline, ValueId result);

  /// Returns the most scratch memory that a kernel takes in any of them.
  uint64_t scratch_bytes() const { return scratch_bytes_; }

  /// Runs the steps in order, once all of the pipeline's results have that memory.
  Status run_step(const Pipeline& pipeline, int64_t step);

 private:
  /// A node and its result. Positions count rows.
  struct Stage {
    NodeId node = 0;
    ValueId result = 0;
    RowAccess access;
    int64_t rows = 0;
    /// Whether nothing outside the pipeline reads the result. Its memory then has `capacity` rows.
    bool is_inner = false;
    int64_t capacity = 0;

    /// Its memory starts at `held` and is filled up to `done`. In the present step it gets to
    /// `goal`, and its readers need what is from `needed` on.
    int64_t held = 0;
    int64_t done = 0;
    int64_t goal = 0;
    int64_t needed = 0;
  };

  std::span<Stage> stages_of(const Pipeline& pipeline) {
    return std::span(stages_).subspan(pipeline.first_stage, pipeline.stage_count);
  }
  /// Returns null if none of the pipeline's nodes makes the value.
  Stage* maker_of(const Pipeline& pipeline, ValueId value);

  /// Scales one of the limits on bytes, which are for each worker.
  uint64_t limit(uint64_t bytes) const;
  bool is_large(ValueId value) const;
  Pipeline grow(IdRange nodes);
  bool add_stage(Pipeline& pipeline, NodeId id, int64_t& most_steps);
  uint64_t find_inner_values(const Pipeline& pipeline);
  void size_buffers(const Pipeline& pipeline);
  void set_goals(const Pipeline& pipeline, int64_t band);
  Tensor view(const Pipeline& pipeline, ValueId value, Interval images, Interval rows);
  void drop_spent_rows(const Pipeline& pipeline, Stage& stage);
  /// Makes the call that takes a stage to its goal in these images, and hands it to `use`.
  Status call_on(const Pipeline& pipeline, const Stage& stage, Interval images,
                 FunctionRef<Status(const KernelCall&)> use);

  const LoadedModel& model_;
  const Schedule& schedule_;
  Executor& executor_;
  std::vector<Pipeline> pipelines_;
  std::vector<Stage> stages_;
  uint64_t scratch_bytes_ = 0;
};

}  // namespace pith::runtime
