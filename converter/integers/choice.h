// Decides which nodes of a calibrated module work on bytes.
//
// Products do, where their input has a range. Any other node does only on the way from one to the
// next, since elsewhere it would round its result for no gain.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "converter/integers/tensor_names.h"
#include "converter/weights/options.h"

namespace pith {

enum class ByteForm : uint8_t {
  none,
  /// A product in floats, whose weights are rounded and whose bias is corrected as the others' are.
  only_weights,
  /// A product that quantizes its float input as it runs.
  dynamic,
  /// A product of bytes whose epilogue works on floats.
  reads_bytes,
  whole,
};

inline bool reads_floats(ByteForm form) {
  return form == ByteForm::only_weights || form == ByteForm::dynamic;
}

/// What a conversion asks of the choice.
struct IntegerScope {
  /// Whether nothing is to be dynamic, and bytes are to reach from the inputs to the outputs.
  bool is_whole = false;
  /// Whether the ports will be bytes, so that no float node may come first or last.
  bool has_integer_ports = false;
  /// The nodes that flags keep out of 8 bits.
  std::unordered_set<const Node*> kept_out = {};
  /// The products whose weights will not have 8 bits per channel.
  std::unordered_set<const Node*> ineligible = {};
};

/// Returns the products that the options deny weights of 8 bits per channel.
std::unordered_set<const Node*> ineligible_products(const Module& module,
                                                    const WeightOptions& weights, bool is_mixed);

/// Returns each node's form, by its id.
std::vector<ByteForm> choose_byte_forms(const Module& module, const TensorNames& names,
                                        const IntegerOptions& options, const IntegerScope& scope);

/// Whether the value is an addition's, which only a relu or a clamp reads.
bool is_bounded_sum(const Value& value);

}  // namespace pith
