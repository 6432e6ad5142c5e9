#include "converter/onnx/vocabularies.h"

namespace pith {

Vocabularies::Id Vocabularies::add() {
  lists_.push_back({.parent = lists_.size()});
  return lists_.back().parent;
}

void Vocabularies::merge(Id first, Id second) {
  const Id root = root_of(first);
  lists_[root_of(second)].parent = root;
}

int64_t Vocabularies::number(Id id, const std::string& text) {
  List& list = lists_[root_of(id)];
  const auto [entry, is_new] = list.indices.try_emplace(text, list.texts.size());
  if (is_new) list.texts.push_back(text);
  return entry->second;
}

Vocabularies::Id Vocabularies::root_of(Id id) {
  while (lists_[id].parent != id) {
    lists_[id].parent = lists_[lists_[id].parent].parent;
    id = lists_[id].parent;
  }
  return id;
}

}  // namespace pith
