// The operators of ai.graphcore that have a plain meaning outside Graphcore's hardware.
#include <algorithm>

#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/operands.h"
#include "converter/onnx/importers/window.h"

namespace pith {
namespace {

constexpr std::string_view graphcore = "ai.graphcore";

/// An attribute that holds the lists of all members end to end, or nothing.
class JoinedLists {
 public:
  JoinedLists(NodeImport& node, std::string_view name, size_t length, int64_t least)
      : entries_(window_list(node, name, length, least)) {}

  std::vector<int64_t> next(size_t length) {
    if (entries_.empty()) return {};
    taken_ += length;
    return {entries_.data() + taken_ - length, entries_.data() + taken_};
  }

 private:
  std::vector<int64_t> entries_;
  size_t taken_ = 0;
};

void expect_only(NodeImport& node, std::string_view name, int64_t neutral) {
  const std::vector<int64_t> list = node.integers(name, {});
  if (std::ranges::count(list, neutral) == std::ssize(list)) return;
  node.unsupported("`{}` of MultiConv must be all {}. Export separate Conv nodes", name, neutral);
}

int64_t count_groups(NodeImport& node, const Formula& x, const Formula& weights) {
  const std::optional<int64_t> channels = x.type().size(1).constant();
  const std::optional<int64_t> in_group =
      weights.type().ranked() ? weights.type().size(1).constant() : std::nullopt;
  if (!channels || !in_group) {
    node.unsupported("the channels of MultiConv must be known at conversion time. Use --shape");
  }
  return *channels / std::max<int64_t>(*in_group, 1);
}

/// MultiConv holds independent convolutions, each with the operands X, W and B.
void import_multi_conv(NodeImport& node) {
  for (const std::string_view tuning :
       {"availableMemoryProportions", "cycleBackOff", "enableConvDithering", "partialsTypes",
        "perConvReservedTiles", "planType"}) {
    node.ignore(tuning);
  }
  expect_only(node, "inDilations", 1);
  expect_only(node, "outPads", 0);
  const size_t members = node.output_count();
  if (node.integer("numConvs", members) != static_cast<int64_t>(members)) {
    node.invalid("`numConvs` is not the number of results, {}", members);
  }

  size_t all_axes = 0;
  for (size_t member = 0; member < members; ++member) {
    expect_axis(node.input(3 * member), 2);
    all_axes += node.rank_of(node.input(3 * member)) - 2;
  }
  JoinedLists strides(node, "strides", all_axes, 1);
  JoinedLists dilations(node, "dilations", all_axes, 1);
  JoinedLists pads(node, "pads", 2 * all_axes, 0);

  for (size_t member = 0; member < members; ++member) {
    const Formula x = input_term(node, 3 * member);
    const Formula weights = input_term(node, 3 * member + 1);
    const size_t axes = x.type().rank() - 2;
    expect_rank(weights, axes + 2, "the weight tensor");
    Formula::List operands = {to_channels_last(widened(weights), axes)};
    if (const auto bias = optional_term(node, 3 * member + 2)) operands.push_back(widened(*bias));
    const Attributes attributes = {{"strides", strides.next(axes)},
                                   {"dilations", dilations.next(axes)},
                                   {"pads", pads.next(2 * axes)},
                                   {"groups", count_groups(node, x, weights)}};
    const Formula y = to_channels_last(widened(x), axes).apply(Op::conv, operands, attributes);
    node.set_output(member, to_channels_first(y, axes).cast(x.element()));
  }
}

}  // namespace

std::vector<Importer> vendor_importers() {
  return {
      {graphcore, "Fmod", 1, import_as<Op::rem>},
      {graphcore, "MultiConv", 1, import_multi_conv},
      {graphcore, "Remainder", 1, import_as<Op::mod>},
  };
}

}  // namespace pith
