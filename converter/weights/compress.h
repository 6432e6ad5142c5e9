// The step that gives an optimized module's weights the precisions that the user asks for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "converter/weights/options.h"
#include "converter/weights/quantizer.h"
#include "optimizer/errors/error.h"

namespace pith {

/// The weights of products, convolutions or recurrent cells, or a table that gather reads. Equal
/// constants are one tensor.
struct WeightTensor {
  /// Returns `wanted`, or a wider precision if the tensor is too small to gain from that.
  Precision suited(Precision wanted) const;
  Quantizer quantizer(Precision precision, bool symmetric = false) const;
  bool is_read_by(std::initializer_list<Op> ops) const;
  /// Whether at that precision a dense layer could multiply it by blocks of 8-bit inputs.
  bool is_blockwise_at(Precision precision) const;
  void replace_with(const Constant& narrowed) const;

  /// It is unique in the module.
  std::string name;
  /// The other names that select it: those of its readers, and of equal constants.
  std::vector<std::string> aliases;
  Constant values;
  std::vector<Use> uses;
};

/// Returns the weight tensors in the order of their first use.
std::vector<WeightTensor> find_weights(const Module& module);

/// Returns the precision that the options give each tensor by name. Throws a usage error if a name
/// fits none.
std::vector<std::optional<Precision>> named_precisions(std::span<const WeightTensor> tensors,
                                                       const WeightOptions& options);

/// A tensor, and how it is to be rounded.
struct WeightTask {
  WeightTensor tensor;
  Quantizer quantizer;
  /// Whether the biases of its products will make up for what its errors add to a mean input.
  bool has_corrected_biases = false;
};

/// Tensors that came quantized keep their integers, and have no task. Those of products in half
/// floats, and tables that only `embeddings` read, are no wider than f16. Those of `integers` are
/// bytes, however small.
std::vector<WeightTask> weight_tasks(const Module& module, const WeightOptions& options,
                                     const Gathers& embeddings = {},
                                     const IntegerProducts& integers = {});

/// Does those tasks, and reports on each.
std::vector<WeightReport> compress_weights(Module& module, const WeightOptions& options,
                                           const Gathers& embeddings = {},
                                           const IntegerProducts& integers = {});

/// Returns the refusal of 8-bit activations for a module in which no product could take them.
Error no_integer_products();

/// Whether it is a dense that `make_dynamic` turns into a blockwise_dense.
bool suits_blockwise_kernels(const Node& node);

/// Replaces a dense or a conv by one that quantizes its input as it runs.
void make_dynamic(Node& product);

}  // namespace pith
