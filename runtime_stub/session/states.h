// The tensors that a session carries from one run to the next.
//
// One that grows, such as a KV cache, is kept with its growing axis first, as the graph reads it,
// so a run appends in place and cutting back only changes a size. It may also be kept in a
// narrower type, and without the entries that have left a sliding window. The app sees it in its
// ports' layout and type, with zeros for those entries.
#pragma once

#include <span>
#include <vector>

#include "runtime_stub/session/executor.h"

namespace pith::runtime {

class States {
 public:
  States(const LoadedModel& model, Memory& memory, KernelContext& context);

  /// Returns what the main graph takes. Its address never changes.
  const Slot& argument(size_t state) const { return kept_[state].slot; }

  /// Copies a tensor that fits the state's input. A failure changes nothing.
  Status set(size_t state, const Tensor& tensor);
  void reset(size_t state) { kept_[state] = {}; }

  /// Adds the states' shapes to those of the other inputs, before a run or a memory estimate.
  Status prepare(std::span<Shape> shapes);
  /// Keeps a run's outputs as the next states. A failure changes nothing.
  Status carry(std::span<const Slot> outputs);
  /// Replaces an output with a tensor in its port's layout and type.
  Status show(size_t state, Slot& output);

  /// Returns the length of the longest state that grows, with what it has dropped, if any grows.
  std::optional<int64_t> length() const;
  /// A failure changes nothing.
  Status truncate(int64_t length);

  // These three are in saved_states.cpp.
  size_t saved_bytes() const;
  void save(std::byte* destination) const;
  /// A failure changes nothing.
  Status restore(std::span<const std::byte> saved);

 private:
  struct Kept {
    Slot slot;
    /// Holds until it is set or carried. Till then each run makes it anew, to suit the inputs.
    bool is_initial = true;
    /// The `length` after the last run that changed it. For all that is known, one that the app
    /// gave reflects every entry.
    int64_t written_at = INT64_MAX;
    /// The `length` before that run.
    int64_t written_from = 0;
  };

  /// Returns the shape that its ports give a kept tensor.
  static Shape shown_shape(const LoadedModel::State& state, const Tensor& stored);
  enum class Direction : uint8_t { store, show };
  /// Copies elements between a kept tensor and its ports' layout, in which `skipped` entries come
  /// before them.
  static void rearrange(const LoadedModel::State& state, const Tensor& stored, Direction direction,
                        void* shown, int64_t skipped = 0);
  /// Gives `result`, which has its type and shape, memory with the same entries.
  Status recode(const Tensor& entries, Slot& result);
  /// Takes a tensor in its ports' layout, and of their type or the kept one.
  Status store(const LoadedModel::State& state, const Tensor& tensor, Slot& slot);
  Status make_initial(const LoadedModel::State& state, std::span<const Shape> shapes, Slot& slot);
  Status check_can_cut(size_t state, int64_t from, int64_t to);
  Status read_saved(const LoadedModel::State& state, bool is_first_version,
                    std::span<const std::byte>& rest, Kept& kept);

  const LoadedModel& model_;
  Memory& memory_;
  KernelContext& context_;
  std::vector<Kept> kept_;
  /// Stays empty until a cut needs to know.
  std::vector<bool> side_states_;
};

}  // namespace pith::runtime
