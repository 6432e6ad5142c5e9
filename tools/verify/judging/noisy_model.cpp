#include "tools/verify/judging/noisy_model.h"

#include <algorithm>
#include <cmath>

#include "converter/state/flow.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/byte_runs.h"
#include "tools/verify/judging/dependence.h"
#include "tools/verify/judging/output_facts.h"

namespace pith::verify {
namespace {

constexpr const char* noise_domain = "pith.verify";
constexpr const char* noise_name = "Noise";

bool is_computed_real(const Value* value) {
  return value != nullptr && value->constant() == nullptr && value->type.is_tensor() &&
         is_real(value->element());
}

bool is_any_of(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool activates(const Node& node, std::initializer_list<Activation> functions) {
  return node.op() == Op::activation &&
         std::ranges::count(functions, node.attributes().choice<Activation>("activation")) > 0;
}

/// Whether each result is one of the operands' elements, so that a test for equality must hold.
bool only_chooses(const Node& node) {
  return node.has(trait::moves) || node.has(trait::control) || node.op() == Op::extend_cache ||
         activates(node, {Activation::relu, Activation::clamp}) ||
         is_any_of(node.op(), {Op::abs, Op::neg, Op::min, Op::max, Op::reduce_min, Op::reduce_max,
                               Op::max_pool, Op::top_k, Op::unique});
}

/// Runtimes work these out from a curve between 0 and 1, whose tails they do not follow.
bool saturates(const Node& node) {
  return is_any_of(node.op(), {Op::erf, Op::lstm, Op::gru}) ||
         activates(node, {Activation::sigmoid, Activation::silu, Activation::gelu,
                          Activation::gelu_tanh, Activation::softplus, Activation::elu,
                          Activation::hard_sigmoid, Activation::hard_swish});
}

bool is_product(const Node& node) {
  return is_any_of(node.op(), {Op::matmul, Op::dense, Op::conv, Op::conv_transpose,
                               Op::quantized_dense, Op::quantized_conv, Op::blockwise_dense,
                               Op::attention, Op::lstm, Op::gru, Op::dft});
}

bool reads_weights(const Node& node) {
  return (is_product(node) || node.op() == Op::gather) &&
         std::ranges::any_of(node.inputs(), [](const Value* operand) {
           return operand != nullptr && operand->constant() != nullptr &&
                  is_real(operand->element()) && operand->type.rank() > 1;
         });
}

/// Whether it is an input, or only some of one's elements.
bool is_given(const Value* value) {
  while (value->producer() != nullptr && rearranges(*value->producer())) {
    value = &value->producer()->input(0);
  }
  return is_computed_real(value) && value->producer() == nullptr && !value->region()->owner();
}

bool samples(const Node& node) {
  return is_any_of(node.op(), {Op::resize, Op::grid_sample, Op::roi_align});
}

}  // namespace

NoisyModel::NoisyModel(const Module& imported, RoundingErrors roundings) {
  const std::unique_ptr<Module> module = imported.clone();
  const ValueSet data = dependents_of_inputs(*module);
  // A few floats that follow from shapes alone are on their way to becoming sizes.
  const auto is_size = [&](const Value* value) {
    return !data.contains(value) && value->type.ranked() &&
           value->type.count().constant().value_or(INT64_MAX) <= int64_t{limits::rank};
  };
  walk(module->body(), [&](Node& node) {
    if (std::ranges::none_of(node.outputs(), is_size)) disturb(node, roundings.weights);
  });
  if (roundings.joined_inputs > 0) disturb_joined_inputs(*module, roundings.joined_inputs);
  if (roundings.caches > 0) disturb_states(*module, roundings.caches);

  runner_ = unoptimized_runner(*module);
  const pith_operator add = [](void* self, pith_call* call) {
    NoisyModel& model = *static_cast<NoisyModel*>(self);
    const TensorView x = call->inputs[0];
    const Site& site = model.sites_[call->version];
    void* results = nullptr;
    const pith_status status = pith_call_allocate(call, 0, x.type, x.rank, x.shape, &results);
    if (status != PITH_OK) return status;
    const size_t channels = x.rank > 0 ? x.sizes().back() : 1;
    model.add_noise(site, x.values<float>(), channels, static_cast<float*>(results));
    model.add_noise(site, x.values<double>(), channels, static_cast<double*>(results));
    return PITH_OK;
  };
  if (sites_.empty()) return;
  require(runner_->session().bind(noise_domain, noise_name, add, this), "cannot add noise");
}

NamedValues NoisyModel::run(const NamedValues& feed) {
  runner_->timeout = timeout;
  return runner_->run(feed);
}

void NoisyModel::disturb(Node& node, double weight_noise) {
  if (is_rounded_elsewhere(node)) weight_noise = std::max(weight_noise, 0x1p-5);
  if (!reads_weights(node)) weight_noise = 0;
  // A sum's error follows its terms, however small the total.
  const bool sums = is_product(node) || samples(node) || node.op() == Op::accumulate ||
                    (node.has(trait::approximate) && !node.has(trait::elementwise));
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    Value* operand = node.inputs()[i];
    if (!is_computed_real(operand) || (i > 0 && !is_product(node))) continue;
    if (sums) {
      // A float32 position, a thousand elements along an axis, is off by a part of their distance.
      const Site terms = {.spares_round_numbers = !is_product(node) && !samples(node),
                          .of_typical = weight_noise,
                          .typical_levels = samples(node) ? 8.0 : 0.0};
      node.set_input(i, &disturbed(*operand, node, terms));
    } else if (node.op() == Op::quantize && operand->producer() != nullptr) {
      // Each value that an earlier layer rounded the other way has moved this one.
      node.set_input(i, &disturbed(*operand, node, {.typical_levels = 0x1p11}));
    }
  }

  // These apply their weights to what is no operand.
  if (!is_any_of(node.op(), {Op::gather, Op::lstm, Op::gru})) weight_noise = 0;
  if (only_chooses(node) && weight_noise == 0) return;
  // A fast Fourier transform spreads its errors over all frequencies.
  const bool spreads = node.op() == Op::dft;
  const Site site = {.spares_round_numbers = weight_noise == 0 && !spreads && !saturates(node),
                     .of_typical = weight_noise,
                     .typical_levels = spreads ? 1.0 : 0.0,
                     .absolute_levels = saturates(node) ? 0x1p-6 : 0};
  for (Value* result : node.outputs()) {
    if (is_computed_real(result)) disturb_readers(*result, *node.next(), site);
  }
}

/// The error follows the input's own magnitude, so a grid that is too coarse for it still shows.
void NoisyModel::disturb_joined_inputs(const Module& module, double noise) {
  const ValueSet layered = dependents(module, [](const Node& node) { return reads_weights(node); });
  const auto is_layered = [&](const Value* x) { return layered.contains(x); };
  walk(module.body(), [&](Node& node) {
    if (node.op() != Op::concat || std::ranges::none_of(node.inputs(), is_layered)) return;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!is_given(&node.input(i))) continue;
      node.set_input(i, &disturbed(node.input(i), node, {.of_typical = noise}));
    }
  });
}

void NoisyModel::disturb_states(const Module& module, double cache_noise) {
  const Region& body = module.body();
  if (body.fails()) return;
  Values caches;
  for (const Module::State& state : module.states) {
    caches.push_back(&body.argument(state.input));
    std::ranges::copy(forms_of(*body.results()[state.output]), std::back_inserter(caches));
    // Attention may read a cache before its spare rows are put back.
    if (const Node* choice = caches.back()->producer(Op::select))
      caches.push_back(&choice->input(1));
  }
  for (Value* cache : caches) {
    if (!is_computed_real(cache)) continue;
    Node& next = cache->producer() ? *cache->producer()->next() : *cache->region()->first();
    disturb_readers(*cache, next, {.spares_round_numbers = false, .of_typical = cache_noise});
  }
}

void NoisyModel::disturb_readers(Value& value, Node& before, Site site) {
  const std::vector<Use> uses(value.uses().begin(), value.uses().end());
  Value& noisy = disturbed(value, before, site);
  for (const Use use : uses) use.user->set_input(use.operand, &noisy);
}

Value& NoisyModel::disturbed(Value& value, Node& before, Site site) {
  const ElementType element = value.element();
  const bool is_narrow = info(element).bits < 32;
  if (is_narrow) site.relative += element == ElementType::f16 ? 0x1p-9 : 0x1p-6;
  const Attributes attributes = {{"domain", std::string(noise_domain)},
                                 {"name", std::string(noise_name)},
                                 {"version", std::ssize(sites_)}};
  sites_.push_back(site);
  Builder builder(before);
  Value& wide = is_narrow ? builder.cast(value, ElementType::f32) : value;
  return builder.cast(*builder.emit_custom({wide}, attributes, {&wide.type, 1}).front(), element);
}

template <class Real>
void NoisyModel::add_noise(const Site& site, std::span<const Real> values, size_t channels,
                           Real* results) {
  if (values.empty()) return;
  double squares = 0;
  if (site.of_typical + site.typical_levels > 0) {
    for (const double each : values) squares += std::isfinite(each) ? each * each : 0;
  }
  const double typical = std::sqrt(squares / values.size());
  const auto relative = static_cast<Real>(level + site.relative);
  const auto absolute = static_cast<Real>(
      level * site.absolute_levels + (site.of_typical + level * site.typical_levels) * typical);
  uint64_t random = random_;
  const auto share = [&] {
    random = random * 6364136223846793005U + 1442695040888963407U;
    return static_cast<Real>(static_cast<int32_t>(random >> 32)) * Real{0x1p-31};
  };
  // A weight has the same error at every position, so no later layer averages that out.
  std::vector<Real> offsets(channels);
  for (Real& offset : offsets) offset = share() * static_cast<Real>(site.of_typical * typical);
  for (size_t row = 0; row < values.size(); row += channels) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const Real each = values[row + channel];
      const bool stays = !(std::abs(each) < Real{0x1p+100}) ||
                         (site.spares_round_numbers && 4 * each == std::rint(4 * each));
      const Real error = offsets[channel] + share() * (relative * std::abs(each) + absolute);
      *results++ = stays ? each : each + error;
    }
  }
  random_ = random;
}

}  // namespace pith::verify
