// Lists of distinct strings that can be merged before they are filled: a union-find.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace pith {

class Vocabularies {
 public:
  using Id = size_t;

  Id add();
  /// Makes the two one list. Both must still be empty.
  void merge(Id first, Id second);
  /// Returns the index of a string, which is appended if it is new.
  int64_t number(Id id, const std::string& text);
  const std::vector<std::string>& texts(Id id) { return lists_[root_of(id)].texts; }

 private:
  struct List {
    Id parent;
    std::vector<std::string> texts;
    std::unordered_map<std::string, int64_t> indices;
  };

  Id root_of(Id id);

  std::vector<List> lists_;
};

}  // namespace pith
