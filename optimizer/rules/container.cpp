// Sequences and optionals that are taken apart where they were put together.
#include <numeric>

#include "optimizer/rewrite/rewriter.h"
#include "optimizer/rules/families.h"

namespace pith {
namespace {

std::optional<int64_t> constant_position(const Value* position) {
  const auto numbers = constant_integers(position);
  return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
}

/// Returns a constant position in a list of `length`, counted from the front, if it is below `end`.
std::optional<int64_t> position_within(const Value* position, int64_t length, int64_t end) {
  std::optional<int64_t> index = constant_position(position);
  if (index && *index < 0) *index += length;
  return index && 0 <= *index && *index < end ? index : std::nullopt;
}

// sequence_at(sequence(a, b), 1) -> b, and likewise with its length and its concatenation
bool read_sequence(Node& reader, Rewriter& rewriter) {
  const Node* sequence = reader.input(0).producer(Op::sequence);
  if (sequence == nullptr) return false;
  Values items = sequence->inputs();
  const int64_t length = std::ssize(items);
  if (reader.op() == Op::sequence_length) {
    rewriter.replace(reader, rewriter.integer(length));
  } else if (reader.op() == Op::sequence_at) {
    const auto index = position_within(&reader.input(1), length, length);
    if (!index) return false;
    rewriter.replace(reader, *items[*index]);
  } else {
    if (items.empty()) return false;
    const int64_t axis = reader.attributes().integer("axis");
    if (reader.attributes().flag("new_axis")) {
      for (Value*& item : items) item = &rewriter.unsqueeze(*item, {axis});
    }
    rewriter.replace(reader, rewriter.emit(Op::concat, items, {{"axis", axis}}));
  }
  return true;
}

// sequence_insert(sequence(a), b) -> sequence(a, b), and likewise with sequence_erase
bool edit_sequence(Node& edit, Rewriter& rewriter) {
  // Each edit copies the list, so a long run of them would take quadratic time.
  constexpr int64_t most_items = 256;
  const Node* sequence = edit.input(0).producer(Op::sequence);
  if (sequence == nullptr || std::ssize(sequence->inputs()) >= most_items) return false;
  Values items = sequence->inputs();
  const bool inserts = edit.op() == Op::sequence_insert;
  const int64_t end = std::ssize(items) + (inserts ? 1 : 0);
  const Value* position = edit.optional_input(inserts ? 2 : 1);
  const auto index = position != nullptr ? position_within(position, std::ssize(items), end)
                                         : std::optional(end - 1);
  if (!index || end == 0) return false;
  if (inserts) {
    items.insert(items.begin() + *index, &edit.input(1));
  } else {
    items.erase(items.begin() + *index);
  }
  rewriter.replace(edit,
                   rewriter.emit(Op::sequence, items, {{"element", edit.output().element()}}));
  return true;
}

/// Returns the lengths of the pieces of a `sequence_split` that is given any, if they are known.
std::optional<std::vector<int64_t>> piece_lengths(const Node& split) {
  constexpr int64_t most_pieces = 4096;
  const Type& whole = split.input(0).type;
  auto lengths = constant_integers(&split.input(1));
  const auto size =
      whole.ranked() ? whole.size(split.attributes().integer("axis")).constant() : std::nullopt;
  if (!lengths || !size) return std::nullopt;
  if (split.input(1).type.has_rank(0)) {
    const int64_t length = lengths->front();
    if (length <= 0 || *size / length > most_pieces) return std::nullopt;
    lengths->assign(*size / length, length);
    if (*size % length != 0) lengths->push_back(*size % length);
  }
  int64_t left = *size;
  for (const int64_t length : *lengths) {
    if (length < 0 || length > left) return std::nullopt;
    left -= length;
  }
  return left == 0 ? lengths : std::nullopt;
}

// sequence_at(sequence_split(x), i) -> gather(x, i), or a slice of x
bool read_split(Node& reader, Rewriter& rewriter) {
  const Node* split = reader.input(0).producer(Op::sequence_split);
  if (split == nullptr) return false;
  Value& x = split->input(0);
  const int64_t axis = split->attributes().integer("axis");
  if (split->optional_input(1) == nullptr) {
    const std::vector<int64_t> shape(split->attributes().flag("keep_axes") ? 1 : 0, 1);
    Value& index = rewriter.reshape(reader.input(1), shape);
    rewriter.replace(reader, rewriter.emit(Op::gather, {x, index}, {{"axis", axis}}));
    return true;
  }
  const auto lengths = piece_lengths(*split);
  if (!lengths) return false;
  const auto index = position_within(&reader.input(1), std::ssize(*lengths), std::ssize(*lengths));
  if (!index) return false;
  const int64_t start = std::reduce(lengths->begin(), lengths->begin() + *index);
  rewriter.replace(reader, rewriter.slice(x, axis, start, start + (*lengths)[*index]));
  return true;
}

// optional_get(optional(x)) -> x, and optional_has(optional(x)) -> true
bool read_optional(Node& reader, Rewriter& rewriter) {
  const Node* optional = reader.input(0).producer(Op::optional);
  if (optional == nullptr) return false;
  Value* item = optional->optional_input(0);
  if (reader.op() == Op::optional_has) {
    item = &rewriter.scalar(ElementType::boolean, item != nullptr ? 1 : 0);
  }
  if (item != nullptr) rewriter.replace(reader, *item);
  return item != nullptr;
}

}  // namespace

std::vector<Rule> container_rules() {
  return {
      rule("read-sequence",
           "sequence_at(sequence(a, b), 1) -> b; also its length and its concatenation",
           {Op::sequence_at, Op::sequence_length, Op::sequence_concat}, read_sequence),
      rule("edit-sequence",
           "sequence_insert(sequence(a), b) -> sequence(a, b); also sequence_erase",
           {Op::sequence_insert, Op::sequence_erase}, edit_sequence),
      rule("read-split", "sequence_at(sequence_split(x), i) -> gather(x, i), or a slice of x",
           {Op::sequence_at}, read_split),
      rule("read-optional", "optional_get(optional(x)) -> x, and optional_has(optional(x)) -> true",
           {Op::optional_has, Op::optional_get}, read_optional),
  };
}

}  // namespace pith
