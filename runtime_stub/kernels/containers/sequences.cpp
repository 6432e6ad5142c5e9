// The operators on sequences.
#include <algorithm>
#include <cinttypes>
#include <memory>

#include "runtime_stub/kernels/containers/items.h"
#include "runtime_stub/kernels/copy.h"
#include "runtime_stub/kernels/indices.h"

namespace pith::runtime {
namespace {

Status require_sequence(const Tensor& value, ElementType element) {
  return require_type(value, Container::sequence, element);
}

Status count_items(const Tensor& sequence, int64_t& count) {
  PITH_TRY(require_sequence(sequence, sequence.element));
  RecordReader reader(sequence);
  for (count = 0; reader.next();) ++count;
  return reader.at_end() ? Status() : damaged_records();
}

bool holds_integers(const Tensor& value) {
  return value.container == Container::tensor && is_integer(value.element);
}

/// Moves the reader to the item at a position, or without one to the last. With `may_be_end`, the
/// place behind the last item is a position too.
Status seek(RecordReader& reader, const Tensor& sequence, const Tensor* position, bool may_be_end) {
  if (position != nullptr && (!holds_integers(*position) || position->count() != 1)) {
    return Status::error(StatusCode::invalid_input, "a position must be one integer");
  }
  int64_t count = 0;
  PITH_TRY(count_items(sequence, count));
  const int64_t given = position != nullptr ? integer_at(*position, 0) : -1;
  const int64_t last = may_be_end ? count : count - 1;
  if (given < -count || given > last) {
    return Status::error(StatusCode::invalid_input,
                         "the position %" PRId64 " is outside the range [%" PRId64 ", %" PRId64 "]",
                         given, -count, last);
  }
  for (int64_t skipped = given < 0 ? given + count : given; skipped > 0; --skipped) reader.next();
  return {};
}

/// Makes the result the first operand with its bytes from `begin` up to `end` replaced by an item,
/// if there is one.
Status splice(const KernelCall& call, size_t begin, size_t end, const Tensor* item) {
  const Tensor& sequence = call.input(0);
  Tensor& result = call.output();
  PITH_TRY(require_sequence(result, sequence.element));
  const size_t added = item != nullptr ? record_bytes(*item) : 0;
  const Shape shape{static_cast<int64_t>(sequence.bytes() - (end - begin) + added)};
  const auto* from = sequence.as<const std::byte>();
  if (begin == sequence.bytes()) {
    PITH_TRY(call.context.extend(result, shape, sequence));
  } else {
    PITH_TRY(call.context.allocate(result, shape));
    std::copy_n(from, begin, result.as<std::byte>());
    std::copy(from + end, from + sequence.bytes(), result.as<std::byte>() + begin + added);
  }
  if (item != nullptr) write_record(*item, result.as<std::byte>() + begin);
  return {};
}

Status run_sequence(const KernelCall& call) {
  const ElementType element = call.output().element;
  PITH_TRY(require_sequence(call.output(), element));
  for (const Tensor* item : call.inputs) PITH_TRY(require_type(*item, Container::tensor, element));
  return write_items(call, call.inputs);
}

Status run_sequence_length(const KernelCall& call) {
  int64_t count = 0;
  PITH_TRY(count_items(call.input(0), count));
  return write_scalar(call, count);
}

Status run_sequence_at(const KernelCall& call) {
  RecordReader reader(call.input(0));
  PITH_TRY(seek(reader, call.input(0), &call.input(1), false));
  return copy_to_result(call, *reader.next());
}

Status run_sequence_insert(const KernelCall& call) {
  const Tensor& sequence = call.input(0);
  const Tensor& item = call.input(1);
  PITH_TRY(require_sequence(sequence, sequence.element));
  PITH_TRY(require_type(item, Container::tensor, sequence.element));
  // Appending reads no record, so that a loop which builds a sequence takes linear time.
  size_t place = sequence.bytes();
  if (const Tensor* position = call.optional_input(2)) {
    RecordReader reader(sequence);
    PITH_TRY(seek(reader, sequence, position, true));
    place = reader.position();
  }
  return splice(call, place, place, &item);
}

Status run_sequence_erase(const KernelCall& call) {
  RecordReader reader(call.input(0));
  PITH_TRY(seek(reader, call.input(0), call.optional_input(1), false));
  const size_t begin = reader.position();
  reader.next();
  return splice(call, begin, reader.position(), nullptr);
}

Status require_axis(int64_t axis, int64_t rank) {
  if (-rank <= axis && axis < rank && rank <= int64_t{limits::rank}) return {};
  return Status::error(StatusCode::invalid_input, "there is no axis %" PRId64 " among %" PRId64,
                       axis, rank);
}

Status run_sequence_concat(const KernelCall& call) {
  int64_t count = 0;
  PITH_TRY(count_items(call.input(0), count));
  PITH_TRY(require_type(call.output(), Container::tensor, call.input(0).element));
  if (count == 0) return Status::error(StatusCode::invalid_input, "the sequence to join is empty");
  auto* items = call.context.scratch<Tensor>(count);
  auto* parts = call.context.scratch<const Tensor*>(count);
  if (items == nullptr || parts == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) return {};

  const int64_t axis = call.attributes.integer("axis");
  const bool stacks = call.attributes.flag("new_axis");
  RecordReader reader(call.input(0));
  Shape joined;
  for (int64_t i = 0; i < count; ++i) {
    parts[i] = std::construct_at(items + i, *reader.next());
    Shape& shape = items[i].shape;
    const int64_t rank = std::ssize(shape) + (stacks ? 1 : 0);
    PITH_TRY(require_axis(axis, rank));
    const size_t index = axis < 0 ? axis + rank : axis;
    if (stacks) shape.insert(index, 1);
    Shape grown = shape;
    if (i > 0 && shape.size() == joined.size()) grown[index] = joined[index];
    if (i > 0 && grown != joined) {
      return Status::error(StatusCode::invalid_input, "items of the shapes %s and %s do not join",
                           to_string(items[0].shape).c_str(), to_string(shape).c_str());
    }
    if (i > 0) grown[index] += shape[index];
    if (!is_within_limits(items[i].element, grown)) return Status::out_of_memory();
    joined = grown;
  }
  PITH_TRY(call.context.allocate(call.output(), joined));
  if (call.output().count() == 0) return {};
  const std::span<const Tensor* const> inputs(parts, count);
  return kernels::concat.run({call.attributes, inputs, call.outputs, call.context});
}

/// The lengths into which an axis is split.
struct Pieces {
  Status check() const {
    if (lengths == nullptr) return {};
    bool valid = holds_integers(*lengths) && lengths->rank() <= 1;
    if (valid && !listed()) valid = integer_at(*lengths, 0) > 0;
    int64_t left = listed() ? size : 0;
    for (int64_t i = 0; valid && listed() && i < count(); ++i) {
      valid = length(i) >= 0 && length(i) <= left;
      if (valid) left -= length(i);
    }
    if (valid && left == 0) return {};
    return Status::error(
        StatusCode::invalid_input,
        "the lengths must be one positive integer, or a list that adds up to %" PRId64, size);
  }

  bool listed() const { return lengths != nullptr && lengths->rank() == 1; }
  int64_t usual() const { return lengths != nullptr ? integer_at(*lengths, 0) : 1; }
  int64_t count() const {
    return listed() ? lengths->count() : size / usual() + (size % usual() != 0 ? 1 : 0);
  }
  int64_t length(int64_t piece) const {
    return listed() ? integer_at(*lengths, piece) : std::min(usual(), size - piece * usual());
  }

  const Tensor* lengths;
  int64_t size;
};

Status run_sequence_split(const KernelCall& call) {
  const Tensor& x = call.input(0);
  PITH_TRY(require_type(x, Container::tensor, x.element));
  PITH_TRY(require_sequence(call.output(), x.element));
  PITH_TRY(require_axis(call.attributes.integer("axis"), x.rank()));
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  const Pieces pieces{call.optional_input(1), axis.size};
  PITH_TRY(pieces.check());
  auto* gathered = call.context.scratch<std::byte>(x.bytes() + 1);
  if (gathered == nullptr) return Status::out_of_memory();
  if (call.context.only_measures) return {};

  const bool drops_axis = pieces.lengths == nullptr && !call.attributes.flag("keep_axes");
  const auto item = [&](int64_t piece) {
    Tensor part{.element = x.element, .data = gathered, .shape = x.shape};
    part.shape[axis.index] = pieces.length(piece);
    if (drops_axis) part.shape.erase(axis.index);
    return part;
  };
  int64_t total = 0;
  for (int64_t piece = 0; piece < pieces.count(); ++piece) total += record_bytes(item(piece));
  PITH_TRY(call.context.allocate(call.output(), {total}));

  const int64_t entry_bytes = axis.outer > 0 ? axis.inner * x.element_size() : 0;
  const auto* from = x.as<const std::byte>();
  auto* end = call.output().as<std::byte>();
  for (int64_t piece = 0; piece < pieces.count(); ++piece) {
    const int64_t bytes = pieces.length(piece) * entry_bytes;
    if (bytes > 0) {
      copy_plane({}, {axis.outer, {bytes, axis.size * entry_bytes}}, bytes, gathered, from);
    }
    end = write_record(item(piece), end);
    from += bytes;
  }
  return {};
}

}  // namespace

const Kernel kernels::sequence{nullptr, run_sequence};
const Kernel kernels::sequence_length{nullptr, run_sequence_length};
const Kernel kernels::sequence_at{nullptr, run_sequence_at};
const Kernel kernels::sequence_insert{nullptr, run_sequence_insert};
const Kernel kernels::sequence_erase{nullptr, run_sequence_erase};
const Kernel kernels::sequence_concat{nullptr, run_sequence_concat, Kernel::takes_scratch};
const Kernel kernels::sequence_split{nullptr, run_sequence_split, Kernel::takes_scratch};

}  // namespace pith::runtime
