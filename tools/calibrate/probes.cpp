#include "tools/calibrate/probes.h"

#include "converter/pith/loading.h"

namespace pith::calibrate {
namespace {

constexpr const char* probe_domain = "pith.calibrate";
constexpr const char* probe_name = "Probe";

}  // namespace

void Probes::watch(Value& value, Observer observer) {
  watch_tensor(value, [observer = std::move(observer)](const TensorView& tensor) {
    observer(tensor.values<float>());
  });
}

void Probes::watch_tensor(Value& value, std::function<void(const TensorView&)> observer) {
  Builder builder = builder_after(value);
  builder.emit_custom({builder.cast(value, ElementType::f32)},
                      {{"domain", std::string(probe_domain)},
                       {"name", std::string(probe_name)},
                       {"version", std::ssize(observers_)}},
                      {});
  observers_.push_back(std::move(observer));
}

void Probes::bind(Session& session) {
  const pith_operator probe = [](void* self, pith_call* call) {
    static_cast<Probes*>(self)->observers_[call->version](TensorView(call->inputs[0]));
    return PITH_OK;
  };
  if (observers_.empty()) return;
  require(session.bind(probe_domain, probe_name, probe, this), "cannot watch the layers");
}

Builder builder_after(const Value& value) {
  return Builder(value.producer() != nullptr ? *value.producer()->next()
                                             : *value.region()->first());
}

}  // namespace pith::calibrate
