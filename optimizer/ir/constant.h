// An immutable tensor that is known at conversion time.
//
// A large one is a view of the mapped source, or a recipe over other constants that is applied
// piece by piece to whatever range is read. So a weight goes from file to file without ever being
// whole in memory, as long as nobody asks for `data`.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime_stub/base/function_ref.h"
#include "runtime_stub/base/tensor.h"

namespace pith {

struct Quantization;
struct Strided;

/// Cheap to copy: copies share their elements.
class Constant {
 public:
  /// Writes `count` elements, from the one at the row-major index `first`, to aligned memory.
  using Recipe = std::function<void(int64_t first, int64_t count, void* destination)>;
  /// Works out a vector of elements from the operands' elements at the same positions.
  using Map = std::function<Constant(std::span<const Constant> pieces)>;

  /// Of memory at any alignment, which `owner` keeps alive.
  static Constant view(ElementType element, const Shape& shape, const void* data,
                       std::shared_ptr<const void> owner);
  static Constant copy(ElementType element, const Shape& shape, const void* data);
  static Constant derived(ElementType element, const Shape& shape, Recipe recipe, int steps = 1);
  /// Of one or more operands that have one shape.
  static Constant mapped(ElementType element, std::vector<Constant> operands, Map map);
  /// Of float32: the values that some integers stand for.
  static Constant dequantized(Quantization quantization);
  template <class T>
  static Constant of(const Shape& shape, const std::vector<T>& values) {
    return copy(element_type_of<T>, shape, values.data());
  }
  /// These two convert the values to any element type.
  static Constant of_integers(ElementType element, const Shape& shape,
                              std::span<const int64_t> values);
  static Constant of_reals(ElementType element, const Shape& shape, std::span<const double> values);

  ElementType element() const { return element_; }
  const Shape& shape() const { return shape_; }
  int64_t count() const { return element_count(shape_); }
  size_t bytes() const { return static_cast<size_t>(count()) * size_of(element_); }

  /// How many recipes a read applies.
  int steps() const;
  /// Null unless it is `dequantized`, or made from such by reshaping, transposing or scaling.
  const Quantization* quantization() const;
  void read(int64_t first, int64_t count, void* destination) const;
  /// Shows the bytes in consecutive pieces of bounded size, until `visit` returns false.
  bool all_pieces(FunctionRef<bool(std::span<const std::byte>)> visit) const;
  double real(int64_t index) const;
  /// Only of integers and booleans.
  int64_t integer(int64_t index) const;
  std::vector<double> reals() const;
  std::vector<int64_t> integers() const;
  /// All elements, aligned. This may copy them, and keep the copy for as long as the constant.
  const void* data() const;
  /// An equal constant whose `data` copies nothing. Any copy lasts only as long as the result.
  Constant materialized() const;
  /// A vector that is a copy of some elements.
  Constant piece(int64_t first, int64_t count) const;

  // None of these copies anything.
  Constant reshaped(const Shape& shape) const;
  Constant transposed(std::span<const int64_t> permutation) const;
  Constant sliced(size_t axis, int64_t start, int64_t length) const;
  Constant broadcast(const Shape& shape) const;
  /// Rounded to float32.
  Constant as_floats() const;
  /// The same elements, in the order and shape in which they are quickest to read.
  Constant in_any_order() const;
  /// Of float32: each entry of axis 0 times its own factor.
  Constant scaled_rows(std::vector<float> factors) const;

  /// Whether there are elements, and all have the same bits.
  bool is_uniform() const;
  /// Of the type, the shape and a sample of the elements.
  uint64_t hash() const;
  /// By element type, shape and bits.
  bool operator==(const Constant& other) const;

 private:
  struct Storage;
  Constant(ElementType element, const Shape& shape, std::shared_ptr<Storage> storage);
  Constant restrided(FunctionRef<void(Strided&)> change) const;

  ElementType element_;
  Shape shape_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace pith
