// The GPU delegate's second step: each parser's `Parse` in model_builder.cc, the transformations of
// its own graph, and the choice of kernels in operation_selector.cc.
//
// That graph has only tensors of four axes: batch, height, width and channels. A vector is a batch,
// a matrix has batch and channels, and a tensor of three axes lacks the height. So the last axes of
// two ranks do not line up as they do in a broadcast.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "converter/litert/delegates/gpu.h"
#include "converter/litert/model/grid.h"

namespace pith::litert {
namespace {

using enum ElementType;
using enum Builtin;

enum Axis : uint8_t { batch, height, width, channels };
using Bhwc = std::array<int32_t, 4>;

/// Returns the axis of the delegate's that one of a computed tensor's becomes.
Axis place(size_t axis, size_t rank) { return axis == 0 ? batch : Axis(axis + 4 - rank); }

Bhwc bhwc(std::span<const int32_t> shape) {
  Bhwc sizes = {1, 1, 1, 1};
  for (size_t axis = 0; axis < shape.size(); ++axis) sizes[place(axis, shape.size())] = shape[axis];
  return sizes;
}

/// Returns the sizes of a constant operand, whose axes the delegate lines up from the last.
Bhwc from_the_back(std::span<const int32_t> shape) {
  Bhwc sizes = {1, 1, 1, 1};
  std::ranges::copy(shape, sizes.end() - shape.size());
  return sizes;
}

/// Returns the sizes that an operand must have to be broadcast rightly to a result of this rank.
Bhwc aligned(std::vector<int32_t> shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return bhwc(shape);
}

Verdict fails(std::string reason) { return {Verdict::Outcome::fails, std::move(reason)}; }
Verdict misread(std::string reason) { return {Verdict::Outcome::is_misread, std::move(reason)}; }

class Parser {
 public:
  Parser(const Operator& op, const Dataflow& flow) : op_(op), flow_(flow), graph_(flow.graph()) {}

  Verdict parse() const {
    for (const std::vector<TensorId>* ids : {&op_.inputs, &op_.outputs}) {
      for (const TensorId id : *ids) {
        if (Verdict verdict = tensor(id); !verdict.runs()) return verdict;
      }
    }
    if (repeats_an_operand()) return fails("it reads one tensor twice");
    if (is_among(op_.builtin, {floor, floor_mod})) return fails("it has no kernel for OpenCL");
    if (is_binary_on_gpu(op_.builtin)) return binary();
    if (op_.builtin == concatenation) return concatenate();
    if (op_.builtin == dequantize && is_constant(0)) {
      return rank(0) == 4 ? Verdict() : fails("its constant has under four axes");
    }
    if (is_constant(op_.builtin == transpose_conv ? 2 : 0)) {
      return fails("its first operand is a constant");
    }
    switch (op_.builtin) {
      case batch_matmul: return multiply_matrices();
      case fully_connected:
      case conv_2d:
      case depthwise_conv_2d:
      case transpose_conv: return apply_weights();
      case select_v2: return select();
      case prelu: return rectify();
      case leaky_relu:
        return op_.options.real("alpha") <= 1 ? Verdict() : misread("it limits the slope to 1");
      case pad:
      case padv2:
      case mirror_pad: return add_border();
      case strided_slice: return cut_with_steps();
      case mean: return average();
      case cumsum: return accumulate();
      case softmax: return rank(0) > 1 ? Verdict() : misread("it takes a vector for a batch");
      case transpose: return rank(0) > 1 ? Verdict() : fails("it has one axis");
      case gather: return pick();
      default: return {};
    }
  }

 private:
  const Tensor& in(size_t index) const { return graph_.input(op_, index); }
  const Tensor& result() const { return flow_[op_.outputs.at(0)]; }
  size_t rank(size_t index) const { return in(index).shape.size(); }
  bool is_constant(size_t index) const { return is_constant_on_gpu(op_.inputs.at(index), flow_); }
  size_t axis(int64_t number) const { return number < 0 ? number + rank(0) : number; }

  /// The delegate drops each reshape that changes nothing in its own four axes.
  TensorId origin(TensorId id) const {
    const Operator* view = flow_.producer(id, reshape);
    if (view == nullptr) return id;
    const std::vector<int32_t>& given = flow_[view->inputs.at(0)].shape;
    const bool is_dropped =
        given.size() <= 4 && bhwc(given) == bhwc(flow_[id].shape) && !flow_.is_output(id);
    return is_dropped ? view->inputs.at(0) : id;
  }

  /// No node of its graph may read one tensor twice. Some parsers see to that for equal operands.
  bool repeats_an_operand() const {
    const bool may_be_equal = is_among(op_.builtin, {add, mul, concatenation});
    std::map<TensorId, TensorId> seen;
    return std::ranges::any_of(op_.inputs, [&](TensorId id) {
      if (is_constant_on_gpu(id, flow_)) return false;
      const auto [first, is_new] = seen.emplace(origin(id), id);
      return !is_new && !(may_be_equal && first->second == id);
    });
  }

  Verdict tensor(TensorId id) const {
    const Tensor& tensor = flow_[id];
    if (is_byte(tensor.element) && !tensor.scales) return fails("its bytes have no scale");
    if (is_constant_on_gpu(id, flow_)) {
      return info(tensor.element).bits < 8 ? fails("its weights have under 8 bits") : Verdict();
    }
    if (tensor.shape.empty()) return fails("it works on a scalar");
    if (count_of(tensor) == 0) return fails("a tensor has no elements");
    return tensor.element == f16 ? fails("it works on f16") : Verdict();
  }

  Verdict binary() const {
    if (is_constant(0) && is_constant(1)) return fails("its operands are all constants");
    for (const size_t side : {0, 1}) {
      const std::vector<int32_t>& shape = in(side).shape;
      const Bhwc read = is_constant(side) ? from_the_back(shape) : bhwc(shape);
      if (is_constant(side) && read[batch] != 1) return fails("its constant has a batch");
      if (read != aligned(shape, result().shape.size())) {
        return misread("it lines up the axes of its operands otherwise");
      }
    }
    return op_.builtin != add || adds_to_a_whole_operand()
               ? Verdict()
               : misread("it broadcasts only the second operand of a sum");
  }

  bool adds_to_a_whole_operand() const {
    const Bhwc a = bhwc(in(0).shape);
    const Bhwc b = bhwc(in(1).shape);
    const bool is_smaller =
        a[height] <= b[height] && a[width] <= b[width] && a[channels] == b[channels];
    const Bhwc& first = is_constant(0) || (!is_constant(1) && is_smaller) ? b : a;
    const Bhwc whole = bhwc(result().shape);
    return std::equal(first.begin() + height, first.end(), whole.begin() + height);
  }

  Verdict concatenate() const {
    const auto is_computed = [&](TensorId id) { return !is_constant_on_gpu(id, flow_); };
    return result().shape.size() == 4 || std::ranges::all_of(op_.inputs, is_computed)
               ? Verdict()
               : fails("its constant has under four axes");
  }

  Verdict multiply_matrices() const {
    if (is_constant(1) && rank(1) != 2) return fails("its constant is no matrix");
    if (op_.options.flag("transpose_a") || op_.options.flag("transpose_b")) {
      return misread("it does not transpose its operands");
    }
    if (is_constant(1)) return {};
    if (rank(0) == 2 || rank(1) == 2) return misread("it takes the rows of a matrix for a batch");
    const Bhwc a = bhwc(in(0).shape);
    const Bhwc b = bhwc(in(1).shape);
    const bool is_aligned = a == aligned(in(0).shape, result().shape.size()) &&
                            b == aligned(in(1).shape, result().shape.size());
    return is_aligned && a[batch] == b[batch] && a[height] == b[height]
               ? Verdict()
               : misread("it does not broadcast a batch");
  }

  Verdict apply_weights() const {
    const size_t bias = op_.builtin == transpose_conv ? 3 : 2;
    if (bias < op_.inputs.size() && !is_constant(bias)) return fails("its bias is computed");
    const int32_t depth = bhwc(graph_.data(op_).shape)[channels];
    const bool is_grouped = depth != in(1).shape.at(rank(1) - 1);
    if (op_.builtin == fully_connected && is_grouped) return fails("it takes a vector for a batch");
    if (op_.builtin == transpose_conv || !is_grouped) return {};
    if (!is_constant(1)) return fails("it has groups, and computed weights");
    return op_.builtin == depthwise_conv_2d && depth > 1
               ? misread("it applies a multiplier only to one channel")
               : Verdict();
  }

  Verdict select() const {
    for (const size_t branch : {1, 2}) {
      if (!is_constant(branch) || count_of(in(branch)) == 1 || rank(branch) == 4) continue;
      if (branch == 1 || rank(branch) < 3) return fails("its constant has under four axes");
      if (in(branch).shape[0] != 1)
        return misread("it lines up the axes of its operands otherwise");
    }
    if (count_of(in(0)) == 1) return {};
    const Bhwc condition = bhwc(in(0).shape);
    if (condition != aligned(in(0).shape, result().shape.size())) {
      return misread("it lines up the axes of its operands otherwise");
    }
    // Channels go in fours, and it tells a broadcast by the number of those.
    const int32_t depth = bhwc(result().shape)[channels];
    return condition[channels] == depth || depth > 4
               ? Verdict()
               : misread("it does not broadcast a condition to under five channels");
  }

  Verdict rectify() const {
    if (!is_constant(1)) return fails("its slope is computed");
    const Bhwc slope = from_the_back(in(1).shape);
    const Bhwc x = bhwc(in(0).shape);
    const bool is_by_channel = rank(1) > 0 && slope == Bhwc{1, 1, 1, x[channels]};
    const bool is_whole = rank(1) > 2 && slope == Bhwc{1, x[height], x[width], x[channels]};
    return is_by_channel || is_whole ? Verdict() : fails("its slope is not one for each channel");
  }

  Verdict add_border() const {
    if (rank(0) == 3 && result().shape.at(0) != 1) return misread("it shifts a batch of matrices");
    if (op_.builtin == mirror_pad) return {};
    const std::vector<int64_t> amounts = integers_of(in(1));
    const int64_t before = amounts.at(amounts.size() - 2);
    const int64_t after = amounts.back();
    if (before % 4 == 0 && after > 0 && in(0).shape.back() % 4 != 0) {
      return misread("it pads channels with what follows the last");
    }
    const double filler = op_.builtin == padv2 && in(2).data ? in(2).data->real(0) : 0;
    const bool is_spatial = before == 0 && after == 0 && in(0).shape[0] == result().shape.at(0);
    const std::span readers = flow_.readers(op_.outputs.at(0));
    if (is_spatial && readers.size() == 1 && merges_border(*readers[0])) {
      return is_neutral(filler, readers[0]->builtin)
                 ? Verdict()
                 : misread("it merges the border into the window that follows");
    }
    if (op_.builtin == padv2 && in(2).element != f32) return misread("it reads its filler as f32");
    return std::isfinite(filler) ? Verdict() : fails("its filler is not finite");
  }

  bool merges_border(const Operator& reader) const {
    return is_among(reader.builtin, {max_pool_2d, average_pool_2d, conv_2d, depthwise_conv_2d}) &&
           reader.inputs[0] == op_.outputs[0];
  }

  /// Whether a border changes nothing if it is taken for the window's own. A convolution's own is
  /// of zeros, and a pool's does not count.
  bool is_neutral(double filler, Builtin window) const {
    if (window == average_pool_2d) return false;
    if (window != max_pool_2d) return op_.builtin == pad;
    if (in(0).scales) {
      const double least = in(0).element == i8 ? -128 : 0;
      return op_.builtin == pad ? tensor_grid(in(0)).zero_point == -128 : filler == least;
    }
    return filler == -INFINITY || (filler <= 0 && is_rectified(op_.inputs[0]));
  }

  bool is_rectified(TensorId id) const {
    const Operator* source = flow_.producer(id);
    if (source == nullptr) return false;
    if (source->builtin == dequantize) {
      return tensor_grid(graph_.input(*source, 0)).zero_point == -128;
    }
    const auto fused = source->options.choice<FusedActivation>("activation");
    return is_among(source->builtin, {relu, relu6}) || fused == FusedActivation::relu ||
           fused == FusedActivation::relu6;
  }

  /// The parser clamps no bound, and of three axes takes the first for the height.
  Verdict cut_with_steps() const {
    const std::vector<int64_t> starts = integers_of(in(1));
    const std::vector<int64_t> ends = integers_of(in(2));
    const std::vector<int64_t> steps = integers_of(in(3));
    if (steps.size() != rank(0) || starts.size() != rank(0) || ends.size() != rank(0)) {
      return fails("its bounds are computed");
    }
    const Bhwc given = bhwc(in(0).shape);
    Bhwc cut = given;
    for (size_t index = 0; index < rank(0); ++index) {
      if (steps[index] <= 0) return fails("it goes backwards");
      const size_t own = index + 4 - rank(0);
      const auto bound = [&](std::string_view mask, int64_t open, int64_t number) {
        if ((op_.options.integer(mask) >> index & 1) != 0) return open;
        return number < 0 ? number + given[own] : number;
      };
      const int64_t length =
          bound("end_mask", given[own], ends[index]) - bound("begin_mask", 0, starts[index]);
      cut[own] = static_cast<int32_t>((length + steps[index] - 1) / steps[index]);
    }
    return cut == bhwc(result().shape) ? Verdict() : fails("it works out another size");
  }

  Verdict pick() const {
    const bool is_by_channel = place(axis(op_.options.integer("axis")), rank(0)) == channels;
    return is_by_channel && count_of(in(1)) % 4 != 0 ? fails("it reads indices in fours")
                                                     : Verdict();
  }

  Verdict average() const {
    std::vector<int32_t> kept = in(0).shape;
    for (const int64_t number : integers_of(in(1))) kept.at(axis(number)) = 1;
    return bhwc(kept) == bhwc(result().shape) ? Verdict() : misread("it keeps the averaged axes");
  }

  Verdict accumulate() const {
    if (op_.options.flag("exclusive") || op_.options.flag("reverse")) {
      return misread("it is never exclusive or reversed");
    }
    const int64_t number = integers_of(in(1)).at(0);
    return number > 0 || (number == 0 && rank(0) == 4) ? Verdict()
                                                       : misread("it sums along another axis");
  }

  const Operator& op_;
  const Dataflow& flow_;
  const Subgraph& graph_;
};

}  // namespace

Verdict verdict_on_gpu(const Operator& op, const Dataflow& flow) {
  if (op.builtin == dequantize && is_read_as_halves(op.outputs.at(0), flow)) {
    return {Verdict::Outcome::is_left, "its readers take the halves as they are"};
  }
  std::string reason = why_gpu_leaves(op, flow);
  if (!reason.empty()) return {Verdict::Outcome::is_left, std::move(reason)};
  return Parser(op, flow).parse();
}

}  // namespace pith::litert
