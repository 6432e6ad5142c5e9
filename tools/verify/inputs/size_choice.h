// Gives a number to each open size of a model's inputs. Sizes of one name get one number.
#pragma once

#include <map>
#include <string>

#include "optimizer/ir/graph.h"
#include "tools/verify/inputs/style.h"

namespace pith::verify {

class SizeChoice {
 public:
  /// `style` must outlive this.
  SizeChoice(const Module& module, const Style& style);

  /// Takes over the sizes of an input that is given.
  void learn(const Type& type, const Shape& shape);
  /// Takes the axis along which a cache grows.
  void learn_cache(Size axis, int64_t length);
  /// Takes the sizes that a cache's first shape settles beyond that axis, such as a head's width.
  void learn_entry(const Type& cache, std::span<const Size> first_shape);
  Shape shape_for(const Type& type);

  /// Returns 1 for a size that does not follow from those which were chosen.
  int64_t value_of(Size size) const;
  /// Returns how many entries the caches hold.
  int64_t past() const { return past_.value_or(0); }

 private:
  int64_t size_for(const Type& type, size_t axis);
  int64_t named(const std::string& name, bool is_batch);
  int64_t sum_for(const std::string& name);
  int64_t new_size(bool is_batch, SizeRange range);

  const Style& style_;
  int64_t extents_ = 0;
  std::optional<int64_t> past_;
  /// The first size that was chosen for no batch.
  std::optional<int64_t> length_;
  std::map<const SizeExpression*, int64_t> symbols_;
  std::map<std::string, int64_t, std::less<>> names_;
  std::map<std::string, SizeRange, std::less<>> ranges_;
  std::map<const SizeExpression*, SizeRange> own_ranges_;
};

}  // namespace pith::verify
