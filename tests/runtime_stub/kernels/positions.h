// Plain index arithmetic and seeded shapes, from which tests build slow but obvious references.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "schema/number.h"
#include "tests/runtime_stub/tensors.h"

namespace pith::runtime {

inline int64_t draw(std::mt19937& random, int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(random() % (highest - lowest + 1));
}

/// Of up to four axes, of which one is sometimes long enough to need several chunks.
inline Shape draw_shape(std::mt19937& random) {
  Shape shape;
  for (int64_t rank = draw(random, 1, 4); rank > 0; --rank) shape.push_back(draw(random, 1, 4));
  shape[random() % shape.size()] = draw(random, 1, random() % 8 == 0 ? 600 : 20);
  return shape;
}

inline Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return position;
}

/// Positions repeat along the axes that are too short or missing.
inline int64_t index_of(const Shape& position, const Shape& shape) {
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    index = index * shape[axis] + position[position.size() - shape.size() + axis] % shape[axis];
  }
  return index;
}

inline OwnedTensor typed(ElementType element, const Shape& shape,
                         const std::vector<double>& values) {
  return run(Op::cast, {tensor(shape, values)}, {{"to", element}});
}

inline std::vector<double> numbers(const Tensor& tensor) {
  std::vector<double> result;
  for (size_t offset = 0; offset < tensor.bytes(); offset += tensor.element_size()) {
    result.push_back(load_real(tensor.element, tensor.as<const std::byte>() + offset));
  }
  return result;
}

inline std::vector<double> tabulate(const Shape& shape, const std::function<double(Shape)>& value) {
  std::vector<double> result(element_count(shape));
  for (size_t i = 0; i < result.size(); ++i) result[i] = value(position_of(i, shape));
  return result;
}

/// Integers of a magnitude up to `most`.
inline OwnedTensor draw_tensor(std::mt19937& random, ElementType element, const Shape& shape,
                               int64_t most = 100) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = draw(random, -most, most);
  return typed(element, shape, values);
}

inline std::vector<int64_t> list(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace pith::runtime
