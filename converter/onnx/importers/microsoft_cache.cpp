#include "converter/onnx/importers/microsoft_cache.h"

#include <utility>

#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/packed_weights.h"

namespace pith {
namespace {

using enum ElementType;

/// What is added to a 4-bit integer to store it.
constexpr double nibble_offset = 8;

/// `counts` as they are, but the run fails if one is beyond `rows`.
Formula at_most(const Formula& counts, const Formula& rows) {
  return (rows + 1).iota().gather(counts);
}

}  // namespace

CacheLayout::CacheLayout(Update update, Span attended, Span present)
    : update_(std::move(update)), attended_(std::move(attended)), present_(std::move(present)) {
  const Formula& first = attended_.first_position;
  update_.held = first + at_most(update_.held - first, update_.past_rows);
  update_.added =
      at_most(update_.held + update_.added - first, attended_.count) + first - update_.held;
}

CacheLayout CacheLayout::whole(const Update& update, const Formula& total) {
  const Span all = {total.scalar(0).expand({1, 1}), maximum(total, update.past_rows)};
  return {update, all, all};
}

// A full cache drops at once all the rows that the next token's window does not reach. So where it
// starts follows from the number of tokens alone, however they were cut into runs.
CacheLayout CacheLayout::sliding(const Update& update, int64_t window) {
  const Formula least = update.held.integers({window});
  const Formula capacity = maximum(update.past_rows, least);
  const Formula stride = capacity - least + 1;
  const auto dropped = [&](const Formula& tokens) {
    return (maximum(tokens - capacity, 0) + stride - 1) / stride * stride;
  };
  return {update,
          {dropped(update.held), update.past_rows + update.new_rows},
          {dropped(update.held + update.added), capacity}};
}

Formula CacheLayout::rows(const Span& span, const Formula& past, const Formula& added) const {
  const Formula position = span.first_position + span.count.iota();
  const Formula beyond_past = position - update_.held;
  const Formula source =
      where(beyond_past < 0, position - attended_.first_position,
            update_.past_rows + where(beyond_past < update_.added, beyond_past, update_.new_rows));
  const Formula indices = source.unsqueeze({1, 3}).expand({added.shape(0, 2), span.count, 1});
  return concat({past, added.pad(2, 0, 1)}, 2).apply(Op::gather_nd, {indices}, {{"batch_axes", 2}});
}

CacheCoding::CacheCoding(NodeImport& node, ElementType stored, std::string_view kind,
                         size_t scale_operand)
    : stored_(stored) {
  const int64_t bits = node.integer("kv_cache_bit_width", 0);
  const int64_t heads = read_count(node, "kv_num_heads");
  const auto scaled_heads =
      node.choice<int64_t>(kind, {{"NONE", 0}, {"PER_TENSOR", 1}, {"PER_CHANNEL", heads}});
  node.ignore_input(scale_operand);
  if (scaled_heads == 0) {
    if (!is_real(stored)) node.invalid("a cache of {} needs a {}", name_of(stored), kind);
    return;
  }
  packs_pairs_ = bits == 4;
  const bool is_byte = stored == i8 || (is_real(stored) && info(stored).bits == 8);
  if (packs_pairs_ ? stored != u8 : bits != 8 || !is_byte) {
    node.invalid("a cache of {} cannot have a kv_cache_bit_width of {}", name_of(stored), bits);
  }
  const Formula scale = input_term(node, scale_operand).cast(f32).flattened();
  scale_ = scale.split_axis(0, scale.integers({scaled_heads})).unsqueeze({1});
}

Formula CacheCoding::encode(const Formula& rows) const {
  if (!scale_) return rows.cast(stored_);
  if (is_real(stored_)) return (rows / *scale_).cast(stored_);
  const Formula steps = (rows / *scale_).apply(Op::round);
  if (!packs_pairs_) return steps.cast(stored_);
  const Formula nibbles = (steps + nibble_offset).activate(Activation::clamp, 0, 15);
  const Formula pairs = nibbles.split_axis(3, rows.size(3) / 2);
  return (pairs.at(4, 0) + pairs.at(4, 1) * 16).cast(stored_);
}

Formula CacheCoding::decode(const Formula& rows) const {
  const Formula steps = packs_pairs_ ? unpacked_floats(rows, 4) - nibble_offset : rows.cast(f32);
  return scale_ ? steps * *scale_ : steps;
}

}  // namespace pith
