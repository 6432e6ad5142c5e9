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

/// A constant is cheap to copy: copies share their elements.
class Constant {
 public:
  /// Writes `count` elements, from the one at the row-major index `first`, to aligned memory.
  using Recipe = std::function<void(int64_t first, int64_t count, void* destination)>;
  /// Works out a vector of elements from the operands' elements at the same positions.
  using Map = std::function<Constant(std::span<const Constant> pieces)>;

  /// Views memory at any alignment, which `owner` keeps alive.
  static Constant view(ElementType element, const Shape& shape, const void* data,
                       std::shared_ptr<const void> owner);
  static Constant copy(ElementType element, const Shape& shape, const void* data);
  static Constant derived(ElementType element, const Shape& shape, Recipe recipe, int steps = 1);
  /// There must be at least one operand, and all must have one shape.
  static Constant mapped(ElementType element, std::vector<Constant> operands, Map map);
  /// Returns the float32 values that some integers stand for.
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

  /// Returns how many recipes a read applies.
  int steps() const;
  /// Returns null unless it is `dequantized`, perhaps then reshaped, transposed or scaled.
  const Quantization* quantization() const;
  void read(int64_t first, int64_t count, void* destination) const;
  /// Shows the bytes in consecutive pieces of bounded size, until `visit` returns false.
  bool all_pieces(FunctionRef<bool(std::span<const std::byte>)> visit) const;
  void for_each_piece(FunctionRef<void(std::span<const std::byte>)> visit) const;
  double real(int64_t index) const;
  /// The elements must be integers or booleans.
  int64_t integer(int64_t index) const;
  std::vector<double> reals() const;
  std::vector<int64_t> integers() const;
  /// Returns all elements, aligned. It may copy them, and keep the copy as long as the constant.
  const void* data() const;
  /// Returns an equal constant whose `data` copies nothing. Any copy lasts only as long as that.
  Constant materialized() const;
  /// Copies some elements into a vector.
  Constant piece(int64_t first, int64_t count) const;

  // None of these copies anything.
  Constant reshaped(const Shape& shape) const;
  Constant transposed(std::span<const int64_t> permutation) const;
  Constant sliced(size_t axis, int64_t start, int64_t length) const;
  Constant broadcast(const Shape& shape) const;
  /// Rounds the elements to float32.
  Constant as_floats() const;
  /// Returns the same elements, in the order and shape in which they are quickest to read.
  Constant in_any_order() const;
  /// Multiplies each entry of axis 0 by its own factor. The elements must be float32.
  Constant scaled_rows(std::vector<float> factors) const;

  /// Whether there are elements, and all have the same bits.
  bool is_uniform() const;
  /// Hashes the type, the shape and a sample of the elements.
  uint64_t hash() const;
  /// Compares element type, shape and bits.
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
