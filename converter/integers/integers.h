// Calibrated 8-bit activations: the steps that the pipeline takes after the optimizer.
#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "converter/integers/byte_forms.h"
#include "converter/integers/choice.h"

namespace pith {

/// A product that could be in 8 bits, and what became of it.
struct ProductReport {
  std::string name;
  std::string_view operator_name;
  ByteForm form;
  /// The source node that it came from. It may be empty.
  std::string origin;
};

/// Brings a module into the QDQ form. Its steps are taken in the order in which they stand here.
class IntegerLayers {
 public:
  /// Only chooses. `kept_wide` holds names and patterns of further nodes to keep out of 8 bits.
  /// Throws an `Error` if the options do not fit the module.
  IntegerLayers(Module& optimized, const IntegerOptions& options, const WeightOptions& weights,
                const std::set<std::string>& kept_wide, IntegerScope scope);

  std::unordered_set<const Node*> nodes() const;
  std::vector<ProductReport> reports() const;

  /// Evens out channels, and inserts the pairs. Returns what the products' weights must keep to.
  IntegerProducts quantize_activations();
  /// Returns those of the tensors that it has rounded, by name.
  const std::map<std::string, Grid>& parameters() const { return parameters_; }
  /// Corrects the biases once the weights are rounded, and makes the dynamic products.
  void finish_products();

 private:
  struct Product {
    Node* node;
    /// The name of the tensor that it reads.
    std::string input;
    ByteForm form;
    std::optional<Constant> exact_weights = {};
  };

  ByteForm form_of(const Node& node) const;
  const std::vector<float>& scales_of(const std::string& tensor, size_t count) const;
  void equalize_channels();
  void smooth_inputs();
  bool even_out_sums(Node*& product);

  Module& module_;
  const IntegerOptions& options_;
  IntegerScope scope_;
  TensorNames names_;
  std::vector<ByteForm> forms_;
  std::vector<Product> products_;
  std::map<std::string, Grid> parameters_;
};

}  // namespace pith
