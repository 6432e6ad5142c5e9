#include "tools/verify/runtimes/buffered_caches.h"

#include <algorithm>

#include "tools/verify/runtimes/onnx_runtime.h"

namespace pith::verify {
namespace {

/// Made-up lengths beyond this get no room, so that ONNX Runtime refuses them.
constexpr int64_t most_rows = 1 << 20;

/// Copies a cache of [batch, heads, rows, width] into zeros with this many rows. Of each batch
/// entry, only the first `kept(entry)` rows are taken.
Constant resized(const Constant& cache, int64_t rows, FunctionRef<int64_t(int64_t)> kept) {
  Shape shape = cache.shape();
  const int64_t old_rows = std::exchange(shape[2], rows);
  const size_t row_bytes = shape[3] * size_of(cache.element());
  std::vector<std::byte> bytes(shape[0] * shape[1] * rows * row_bytes);
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    cache.read(head * old_rows * shape[3], kept(head / shape[1]) * shape[3],
               bytes.data() + head * rows * row_bytes);
  }
  return Constant::copy(cache.element(), shape, bytes.data());
}

void make_room(Constant& cache, int64_t rows) {
  if (cache.shape().size() != 4 || rows <= cache.shape()[2] || rows > most_rows) return;
  cache = resized(cache, rows, [&](int64_t) { return cache.shape()[2]; });
}

/// A full cache drops at once all the rows that the next token's window does not reach.
void clear_stale_rows(Constant& cache, int64_t window, const Constant& last_positions) {
  const int64_t rows = cache.shape()[2];
  cache = resized(cache, rows, [&](int64_t entry) {
    const int64_t tokens = last_positions.integer(entry) + 1;
    return tokens <= rows ? std::max<int64_t>(tokens, 0)
                          : window + (tokens - rows - 1) % (rows - window + 1);
  });
}

/// Returns how many rows SparseAttention needs.
int64_t shared_rows(const Constant& total, const Constant& lengths) {
  const int64_t rows = total.count() == 1 ? total.integer(0) : 0;
  if (std::ranges::count(lengths.integers(), rows) == lengths.count()) return rows;
  throw RunFailure("its SparseAttention reads the wrong scores in a batch with padding");
}

Names counts_of(const std::vector<BufferedCache>& caches) {
  Names counts;
  for (const BufferedCache& cache : caches) counts.insert({cache.lengths, cache.total});
  return counts;
}

class BufferingRunner final : public Runner {
 public:
  explicit BufferingRunner(const Submodel& model)
      : caches_(buffered_caches(model)), model_(model), counts_(model.part(counts_of(caches_))) {}

  NamedValues run(const NamedValues& feed) override {
    model_.timeout = counts_.timeout = timeout;
    NamedValues counts = counts_.run(feed);
    NamedValues roomy = feed;
    for (const BufferedCache& cache : caches_) {
      if (!roomy.contains(cache.past)) continue;
      make_room(tensor(roomy, cache.past),
                cache.is_shared()
                    ? shared_rows(tensor(counts, cache.total), tensor(counts, cache.lengths))
                    : cache.window);
    }
    NamedValues answer = model_.run(roomy);
    for (const BufferedCache& cache : caches_) {
      if (cache.is_shared() || !answer.contains(cache.present)) continue;
      clear_stale_rows(tensor(answer, cache.present), cache.window, tensor(counts, cache.lengths));
    }
    return answer;
  }

  std::string name() const override { return model_.name(); }

 private:
  static Constant& tensor(NamedValues& values, const std::string& name) {
    return values.at(name).tensors.front();
  }

  std::vector<BufferedCache> caches_;
  OnnxRuntimeRunner model_;
  OnnxRuntimeRunner counts_;
};

int64_t attribute_of(const Submodel::Node& node, const std::string& name) {
  const auto found = node.integers.find(name);
  return found != node.integers.end() && !found->second.empty() ? found->second.front() : 0;
}

/// Returns what a node's cache of keys and that of values have in common, if they are such caches.
std::optional<BufferedCache> caches_of(const Submodel::Node& node) {
  if (node.type == "com.microsoft.SparseAttention") {
    return BufferedCache{.lengths = node.inputs.at(8), .total = node.inputs.at(7)};
  }
  if (node.type != "com.microsoft.GroupQueryAttention" ||
      attribute_of(node, "sliding_window_cache") == 0) {
    return std::nullopt;
  }
  return BufferedCache{.lengths = node.inputs.at(5),
                       .total = node.inputs.at(6),
                       .window = attribute_of(node, "local_window_size")};
}

}  // namespace

std::vector<BufferedCache> buffered_caches(const Submodel& model) {
  constexpr size_t past_key = 3;
  std::vector<BufferedCache> caches;
  for (const Submodel::Node& node : model.nodes()) {
    std::optional<BufferedCache> cache = caches_of(node);
    for (size_t output = 1; cache && output < std::min<size_t>(node.outputs.size(), 3); ++output) {
      cache->past = node.inputs.at(past_key + output - 1);
      cache->present = node.outputs[output];
      if (std::ranges::count(model.signature().inputs, cache->past) > 0) caches.push_back(*cache);
    }
  }
  return caches;
}

std::unique_ptr<Runner> onnx_runtime_runner(const Submodel& model) {
  if (buffered_caches(model).empty()) return std::make_unique<OnnxRuntimeRunner>(model);
  return std::make_unique<BufferingRunner>(model);
}

}  // namespace pith::verify
