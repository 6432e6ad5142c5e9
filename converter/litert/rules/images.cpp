// Resizing, sampling and the places of maxima, in the pieces that LiteRT has.
#include "converter/litert/rules/families.h"

namespace pith::litert {
namespace {

// resize(x) -> a resize of the middle two of four axes, or blends of gathered entries
Results fit_resize(const Match& match) {
  if (resize_options(match.node)) return {};
  if (resize_options(match.node, 2)) {
    const std::vector<int64_t> order = {0, 2, 3, 1};
    const Formula sizes = match[1].gather(match[1].integers(order));
    return {match.again({match[0].transpose(order), sizes}).transpose({0, 3, 1, 2})};
  }
  return expand_resize(match);
}

}  // namespace

std::vector<Rule> image_rules() {
  return {
      rule("expand-resize", "resize(x) -> a channels-last resize, or blends of gathered entries",
           {Op::resize}, fit_resize),
      rule("expand-grid-sample", "grid_sample(x, grid) -> a blend of gathered pixels",
           {Op::grid_sample}, expand_grid_sample),
      rule("expand-pool-indices", "max_pool_indices(x) -> arg_max of each window's gathered pixels",
           {Op::max_pool_indices}, expand_pool_indices),
  };
}

}  // namespace pith::litert
