#include "optimizer/ir/constant.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include "optimizer/ir/quantization.h"
#include "schema/number.h"

namespace pith {

struct Constant::Storage {
  /// Either the elements, at any alignment, or a recipe for them.
  const std::byte* elements = nullptr;
  std::shared_ptr<const void> owner;
  Recipe recipe;

  /// Of a transposition, so that another one can start from the original.
  struct Transposed {
    Constant original;
    Shape permutation;
    Shape shape;
  };
  std::unique_ptr<const Transposed> transposed;
  std::optional<Quantization> quantization;

  std::once_flag copied;
  std::unique_ptr<std::byte[]> aligned_copy;
};

namespace {

constexpr int64_t piece_bytes = 1 << 18;

/// Reads a tensor in row-major order through the given strides, in elements of `Word`.
template <class Word>
void read_strided(const std::byte* source, const Shape& shape, const Shape& strides, int64_t first,
                  int64_t count, void* destination) {
  const int64_t width = shape.back();
  const auto row_start = [&](int64_t row) {
    int64_t offset = 0;
    for (size_t axis = shape.size() - 1; axis-- > 0; row /= shape[axis]) {
      offset += row % shape[axis] * strides[axis];
    }
    return source + offset * sizeof(Word);
  };
  // Whole rows go 16 at a time: in a transposed matrix they share their cache lines.
  std::array<const std::byte*, 16> rows{};
  const int64_t step = strides.back() * static_cast<int64_t>(sizeof(Word));
  for (auto* out = static_cast<Word*>(destination); count > 0;) {
    const int64_t column = first % width;
    const int64_t length = std::min(width - column, count);
    const int64_t row_count = length < width ? 1 : std::min(count / width, std::ssize(rows));
    for (int64_t row = 0; row < row_count; ++row) rows[row] = row_start(first / width + row);
    for (int64_t i = 0; i < length; ++i) {
      for (int64_t row = 0; row < row_count; ++row) {
        std::memcpy(out + row * width + i, rows[row] + (column + i) * step, sizeof(Word));
      }
    }
    out += row_count * length;
    first += row_count * length;
    count -= row_count * length;
  }
}

auto strided_reader(size_t element_size) {
  switch (element_size) {
    case 1: return read_strided<uint8_t>;
    case 2: return read_strided<uint16_t>;
    case 4: return read_strided<uint32_t>;
    default: return read_strided<uint64_t>;
  }
}

Shape permuted(const Shape& entries, std::span<const int64_t> permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push_back(entries[axis]);
  return result;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// Whether the axes that are longer than 1 stay in their order.
bool keeps_order(const Shape& shape, std::span<const int64_t> permutation) {
  Shape moved;
  for (const int64_t axis : permutation) {
    if (shape[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved);
}

}  // namespace

Constant::Constant(ElementType element, const Shape& shape, std::shared_ptr<Storage> storage)
    : element_(element), shape_(shape), storage_(std::move(storage)) {}

Constant Constant::view(ElementType element, const Shape& shape, const void* data,
                        std::shared_ptr<const void> owner) {
  auto storage = std::make_shared<Storage>();
  storage->elements = static_cast<const std::byte*>(data);
  storage->owner = std::move(owner);
  return {element, shape, std::move(storage)};
}

Constant Constant::copy(ElementType element, const Shape& shape, const void* data) {
  const auto* first = static_cast<const std::byte*>(data);
  const auto bytes = std::make_shared<std::vector<std::byte>>(
      first, first + static_cast<size_t>(element_count(shape)) * size_of(element));
  return view(element, shape, bytes->data(), bytes);
}

Constant Constant::derived(ElementType element, const Shape& shape, Recipe recipe) {
  auto storage = std::make_shared<Storage>();
  storage->recipe = std::move(recipe);
  return {element, shape, std::move(storage)};
}

Constant Constant::dequantized(Quantization quantization) {
  auto storage = std::make_shared<Storage>();
  const Quantization& kept = storage->quantization.emplace(std::move(quantization));
  storage->recipe = [&kept](int64_t first, int64_t count, void* destination) {
    kept.read(first, count, static_cast<float*>(destination));
  };
  return {ElementType::f32, kept.integers.shape(), std::move(storage)};
}

Constant Constant::of_integers(ElementType element, const Shape& shape,
                               std::span<const int64_t> values) {
  if (is_real(element))
    return of_reals(element, shape, std::vector<double>(values.begin(), values.end()));
  std::vector<std::byte> bytes(values.size() * size_of(element));
  for (size_t i = 0; i < values.size(); ++i) {
    store_integer(element, values[i], &bytes[i * size_of(element)]);
  }
  return copy(element, shape, bytes.data());
}

Constant Constant::of_reals(ElementType element, const Shape& shape,
                            std::span<const double> values) {
  std::vector<std::byte> bytes(values.size() * size_of(element));
  for (size_t i = 0; i < values.size(); ++i) {
    std::byte* place = &bytes[i * size_of(element)];
    if (is_real(element)) {
      store_real(element, values[i], place, Overflow::infinity_or_nan);
    } else {
      const double within = std::max(-0x1p63, values[i]);
      store_integer(element, within < 0x1p63 ? static_cast<int64_t>(within) : INT64_MAX, place);
    }
  }
  return copy(element, shape, bytes.data());
}

bool Constant::is_derived() const { return static_cast<bool>(storage_->recipe); }

const Quantization* Constant::quantization() const {
  const std::optional<Quantization>& kept = storage_->quantization;
  return kept && kept->integers.shape() == shape_ ? &*kept : nullptr;
}

void Constant::read(int64_t first, int64_t count, void* destination) const {
  if (count == 0) return;
  if (storage_->recipe) return storage_->recipe(first, count, destination);
  const size_t size = size_of(element_);
  std::memcpy(destination, storage_->elements + first * size, count * size);
}

bool Constant::all_pieces(FunctionRef<bool(std::span<const std::byte>)> visit) const {
  const auto size = static_cast<int64_t>(size_of(element_));
  const int64_t step = std::min(count(), piece_bytes / size);
  std::vector<std::byte> buffer(storage_->recipe ? step * size : 0);
  for (int64_t first = 0; first < count(); first += step) {
    const int64_t length = std::min(step, count() - first);
    if (storage_->recipe) read(first, length, buffer.data());
    const std::byte* piece = storage_->recipe ? buffer.data() : storage_->elements + first * size;
    if (!visit({piece, static_cast<size_t>(length * size)})) return false;
  }
  return true;
}

double Constant::real(int64_t index) const {
  alignas(8) std::array<std::byte, 8> element{};
  read(index, 1, element.data());
  return load_real(element_, element.data());
}

int64_t Constant::integer(int64_t index) const {
  alignas(8) std::array<std::byte, 8> element{};
  read(index, 1, element.data());
  return load_integer(element_, element.data());
}

std::vector<double> Constant::reals() const {
  std::vector<double> values(count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = real(i);
  return values;
}

std::vector<int64_t> Constant::integers() const {
  std::vector<int64_t> values(count());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = integer(i);
  return values;
}

const void* Constant::data() const {
  const bool aligned = reinterpret_cast<uintptr_t>(storage_->elements) % size_of(element_) == 0;
  if (!storage_->recipe && aligned) return storage_->elements;
  std::call_once(storage_->copied, [&] {
    storage_->aligned_copy = std::make_unique_for_overwrite<std::byte[]>(bytes());
    read(0, count(), storage_->aligned_copy.get());
  });
  return storage_->aligned_copy.get();
}

Constant Constant::reshaped(const Shape& shape) const {
  if (const auto& kept = storage_->quantization; kept && kept->integers.shape() != shape) {
    if (auto moved = kept->reshaped(shape)) return dequantized(*std::move(moved));
  }
  return {element_, shape, storage_};
}

Constant Constant::transposed(std::span<const int64_t> permutation) const {
  if (const Quantization* kept = quantization()) return dequantized(kept->transposed(permutation));
  const Shape shape = permuted(shape_, permutation);
  if (count() == 0 || keeps_order(shape_, permutation)) return reshaped(shape);
  if (const auto& earlier = storage_->transposed; earlier && earlier->shape == shape_) {
    return earlier->original.transposed(permuted(earlier->permutation, permutation));
  }
  const Shape strides = permuted(row_major_strides(shape_), permutation);
  const auto recipe = [original = *this, shape, strides](int64_t first, int64_t count, void* out) {
    const Storage& stored = *original.storage_;
    const void* source = stored.recipe ? original.data() : stored.elements;
    strided_reader(size_of(original.element_))(static_cast<const std::byte*>(source), shape,
                                               strides, first, count, out);
  };
  Constant result = derived(element_, shape, recipe);
  result.storage_->transposed =
      std::make_unique<Storage::Transposed>(Storage::Transposed{*this, Shape(permutation), shape});
  return result;
}

Constant Constant::scaled_rows(std::vector<float> factors) const {
  if (const Quantization* kept = quantization()) return dequantized(kept->scaled_rows(factors));
  const int64_t width = element_count(shape_.range(1, shape_.size()));
  return derived(element_, shape_,
                 [original = *this, factors = std::move(factors), width](
                     int64_t first, int64_t count, void* destination) {
                   original.read(first, count, destination);
                   auto* values = static_cast<float*>(destination);
                   for (int64_t done = 0; done < count;) {
                     const int64_t row = (first + done) / width;
                     const int64_t end = std::min(count, (row + 1) * width - first);
                     for (const float factor = factors[row]; done < end; ++done) {
                       values[done] *= factor;
                     }
                   }
                 });
}

bool Constant::is_uniform() const {
  if (count() == 0) return false;
  const size_t size = size_of(element_);
  // Most weights differ within their first and last elements, and need no piece to be worked out.
  std::array<uint64_t, 2> ends{};
  read(0, 1, ends.data());
  read(count() - 1, 1, &ends[1]);
  return ends[0] == ends[1] && all_pieces([&](std::span<const std::byte> piece) {
           return std::memcmp(piece.data(), ends.data(), size) == 0 &&
                  std::memcmp(piece.data(), piece.data() + size, piece.size() - size) == 0;
         });
}

uint64_t Constant::hash() const {
  // A sample tells weights apart as well as all their bytes would, and touches few pages.
  constexpr int64_t samples = 16;
  constexpr int64_t sample_length = 16;
  uint64_t hash = XXH64(shape_.data(), shape_.size() * sizeof(int64_t), static_cast<int>(element_));
  std::array<uint64_t, sample_length> sample{};
  const int64_t step = std::max(sample_length, count() / samples);
  for (int64_t first = 0; first < count(); first += step) {
    const int64_t length = std::min(sample_length, count() - first);
    read(first, length, sample.data());
    hash = XXH64(sample.data(), length * size_of(element_), hash);
  }
  return hash;
}

bool Constant::operator==(const Constant& other) const {
  if (element_ != other.element_ || shape_ != other.shape_) return false;
  if (storage_ == other.storage_) return true;
  std::vector<std::byte> theirs;
  int64_t first = 0;
  return all_pieces([&](std::span<const std::byte> ours) {
    const auto length = static_cast<int64_t>(ours.size() / size_of(element_));
    theirs.resize(ours.size());
    other.read(std::exchange(first, first + length), length, theirs.data());
    return std::memcmp(ours.data(), theirs.data(), ours.size()) == 0;
  });
}

}  // namespace pith
