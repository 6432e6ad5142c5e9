#include "converter/pith/weights.h"

#include <algorithm>
#include <array>

#include "converter/weights/uses.h"
#include "optimizer/ir/quantization.h"
#include "schema/file_layout.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pith {
namespace {

/// Hashes the type, the shape and the first few elements.
uint64_t hash_of_start(const Constant& constant) {
  std::array<uint64_t, 32> start = {};
  const int64_t count = std::min<int64_t>(constant.count(), start.size());
  if (count > 0) constant.read(0, count, start.data());
  const Shape& shape = constant.shape();
  const uint64_t seed = XXH64(shape.data(), shape.size() * sizeof(int64_t),
                              static_cast<uint64_t>(constant.element()));
  return XXH64(start.data(), sizeof start, seed);
}

/// Integer kernels read the bytes behind the values, and may have been given their sums.
bool are_stored_alike(const Constant& a, const Constant& b) {
  const Quantization* first = a.quantization();
  const Quantization* second = b.quantization();
  if (first == nullptr || second == nullptr) return first == second && a == b;
  return first->integers == second->integers && first->block == second->block &&
         first->scales == second->scales && first->zero_points == second->zero_points &&
         first->minimums == second->minimums && first->bits == second->bits &&
         first->levels == second->levels;
}

uint64_t stored_bytes(const WeightTable::Entry& entry) {
  return entry.panels ? entry.panels->bytes() : entry.constant.bytes();
}

}  // namespace

WeightTable::WeightTable(const Module& module) : by_value_id_(module.value_count()) {
  const size_t constants = module.constants().size();
  first_by_start_.reserve(constants);
  entries_.reserve(constants);
  walk(module.body(), [&](const Node& node) {
    for (size_t operand = 0; operand < node.inputs().size(); ++operand) {
      if (!wants_panels(node, operand)) continue;
      Distinct& weights = distinct(node.input(operand));
      weights.wanted_in_panels = true;
      weights.wanted_in_halves |= node.has(trait::half_product);
    }
  });
}

uint32_t WeightTable::index_of(const Node& node, size_t operand) {
  Distinct& found = distinct(node.input(operand));
  if (!accepts_panels(node, operand)) return entry(found, false);
  if (!found.panels) found.panels.emplace(found.constant, found.wanted_in_halves);
  return entry(found,
               found.wanted_in_panels || found.panels->encoding().storage != ElementType::f32);
}

uint32_t WeightTable::index_of_plain(const Constant& constant) {
  return entry(distinct_[find_or_add(constant)], false);
}

WeightTable::Distinct& WeightTable::distinct(const Value& value) {
  std::optional<size_t>& index = by_value_id_[value.id()];
  if (!index) index = find_or_add(*value.constant());
  return distinct_[*index];
}

size_t WeightTable::find_or_add(const Constant& constant) {
  const size_t next = distinct_.size();
  const size_t first = first_by_start_.try_emplace(hash_of_start(constant), next).first->second;
  if (first != next) {
    if (are_stored_alike(distinct_[first].constant, constant)) return first;
    const uint64_t hash = constant.hash();
    for (auto [match, end] = by_hash_.equal_range(hash); match != end; ++match) {
      if (are_stored_alike(distinct_[match->second].constant, constant)) return match->second;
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
    entries_.push_back({distinct.constant, packed ? distinct.panels : std::nullopt, bytes_});
    bytes_ += format::aligned(stored_bytes(entries_.back()));
  }
  return *index;
}

void WeightTable::stream(ByteSink sink) const {
  constexpr std::array<std::byte, format::weight_alignment> zeros = {};
  for (const Entry& entry : entries_) {
    if (entry.panels) {
      entry.panels->stream(sink);
    } else {
      entry.constant.for_each_piece(sink);
    }
    const uint64_t length = stored_bytes(entry);
    sink(std::span(zeros).first(format::aligned(length) - length));
  }
}

}  // namespace pith
