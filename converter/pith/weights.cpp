#include "converter/pith/weights.h"

#include <algorithm>
#include <array>

#include "schema/encoding.h"
#include "schema/file_layout.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pith {
namespace {

using Sink = FunctionRef<void(std::span<const std::byte>)>;

/// How many floats are packed at a time.
constexpr int64_t piece_floats = int64_t{1} << 17;

/// A hash of the type, the shape and the first few elements.
uint64_t hash_of_start(const Constant& constant) {
  std::array<uint64_t, 32> start = {};
  const int64_t count = std::min<int64_t>(constant.count(), start.size());
  if (count > 0) constant.read(0, count, start.data());
  const Shape& shape = constant.shape();
  const uint64_t seed = XXH64(shape.data(), shape.size() * sizeof(int64_t),
                              static_cast<uint64_t>(constant.element()));
  return XXH64(start.data(), sizeof start, seed);
}

bool wants_panels(const Node& node, size_t operand) {
  const Constant& constant = *node.input(operand).constant();
  return info(node.op()).packed_operands.contains(operand) &&
         constant.element() == ElementType::f32 && constant.shape().size() >= 2 &&
         constant.count() > 0;
}

bool accepts_panels(const Node& node, size_t operand) {
  return node.op() == Op::gather && operand == 0 && node.attributes().integer("axis") == 0 &&
         node.input(0).constant()->shape().size() == 2;
}

uint64_t stored_bytes(const WeightTable::Entry& entry) {
  if (!entry.packed) return entry.constant.bytes();
  const int64_t rows = entry.constant.shape()[0];
  return panel_count(rows) * Encoding().panel_bytes(entry.constant.count() / rows);
}

/// A piece is several whole panels, or where one is too long, some of its columns.
void stream_panels(const Constant& matrix, Sink sink) {
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.count() / rows;
  const int64_t piece_columns = std::min(columns, piece_floats / panel_rows);
  const int64_t piece_rows =
      std::min(panel_count(rows), piece_floats / panel_rows / piece_columns) * panel_rows;
  std::vector<float> plain(piece_rows * piece_columns);
  std::vector<float> panels(plain.size());

  for (int64_t top = 0; top < rows; top += piece_rows) {
    const int64_t height = std::min(piece_rows, rows - top);
    for (int64_t left = 0; left < columns; left += piece_columns) {
      const int64_t width = std::min(piece_columns, columns - left);
      const int64_t rows_per_read = width == columns ? height : 1;
      for (int64_t row = 0; row < height; row += rows_per_read) {
        matrix.read((top + row) * columns + left, rows_per_read * width, &plain[row * width]);
      }
      for (int64_t row = 0; row < height; row += panel_rows) {
        pack_panel(&plain[row * width], std::min(panel_rows, height - row), width,
                   &panels[row * width]);
      }
      sink(std::as_bytes(std::span(panels).first(panel_count(height) * panel_rows * width)));
    }
  }
}

}  // namespace

WeightTable::WeightTable(const Module& module) {
  walk(module.body(), [&](const Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      const Value* value = node.optional_input(operand);
      if (value != nullptr && value->constant() != nullptr && wants_panels(node, operand)) {
        distinct(*value->constant()).wanted_in_panels = true;
      }
    }
  });
}

uint32_t WeightTable::index_of(const Node& node, size_t operand) {
  Distinct& found = distinct(*node.input(operand).constant());
  return entry(found, wants_panels(node, operand) ||
                          (found.wanted_in_panels && accepts_panels(node, operand)));
}

uint32_t WeightTable::index_of_plain(const Constant& constant) {
  return entry(distinct(constant), false);
}

WeightTable::Distinct& WeightTable::distinct(const Constant& constant) {
  const auto [known, is_new] = by_address_.try_emplace(&constant);
  if (is_new) known->second = find_or_add(constant);
  return distinct_[known->second];
}

size_t WeightTable::find_or_add(const Constant& constant) {
  const size_t next = distinct_.size();
  const size_t first = first_by_start_.try_emplace(hash_of_start(constant), next).first->second;
  if (first != next) {
    if (distinct_[first].constant == constant) return first;
    const uint64_t hash = constant.hash();
    for (auto [match, end] = by_hash_.equal_range(hash); match != end; ++match) {
      if (distinct_[match->second].constant == constant) return match->second;
    }
    by_hash_.emplace(hash, next);
  }
  distinct_.push_back({constant});
  return next;
}

uint32_t WeightTable::entry(Distinct& distinct, bool packed) {
  std::optional<uint32_t>& index = packed ? distinct.packed_entry : distinct.plain_entry;
  if (!index) {
    index = entries_.size();
    entries_.push_back({distinct.constant, packed, bytes_});
    bytes_ += format::aligned(stored_bytes(entries_.back()));
  }
  return *index;
}

void WeightTable::stream(Sink sink) const {
  constexpr std::array<std::byte, format::weight_alignment> zeros = {};
  for (const Entry& entry : entries_) {
    if (entry.packed) {
      stream_panels(entry.constant, sink);
    } else {
      entry.constant.all_pieces([&](std::span<const std::byte> piece) {
        sink(piece);
        return true;
      });
    }
    const uint64_t length = stored_bytes(entry);
    sink(std::span(zeros).first(format::aligned(length) - length));
  }
}

}  // namespace pith
