// Makes tensors and runs single primitives on them, for the kernels' tests.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "runtime_stub/catalog/evaluate.h"

namespace pith::runtime {

/// Stands for an optional operand that is left out.
inline const OwnedTensor absent;

template <class T>
OwnedTensor tensor(const Shape& shape, const std::vector<T>& values,
                   ElementType element = element_type_of<T>) {
  OwnedTensor result;
  result.element = element;
  EXPECT_TRUE(result.allocate(shape).ok());
  EXPECT_EQ(result.count(), std::ssize(values));
  std::copy_n(values.begin(), std::min<int64_t>(result.count(), std::ssize(values)),
              result.as<T>());
  return result;
}

inline OwnedTensor integers(const std::vector<int64_t>& values) {
  return tensor({std::ssize(values)}, values);
}

template <class T>
std::vector<T> values(const Tensor& tensor) {
  return {tensor.as<T>(), tensor.as<T>() + tensor.count()};
}

struct Outcome {
  std::vector<OwnedTensor> results;
  /// Empty on success.
  std::string error;
};

inline Outcome attempt(Op op, const std::vector<OwnedTensor>& operands, Attributes attributes = {},
                       CpuFeatures cpu = {}) {
  EXPECT_EQ(canonicalize(op, attributes), std::nullopt);
  std::vector<const Tensor*> inputs;
  inputs.reserve(operands.size());
  for (const Tensor& operand : operands) {
    inputs.push_back(operand.element != ElementType::none ? &operand : nullptr);
  }
  Outcome outcome{std::vector<OwnedTensor>(info(op).results)};
  outcome.error = evaluate(op, attributes, inputs, outcome.results, cpu).message();
  return outcome;
}

/// The first result of a primitive that must succeed.
inline OwnedTensor run(Op op, const std::vector<OwnedTensor>& operands,
                       const Attributes& attributes = {}, CpuFeatures cpu = {}) {
  const Outcome outcome = attempt(op, operands, attributes, cpu);
  EXPECT_EQ(outcome.error, "");
  return outcome.error.empty() ? outcome.results[0] : tensor<float>({0}, {});
}

}  // namespace pith::runtime
