#include "tools/verify/runtimes/byte_ports.h"

#include <algorithm>

namespace pith::verify {
namespace {

using Ports = std::vector<PortDescription>;

Ports standing_for_floats(const Ports& ports, std::span<Value* const> originals) {
  Ports found;
  for (size_t index = 0; index < std::min(ports.size(), originals.size()); ++index) {
    const PortDescription& port = ports[index];
    // Two outputs may be one value under one name, which is converted once.
    if (std::ranges::count(found, port.name, &PortDescription::name) > 0) continue;
    if (port.scale && is_real(originals[index]->element())) found.push_back(port);
  }
  return found;
}

}  // namespace

BytePorts::BytePorts(const std::filesystem::path& file, const Module& source) {
  const StoredModel stored = describe_file(file);
  inputs_ = standing_for_floats(stored.inputs, source.body().arguments());
  outputs_ = standing_for_floats(stored.outputs, source.body().results());
}

NamedValues BytePorts::quantized(NamedValues feed) const {
  for (const PortDescription& port : inputs_) {
    if (!feed.contains(port.name)) continue;
    Constant& tensor = feed.at(port.name).tensors.front();
    tensor = port.scale->quantized(tensor, port.element);
  }
  return feed;
}

NamedValues BytePorts::dequantized(NamedValues answer) const {
  for (const PortDescription& port : outputs_) {
    Constant& tensor = answer.at(port.name).tensors.front();
    tensor = port.scale->dequantized(tensor);
  }
  return answer;
}

}  // namespace pith::verify
