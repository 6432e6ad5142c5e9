#include "runtime_stub/session/executor.h"

#include <algorithm>
#include <cfloat>
#include <chrono>
#include <cmath>

#include "runtime_stub/base/records.h"
#include "runtime_stub/model/validate.h"
#include "runtime_stub/session/workload.h"
#include "runtime_stub/system/overflow.h"
#include "runtime_stub/system/subnormals.h"
#include "schema/number.h"

namespace pith::runtime {
namespace {

Status set_shape(Tensor& result, const Shape& shape) {
  if (!is_within_limits(result.element, shape)) {
    return Status::error(StatusCode::invalid_input,
                         "a result of the shape %s is beyond the limits on a tensor",
                         to_string(shape).c_str());
  }
  result.shape = shape;
  return {};
}

size_t count_operands(const LoadedModel& model) {
  size_t count = 0;
  for (const LoadedModel::Node& node : model.nodes) count += node.operands.size();
  return count;
}

Status overflow() {
  return Status::error(StatusCode::overflow,
                       "a value is beyond 65504, the largest half float; convert the model with "
                       "--samples that include such an input, or with --activations f32");
}

/// Whether no element is NaN or larger than `most`. Weights in panels are taken to be so.
bool is_within(const Tensor& tensor, double most) {
  if (!is_real(tensor.element) || tensor.encoding != nullptr) return true;
  if (tensor.container != Container::tensor) {
    for (RecordReader reader(tensor); const std::optional<Tensor> item = reader.next();) {
      if (!is_within(*item, most)) return false;
    }
    return true;
  }
  const auto* end = tensor.as<const std::byte>() + tensor.bytes();
  for (const auto* at = tensor.as<const std::byte>(); at != end; at += size_of(tensor.element)) {
    if (!(std::abs(load_real(tensor.element, at)) <= most)) return false;
  }
  return true;
}

/// Whether a node gives an index, a count or an order, which would hide a NaN.
bool chooses(Op op, const KernelCall& call) {
  const auto holds_integers = [](const Tensor* result) { return is_integer(result->element); };
  return op == Op::less || op == Op::less_equal ||
         std::ranges::any_of(call.outputs, holds_integers);
}

}  // namespace

Status Slot::allocate(Memory& memory) {
  PITH_TRY(memory.acquire(bytes(), buffer));
  data = buffer.data();
  return {};
}

Status Slot::own_copy(Memory& memory) {
  const auto* source = as<const std::byte>();
  PITH_TRY(allocate(memory));
  if (data != nullptr) std::copy_n(source, bytes(), as<std::byte>());
  return {};
}

Executor::Executor(const LoadedModel& model, const Schedule& schedule, Memory& memory,
                   const pith_session_options& options)
    : KernelContext(detect_cpu_features(), model.math),
      model_(model),
      schedule_(schedule),
      memory_(memory),
      options_(options),
      sharing_(std::max<size_t>(options.threads, 1)),
      slots_(model.values.size()),
      operands_(count_operands(model)),
      results_(model.values.size()) {
  for (ValueId id = 0; id < slots_.size(); ++id) {
    Tensor& tensor = slots_[id];
    if (id < model.constants.size()) tensor = model.constants[id].tensor;
    tensor.element = model.values[id].element;
    tensor.container = model.values[id].container;
    results_[id] = &tensor;
  }
  calls_.reserve(model.nodes.size());
  std::span operands = operands_;
  for (const LoadedModel::Node& node : model.nodes) {
    std::ranges::transform(node.operands, operands.begin(), [&](ValueId operand) {
      return operand != no_value ? &slots_[operand] : nullptr;
    });
    const auto results = std::span(results_).subspan(*node.results.begin(), node.results.size());
    calls_.push_back({function_of(node.op, node.variant),
                      {node.attributes, operands.first(node.operands.size()), results, *this},
                      has(node.op, trait::half_product) || node.attributes.flag("checked")});
    operands = operands.subspan(node.operands.size());
  }
}

Status Executor::start_threads(system::Cores cores) {
  cores_ = std::move(cores);
  return options_.parallel_for == nullptr ? pool_.start(workers()) : Status();
}

Status Executor::on_fast_cores(FunctionRef<Status()> work) const {
  return options_.parallel_for == nullptr ? cores_.on_fast_cores(work) : work();
}

void Executor::bind(std::string domain, std::string name,
                    std::unique_ptr<CustomOperator> implementation) {
  std::erase_if(bindings_,
                [&](const Binding& old) { return old.domain == domain && old.name == name; });
  bindings_.push_back({std::move(domain), std::move(name), std::move(implementation)});
}

Status Executor::infer(NodeId id) {
  const LoadedModel::Node& node = model_.nodes[id];
  const KernelCall& call = calls_[id].call;
  if (node.op == Op::custom) return {};
  Status status = infer_shapes(node.op, node.attributes, call.inputs, call.outputs);
  for (const ValueId result : node.results) {
    const ElementType declared = model_.values[result].element;
    if (std::exchange(slots_[result].element, declared) != declared && status.ok()) {
      status = damaged("its result has another type than the file says");
    }
  }
  if (!status.ok()) return within(node, std::move(status));
  if (node.has_variable_weights) {
    calls_[id].run = function_of(node.op, choose_variant(node.op, {node.attributes, call.inputs}));
  }
  return {};
}

Status Executor::call(NodeId id, const KernelCall& call) {
  running_ = id;
  if (allowed_overflow_) PITH_TRY(follow_overflow(call));
  scratch_wanted_ = 0;
  Status status = options_.profiler == nullptr ? dispatch(call) : call_profiled(call);
  if (!extra_scratch_.empty()) {
    extra_scratch_.clear();
    if (!scratch_failure_.ok()) status = std::exchange(scratch_failure_, {});
    if (status.ok()) status = memory_.reserve(scratch_wanted_, scratch_);
  }
  return status.ok() ? Status() : within(model_.nodes[id], std::move(status));
}

uint64_t Executor::measure(NodeId id, const KernelCall& call) {
  const Kernel* kernel = find_kernel(model_.nodes[id].op);
  if (kernel == nullptr || kernel->scratch == Kernel::takes_none) return 0;
  running_ = id;
  only_measures = true;
  const auto wanted_by = [&](KernelFunction run) {
    scratch_wanted_ = 0;
    // The call itself will report a failure.
    static_cast<void>(run(call));
    return scratch_wanted_;
  };
  uint64_t bytes = wanted_by(kernel->run);
  // A build may lack the variant, so the general kernel always counts.
  if (calls_[id].run != kernel->run) bytes = std::max(bytes, wanted_by(calls_[id].run));
  only_measures = false;
  return bytes;
}

Status Executor::dispatch(const KernelCall& call) {
  const KernelFunction run = calls_[running_].run;
  if (run == nullptr) return call_custom(call);
  const FlushToZero flush(math == Math::fast);
  return calls_[running_].is_checked ? call_checked(run, call) : run(call);
}

/// Sets `overflowed_`.
Status Executor::call_watched(KernelFunction run, const KernelCall& call) {
  take_overflow();
  overflowed_ = false;
  Status status = run(call);
  if (take_overflow()) overflowed_ = true;
  return status;
}

Status Executor::call_checked(KernelFunction run, const KernelCall& call) {
  PITH_TRY(call_watched(run, call));
  if (const Op op = model_.nodes[running_].op; overflowed_ && has(op, trait::half_product)) {
    // A partial sum, one of Winograd's transforms or a value before its activation may be too
    // large where no result is.
    widens_halves = true;
    scratch_wanted_ = 0;
    const bool fits = call_watched(find_kernel(op)->run, call).ok();
    widens_halves = false;
    // The copies are rare, so no memory is planned or kept for them.
    scratch_wanted_ = 0;
    scratch_failure_ = {};
    if (!fits) return overflow();
  }
  if (!overflowed_) return {};
  if (!model_.allows_infinity) return overflow();
  if (!has_spread_) allowed_overflow_ = running_;
  return {};
}

Status Executor::follow_overflow(const KernelCall& call) {
  const Op op = model_.nodes[running_].op;
  if (has(op, trait::shape_only) || has(op, trait::moves)) return {};
  for (const Tensor* operand : call.inputs) {
    if (operand == nullptr) continue;
    if (!has_spread_) has_spread_ = !is_within(*operand, DBL_MAX);
    if (chooses(op, call)) PITH_TRY(check_unspoilt(*operand, HUGE_VAL));
  }
  return {};
}

Status Executor::check_unspoilt(const Tensor& tensor, double most) const {
  if (!has_spread_ || is_within(tensor, most)) return {};
  return within(model_.nodes[*allowed_overflow_], overflow());
}

Status Executor::check_output(const Tensor& output) const {
  return check_unspoilt(output, DBL_MAX);
}

Status Executor::call_profiled(const KernelCall& call) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  Status status = dispatch(call);
  const std::chrono::nanoseconds time = Clock::now() - start;
  const LoadedModel::Node& node = model_.nodes[running_];
  const std::string shapes = describe_shapes(call);
  const pith_profile_event event = {running_,
                                    node.name,
                                    node.origin,
                                    static_cast<uint64_t>(time.count()),
                                    count_multiply_adds(node.op, call),
                                    count_bytes(node.op, call),
                                    shapes.c_str()};
  options_.profiler(options_.user_data, &event);
  return status;
}

Status Executor::call_custom(const KernelCall& call) {
  const std::string_view domain = call.attributes.text("domain");
  const std::string_view name = call.attributes.text("name");
  const auto binding = std::ranges::find_if(bindings_, [&](const Binding& bound) {
    return bound.domain == domain && bound.name == name;
  });
  if (binding == bindings_.end()) {
    return Status::error(StatusCode::unsupported,
                         "the custom operator '%s' of the domain '%s' is not bound; the app must "
                         "supply it with pith_session_bind",
                         name.data(), domain.data());
  }
  PITH_TRY(binding->implementation->run(call));
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    if (!static_cast<Slot&>(call.output(index)).buffer) {
      return Status::error(StatusCode::invalid_input, "its callback did not allocate output %zu",
                           index);
    }
  }
  return {};
}

void Executor::release_buffers() {
  for (ValueId id = 0; id < slots_.size(); ++id) {
    if (schedule_.values[id].storage != Schedule::Storage::planned) slots_[id].buffer.reset();
  }
}

void Executor::parallel_for(int64_t count, int64_t grain, Task task) {
  if (count <= 0 || only_measures) return;
  grain = std::max<int64_t>(grain, 1);
  if (workers() == 1 || count <= grain) return task(0, count, 0);

  sharing_.begin(count, grain);
  const bool is_checked = calls_[running_].is_checked;
  if (is_checked && take_overflow()) overflowed_ = true;
  auto drain = [&](size_t worker) {
    const FlushToZero flush(math == Math::fast);
    if (is_checked) take_overflow();
    WorkSharing::Taker taker = {worker, cores_.current().speed};
    for (Interval piece; (piece = sharing_.take(taker)).size() > 0;) {
      task(piece.first, piece.last, worker);
    }
    if (is_checked && take_overflow()) overflowed_ = true;
  };
  if (options_.parallel_for == nullptr) return pool_.run(drain);
  options_.parallel_for(
      options_.user_data, workers(),
      [](void* job, size_t worker) { (*static_cast<decltype(drain)*>(job))(worker); }, &drain);
}

Status Executor::allocate(Tensor& result, const Shape& shape) {
  PITH_TRY(set_shape(result, shape));
  return only_measures ? Status() : static_cast<Slot&>(result).allocate(memory_);
}

Status Executor::extend(Tensor& result, const Shape& shape, const Tensor& prefix) {
  const size_t prefix_bytes = prefix.bytes();
  PITH_TRY(set_shape(result, shape));
  const auto value = static_cast<const Slot*>(&prefix) - slots_.data();
  const ValueId owner = schedule_.values[value].owner;
  const Buffer& buffer = slots_[owner].buffer;
  const bool ends_claim = schedule_.values[owner].storage == Schedule::Storage::buffer && buffer &&
                          buffer.data() == prefix.data && buffer.size() == prefix_bytes;
  result.dropped = prefix.dropped;
  auto& slot = static_cast<Slot&>(result);
  if (ends_claim && buffer.claim(result.bytes())) {
    slot.buffer = buffer;
    result.data = buffer.data();
    return {};
  }
  PITH_TRY(memory_.acquire(result.bytes(), slot.buffer, /*outlasts_run=*/!model_.states.empty()));
  result.data = slot.buffer.data();
  std::copy_n(prefix.as<const std::byte>(), prefix_bytes, result.as<std::byte>());
  if (ends_claim) move_state(buffer, slot);
  return {};
}

void Executor::move_state(const Buffer& outgrown, const Slot& copy) {
  for (const LoadedModel::State& state : model_.states) {
    // It is the session's own, and keeps its value.
    auto& kept = const_cast<Slot&>(*inputs_[state.input]);
    if (!state.grows() || kept.buffer != outgrown) continue;
    outgrown.retire();
    kept.buffer = copy.buffer;
    kept.data = copy.data;
  }
}

void* Executor::scratch_bytes(size_t bytes) {
  const uint64_t offset = scratch_wanted_;
  const uint64_t padded = (uint64_t{std::max<size_t>(bytes, 1)} + 63) / 64 * 64;
  scratch_wanted_ += padded;
  // Any aligned address serves a kernel that will not touch it.
  alignas(64) static std::byte untouched;
  if (only_measures) return &untouched;
  if (scratch_wanted_ <= scratch_.size()) return scratch_.data() + offset;
  Buffer& extra = extra_scratch_.emplace_back();
  if (Status status = memory_.reserve(padded, extra); !status.ok())
    scratch_failure_ = std::move(status);
  return extra.data();
}

}  // namespace pith::runtime
