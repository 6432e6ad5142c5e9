// SparseAttention of com.microsoft: GroupQueryAttention, where a block of queries sees only those
// blocks of keys that its head's layout lists.
#include <cmath>

#include "converter/onnx/importers/delegation.h"
#include "converter/onnx/importers/microsoft.h"
#include "converter/onnx/importers/microsoft_attention.h"

namespace pith {
namespace {

using enum ElementType;

namespace operand {
enum : uint8_t {
  query,
  key,
  value,
  past_key,
  past_value,
  block_row_indices,
  block_col_indices,
  total_sequence_length,
  key_total_sequence_lengths,
  cos_cache,
  sin_cache,
};
}  // namespace operand

/// Returns 0 where a query sees a block and else -Inf, as [layouts, batch, queries, blocks].
/// The layouts are compressed sparse rows, and `rows` is each query's block, as [batch, queries].
Formula block_penalties(NodeImport& node, const Formula& rows, const Formula& blocks) {
  expect_rank(node.input(operand::block_row_indices), 2, "block_row_indices");
  expect_rank(node.input(operand::block_col_indices), 2, "block_col_indices");
  const Formula starts = input_term(node, operand::block_row_indices);
  const auto start_of = [&](const Formula& row) {
    return starts.gather(row, 1).cast(i64).unsqueeze({3});
  };
  const Formula entries = start_of(rows) + blocks.iota();
  const Formula is_listed = entries < start_of(rows + 1);
  const Formula columns =
      input_term(node, operand::block_col_indices)
          .apply(Op::gather_elements, {where(is_listed, entries, 0).merge_axes(1)}, {{"axis", 1}})
          .cast(i64)
          .reshape({entries.shape()});
  // One more block takes the entries that mean nothing.
  const Formula places = where(is_listed, minimum(columns, blocks), blocks);
  const Formula zero = rows.scalar(0).cast(f32);
  return zero.scalar(-INFINITY)
      .expand({entries.shape(0, 3), blocks + 1})
      .apply(Op::scatter_elements, {places, zero.expand({entries.shape()})}, {{"axis", 3}});
}

/// Returns what hides keys from the queries at these positions, as [batch, heads, queries, keys].
Formula sparse_bias(NodeImport& node, const Formula& positions, const Formula& keys) {
  const auto block = static_cast<double>(read_count(node, "sparse_block_size"));
  const Formula penalties = block_penalties(node, positions / block, (keys + block - 1) / block);
  const Formula heads = keys.integers({read_count(node, "num_heads")}).iota();
  return penalties.transpose({1, 0, 2, 3})
      .gather(heads.apply(Op::mod, {penalties.size(0)}), 1)
      .gather(keys.iota() / block, 3);
}

/// In ONNX Runtime the present is the past's own buffer, which so keeps its rows from `end` on.
Formula with_spare_rows(const Formula& present, const Formula& past, const Formula& end) {
  const Formula is_written = (present.positions(2) < end).unsqueeze({1, 3});
  return where(is_written, present, past.pad(2, 0, present.size(2) - past.size(2)));
}

}  // namespace

void import_sparse_attention(NodeImport& node) {
  const Formula query = input_term(node, operand::query);
  const Formula total = input_term(node, operand::total_sequence_length);
  const Formula lengths = input_term(node, operand::key_total_sequence_lengths);
  const Formula keys = total.cast(i64).reshape({1});
  const Formula tokens = query.size(1);
  const Formula end = lengths.cast(i64).flattened().unsqueeze({1});
  const Formula start = where(equals(tokens, keys), 0, maximum(end - tokens, 0));
  const Formula bias = sparse_bias(node, start + tokens.iota(), keys);

  Values operands = {query, node.optional_input(operand::key), node.optional_input(operand::value)};
  for (const size_t past : {operand::past_key, operand::past_value}) {
    expect_rank(node.input(past), 4, "the past");
    operands.push_back(&node.input(past));
  }
  operands.insert(operands.end(),
                  {&(lengths - 1).value(), &total.value(), node.optional_input(operand::cos_cache),
                   node.optional_input(operand::sin_cache), nullptr, &bias.value()});
  const Values results =
      import_through(node, import_group_query_attention, operands, {"sparse_block_size"});
  node.set_output(*results[0]);
  for (size_t output = 1; output < results.size(); ++output) {
    if (results[output] == nullptr) continue;
    const Formula past = input_term(node, operand::past_key + output - 1);
    const Formula present = past.with(*results[output]);
    const bool is_full = present.type().ranked() && past.type().ranked() && query.type().ranked() &&
                         present.type().size(2) == past.type().size(2) + query.type().size(1);
    node.set_output(output, is_full ? present : with_spare_rows(present, past, start + tokens));
  }
}

}  // namespace pith
