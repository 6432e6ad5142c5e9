#include "tools/verify/source/decoder_ports.h"

#include "converter/pipeline/pipeline.h"
#include "converter/steps/last_position.h"
#include "optimizer/ir/builder.h"
#include "optimizer/ir/queries.h"

namespace pith::verify {
namespace {

std::optional<int64_t> size_in(const NamedValues& feed, const std::string& input, size_t axis) {
  const auto value = feed.find(input);
  if (value == feed.end() || value->second.tensors.empty()) return std::nullopt;
  const Shape& shape = value->second.tensors.front().shape();
  return axis < shape.size() ? std::optional(shape[axis]) : std::nullopt;
}

Constant value_of(const Implied& input, int64_t batch, int64_t past, int64_t added) {
  const auto numbers = [&](const Shape& shape, const std::vector<int64_t>& values) {
    return Constant::of_integers(input.type.element, shape, values);
  };
  if (input.kind == Implied::Kind::mask) return numbers({}, {1}).broadcast({batch, past + added});
  if (input.kind == Implied::Kind::branch) return numbers(Shape(input.type.rank(), 1), {past > 0});
  Constant positions = numbers({added}, consecutive(past, added));
  if (input.type.has_rank(1)) return positions;
  if (input.type.has_rank(2)) return positions.broadcast({batch, added});
  return positions.broadcast({input.type.size(0).value(), batch, added});
}

}  // namespace

MadeInputs::MadeInputs(const std::filesystem::path& path, const ConvertOptions& conversion) {
  if (!conversion.steps.tokens_only) return;
  unchanged_ =
      import_source(path, {.import = conversion.import, .states = conversion.states}).module;
  if (unchanged_ != nullptr) decoder_ = require_decoder(*unchanged_);
}

NamedValues MadeInputs::for_feed(const NamedValues& feed) const {
  const std::optional<int64_t> added =
      decoder_ ? size_in(feed, tokens(), token_axis) : std::nullopt;
  if (!added) return {};
  const int64_t batch = *size_in(feed, tokens(), 0);
  const Cache& cache = decoder_->caches.front();
  const int64_t past = size_in(feed, cache.name, cache.axis).value_or(0);
  NamedValues made;
  for (const Implied& input : decoder_->implied) {
    made[input.name] = {.name = input.name, .tensors = {value_of(input, batch, past, *added)}};
  }
  return made;
}

Names slice_last_position(Module& module) {
  Names names;
  Node& yield = *module.body().last();
  for (const size_t output : require_token_outputs(module).outputs) {
    yield.set_input(output, &Builder(yield).slice(yield.input(output), token_axis, -1));
    names.insert(module.output_names[output]);
  }
  return names;
}

void slice_last_position(NamedValues& outputs, const Names& names) {
  for (auto& [name, value] : outputs) {
    const int64_t length = size_in(outputs, name, token_axis).value_or(0);
    if (!names.contains(name) || length <= 1) continue;
    value.tensors.front() = value.tensors.front().sliced(token_axis, length - 1, 1).materialized();
  }
}

}  // namespace pith::verify
