#include "converter/steps/made_inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "optimizer/ir/formula.h"

namespace pith {
namespace {

Value& input_named(const Module& module, const std::string& name, const Implied& reader) {
  const auto input = std::ranges::find(module.inputs, name, &Module::Input::name);
  if (input != module.inputs.end()) return module.body().argument(input - module.inputs.begin());
  throw Error(ErrorKind::usage, "--tokens-only cannot make '{}', since a later model takes '{}'",
              reader.name, name);
}

Value& make(Module& module, const Decoder& decoder, const Implied& input, const Type& declared) {
  Builder builder(module.body());
  builder.origins = {module.intern(fmt::format("the making of {:?}", input.name))};
  const Cache& cache = decoder.caches.front();
  const Formula tokens(builder, input_named(module, decoder.tokens_name, input));
  const Formula batch = tokens.size(0);
  const Formula added = tokens.size(token_axis);
  const Formula past =
      tokens.with(input_named(module, cache.name, input)).size(static_cast<int64_t>(cache.axis));

  if (input.kind == Implied::Kind::mask) {
    return tokens.with(builder.scalar(declared.element, 1)).expand({batch, past + added});
  }
  if (input.kind == Implied::Kind::branch) {
    const Formula has_past = (past > 0).cast(declared.element);
    return declared.has_rank(0) ? has_past.squeeze({0}) : has_past;
  }
  const Formula positions = (added.iota() + past).cast(declared.element);
  if (declared.has_rank(1)) return positions;
  if (declared.has_rank(2)) return positions.expand({batch, added});
  return positions.expand({static_cast<double>(declared.size(0).value()), batch, added});
}

}  // namespace

void make_inputs(const Decoder& decoder, ImportOptions& options) {
  for (const Cache& cache : decoder.caches) options.equal_axes[cache.name] = cache.axis;
  for (const Implied& input : decoder.implied) {
    options.made[input.name] = [decoder, input](Module& module, const Type& declared) -> Value& {
      return make(module, decoder, input, declared);
    };
  }
}

}  // namespace pith
