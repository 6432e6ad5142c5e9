#include "tools/verify/runtimes/shared_caches.h"

#include <algorithm>

#include "tools/verify/runtimes/onnx_runtime.h"

namespace pith::verify {
namespace {

/// Far more rows than any layout of blocks covers. ONNX Runtime refuses a length beyond its layout.
constexpr int64_t most_rows = 1 << 20;

/// Adds zeros to a cache of [batch, heads, rows, width] until it has this many rows.
Constant padded(const Constant& cache, int64_t rows) {
  Shape shape = cache.shape();
  if (shape.size() != 4 || rows <= shape[2] || rows > most_rows) return cache;
  const int64_t held = std::exchange(shape[2], rows) * shape[3];
  const size_t size = size_of(cache.element());
  std::vector<std::byte> bytes(element_count(shape) * size);
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    cache.read(head * held, held, bytes.data() + head * rows * shape[3] * size);
  }
  return Constant::copy(cache.element(), shape, bytes.data());
}

Names lengths_of(const std::vector<SharedCache>& caches) {
  Names lengths;
  for (const SharedCache& cache : caches) lengths.insert({cache.length, cache.filled});
  return lengths;
}

class PaddingRunner final : public Runner {
 public:
  explicit PaddingRunner(const Submodel& model)
      : caches_(shared_caches(model)), model_(model), lengths_(model.part(lengths_of(caches_))) {}

  NamedValues run(const NamedValues& feed) override {
    model_.timeout = lengths_.timeout = timeout;
    const NamedValues lengths = lengths_.run(feed);
    NamedValues roomy = feed;
    for (const SharedCache& cache : caches_) {
      const std::vector<int64_t> length = lengths.at(cache.length).tensors.front().integers();
      if (length.size() != 1) continue;
      for (const int64_t filled : lengths.at(cache.filled).tensors.front().integers()) {
        if (filled != length[0]) throw RunFailure("its SparseAttention is wrong for padded tokens");
      }
      Constant& past = roomy.at(cache.past).tensors.front();
      past = padded(past, length[0]);
    }
    return model_.run(roomy);
  }

  std::string name() const override { return model_.name(); }

 private:
  std::vector<SharedCache> caches_;
  OnnxRuntimeRunner model_;
  OnnxRuntimeRunner lengths_;
};

}  // namespace

std::vector<SharedCache> shared_caches(const Submodel& model) {
  constexpr size_t past_key = 3;
  constexpr size_t total_sequence_length = 7;
  constexpr size_t key_total_sequence_lengths = 8;
  const Submodel::Signature& ports = model.signature();
  std::vector<SharedCache> caches;
  for (const Submodel::Node& node : model.nodes()) {
    if (node.type != "com.microsoft.SparseAttention") continue;
    for (size_t output = 1; output < node.outputs.size(); ++output) {
      const SharedCache cache = {node.inputs.at(past_key + output - 1), node.outputs[output],
                                 node.inputs.at(total_sequence_length),
                                 node.inputs.at(key_total_sequence_lengths)};
      if (std::ranges::count(ports.inputs, cache.past) > 0) caches.push_back(cache);
    }
  }
  return caches;
}

std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model) {
  if (shared_caches(model).empty()) return std::make_unique<OnnxRuntimeRunner>(model);
  return std::make_unique<PaddingRunner>(model);
}

}  // namespace pith::verify
