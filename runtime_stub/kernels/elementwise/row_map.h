// Applies a function of dense rows to whole tensors, which it broadcasts and converts on the way.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime_stub/kernels/kernel.h"
#include "schema/number.h"

namespace pith::runtime {

inline constexpr size_t most_row_operands = 3;

/// The result may be in the place of an operand.
struct Row {
  template <class T>
  const T* operand(size_t index) const {
    return static_cast<const T*>(operands[index]);
  }
  template <class T>
  T* results() const {
    return static_cast<T*>(result);
  }

  int64_t count = 0;
  void* result = nullptr;
  std::array<const void*, most_row_operands> operands = {};
  /// 1 for a row, or 0 for one element that is repeated.
  std::array<int64_t, most_row_operands> steps = {1, 1, 1};
};

/// Operands that a function does not take have no type.
struct RowTypes {
  bool operator==(const RowTypes&) const = default;

  ElementType result = ElementType::none;
  std::array<ElementType, most_row_operands> operands = {};
};

struct RowMap {
  /// Applies it to one row whose elements are stored as other types, and whose steps may be 0.
  void apply(const RowTypes& stored, const Row& row) const;
  void apply(KernelContext& context, std::span<const Tensor* const> operands,
             const Tensor& result) const;
  Status apply(const KernelCall& call) const;

  FunctionRef<void(const Row&)> function;
  /// What the function reads and writes.
  RowTypes types;
  /// Whether the function heeds `steps`. Otherwise repeated elements are written out for it.
  bool takes_steps = false;
  Overflow overflow = Overflow::saturate;
};

}  // namespace pith::runtime
