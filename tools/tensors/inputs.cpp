#include "tools/tensors/inputs.h"

#include "converter/pith/loading.h"
#include "tools/tensors/session_values.h"

namespace pith {

Inputs::Inputs(const Model& model, const std::filesystem::path& path) {
  for (size_t i = 0; i < model.input_count(); ++i) {
    const pith_port& port = model.input(i);
    const bool has_default = port.default_value != nullptr;
    const auto container = static_cast<Container>(port.container);
    ports_.push_back({port.name, describe(model.get()->inputs[i]), container, has_default,
                      !has_default && !is_optional(container) && !port.is_state,
                      copy_of(model.input_labels(i))});
  }
  given_ = read_inputs(ports_, path);
  // Any copy is made now, so that it is no part of a run's time or memory.
  for (const auto& [index, given] : given_) {
    for (const Constant& tensor : given.value.tensors) tensor.data();
  }
}

void Inputs::set_on(Session& session) const {
  session.reset_state();
  for (const auto& [index, given] : given_) {
    const Result<> result = set_input(session, index, given.value);
    if (result.status() == PITH_INVALID_INPUT) {
      throw input_error(ErrorKind::invalid, given.origin + ": " + result.message(), ports_);
    }
    require(result, given.origin);
  }
}

}  // namespace pith
