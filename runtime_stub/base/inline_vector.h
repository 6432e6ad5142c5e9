// A vector of fixed capacity that never allocates, for lists with an entry for each axis.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <type_traits>

namespace pith {

template <class T, size_t capacity>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  InlineVector() {}
  InlineVector(size_t count, T value) { resize(count, value); }
  InlineVector(std::initializer_list<T> values) { append({values.begin(), values.size()}); }
  explicit InlineVector(std::span<const T> values) { append(values); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  /// Returns the entries from `first` up to `last`.
  std::span<const T> range(size_t first, size_t last) const {
    return {items_ + first, last - first};
  }

  void push_back(T value) {
    assert(size_ < capacity);
    items_[size_++] = value;
  }
  void pop_back() { --size_; }
  void append(std::span<const T> values) {
    for (const T& value : values) push_back(value);
  }
  void resize(size_t count, T value = {}) {
    while (size_ < count) push_back(value);
    size_ = count;
  }
  void insert(size_t index, T value) {
    push_back(value);
    for (size_t i = size_ - 1; i > index; --i) items_[i] = items_[i - 1];
    items_[index] = value;
  }
  void erase(size_t index) {
    for (size_t i = index + 1; i < size_; ++i) items_[i - 1] = items_[i];
    pop_back();
  }

  bool operator==(const InlineVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  size_t size_ = 0;
  /// This is a union, so that unused entries are never initialized.
  union {
    T items_[capacity];
  };
};

}  // namespace pith
