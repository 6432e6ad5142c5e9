#include "tools/verify/inputs/coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/pith/loading.h"
#include "optimizer/ir/builder.h"

namespace pith::verify {
namespace {

constexpr const char* marker_domain = "pith.verify";
constexpr const char* marker_name = "Reached";

/// Returns a region's ONNX attribute, or nothing where an importer made up the control flow.
std::string_view attribute_of(const Node& node, size_t region) {
  if (node.origins.empty()) return "";
  std::string_view label = node.origins.front();
  if (const size_t step = label.rfind(" > "); step != std::string_view::npos) {
    label.remove_prefix(step + 3);
  }
  if (node.op() == Op::if_ && label.starts_with("If ")) {
    return region == 0 ? "then_branch" : "else_branch";
  }
  const bool is_written = label.starts_with("Loop ") || label.starts_with("Scan ");
  return node.op() == Op::loop && is_written ? "body" : "";
}

}  // namespace

Coverage::Coverage(const Module& imported) {
  const std::unique_ptr<Module> marked = imported.clone();
  mark(marked->body(), std::nullopt);
  if (subgraphs_.empty()) return;
  runner_ = unoptimized_runner(*marked);
  runner_->timeout = Runner::timeout_for_guesses;
  const pith_operator note = [](void* self, pith_call* call) {
    Coverage& coverage = *static_cast<Coverage*>(self);
    coverage.entered_.insert(coverage.subgraphs_[call->version].path);
    return PITH_OK;
  };
  require(runner_->session().bind(marker_domain, marker_name, note, this), "cannot trace");
}

void Coverage::mark(const Region& region, std::optional<size_t> outer) {
  for (const Node* node : region.nodes()) {
    for (size_t index = 0; index < node->regions().size(); ++index) {
      const Region& inner = node->region(index);
      const std::string_view attribute = attribute_of(*node, index);
      if (attribute.empty() || inner.fails()) {
        mark(inner, outer);
        continue;
      }
      const Attributes marker = {{"domain", std::string(marker_domain)},
                                 {"name", std::string(marker_name)},
                                 {"version", std::ssize(subgraphs_)}};
      Builder(*inner.first()).emit_custom({}, marker, {});
      subgraphs_.push_back({fmt::format("{} > {}", node->origins.front(), attribute), outer});
      mark(inner, subgraphs_.size() - 1);
    }
  }
}

std::optional<Names> Coverage::entered(const NamedValues& feed) {
  entered_.clear();
  try {
    if (runner_ != nullptr) runner_->run(feed);
  } catch (const RunFailure&) {
    return std::nullopt;
  }
  return entered_;
}

std::vector<std::string> Coverage::unreached(const Names& reached) const {
  std::vector<std::string> paths;
  for (const auto& [path, outer] : subgraphs_) {
    if (!reached.contains(path) && (!outer || reached.contains(subgraphs_[*outer].path)))
      paths.push_back(path);
  }
  return paths;
}

}  // namespace pith::verify
