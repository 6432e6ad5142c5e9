// A union-find forest over the numbers from 0.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace pith {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count = 0) { add(count); }

  /// Adds sets of one number each, and returns those numbers.
  std::vector<size_t> add(size_t count) {
    std::vector<size_t> added(count);
    std::iota(added.begin(), added.end(), parents_.size());
    parents_.insert(parents_.end(), added.begin(), added.end());
    return added;
  }

  /// Returns the least number of the set.
  size_t find(size_t member) const {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void join(size_t a, size_t b) {
    a = find(a);
    b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  mutable std::vector<size_t> parents_;
};

}  // namespace pith
