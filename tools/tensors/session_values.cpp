#include "tools/tensors/session_values.h"

#include <algorithm>

#include "converter/pith/loading.h"

namespace pith {
namespace {

TensorView view_of(const Constant& tensor) {
  return {static_cast<pith_type>(tensor.element()), tensor.shape(), tensor.data()};
}

}  // namespace

Result<> set_input(Session& session, size_t index, const PortValue& value) {
  if (!value.present) return session.unset_input(index);
  if (!is_sequence(value.container)) {
    return session.set_input(index, view_of(value.tensors.front()));
  }
  std::vector<pith_tensor> items;
  for (const Constant& item : value.tensors) items.push_back(view_of(item));
  return session.set_sequence(index, items);
}

PortValue read_output(const Session& session, size_t index, const pith_port& port) {
  PortValue output = {.name = port.name,
                      .container = static_cast<Container>(port.container),
                      .present = session.has_output(index)};
  const auto add = [&](const TensorView& tensor) {
    output.tensors.push_back(Constant::view(static_cast<ElementType>(tensor.type),
                                            Shape(tensor.sizes()), tensor.data, nullptr));
  };
  if (!output.present) return output;
  if (!is_sequence(output.container)) {
    add(value_or_throw(session.get_output(index), port.name));
  } else {
    std::ranges::for_each(value_or_throw(session.get_sequence(index), port.name), add);
  }
  return output;
}

}  // namespace pith
