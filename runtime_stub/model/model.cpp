#include "runtime_stub/model/model.h"

#include "runtime_stub/base/size.h"

namespace pith::runtime {

std::string describe(const LoadedModel::Port& port) {
  constexpr std::array containers = {"", "sequence of ", "optional ", "optional sequence of "};
  std::string text = containers[static_cast<size_t>(port.type.container)];
  text += name_of(port.type.element);
  if (!port.has_rank) return text;
  text += '[';
  for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
    if (axis > 0) text += ',';
    if (port.sizes[axis] != LoadedModel::Port::unknown) {
      text += to_string(Size(port.sizes[axis]));
      continue;
    }
    const bool is_named = *port.size_names[axis] != '\0';
    const bool is_bounded = port.most_sizes[axis] != LoadedModel::Port::unknown;
    text += is_named || is_bounded ? port.size_names[axis] : "?";
    if (!is_bounded) continue;
    text.append(is_named ? "=" : "").append(to_string(Size(port.least_sizes[axis])));
    text.append("..").append(to_string(Size(port.most_sizes[axis])));
  }
  return text += ']';
}

}  // namespace pith::runtime
