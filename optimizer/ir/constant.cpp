#include "optimizer/ir/constant.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <utility>

#include "optimizer/ir/quantization.h"
#include "optimizer/ir/strided.h"
#include "schema/number.h"

namespace pith {

struct Constant::Storage {
  /// Either the elements, at any alignment, or a recipe for them.
  const std::byte* elements = nullptr;
  std::shared_ptr<const void> owner;
  Recipe recipe;
  int steps = 0;

  // What some recipes consist of, so that a further change can start from their operands.
  struct Mapped {
    std::vector<Constant> operands;
    Map map;
  };
  std::unique_ptr<const Mapped> mapped;
  std::unique_ptr<const Strided> strided;
  std::unique_ptr<const Quantization> quantization;

  std::once_flag copied;
  std::unique_ptr<std::byte[]> aligned_copy;
};

namespace {

constexpr int64_t piece_bytes = 1 << 18;

Shape permuted(const Shape& entries, std::span<const int64_t> permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push_back(entries[axis]);
  return result;
}

template <class Number>
std::vector<Number> load_all(const Constant& constant, Number (*load)(ElementType, const void*)) {
  const Constant dense = constant.materialized();
  const auto* elements = static_cast<const std::byte*>(dense.data());
  std::vector<Number> values(constant.count());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = load(constant.element(), elements + i * size_of(constant.element()));
  }
  return values;
}

bool is_aligned(const void* address, ElementType element) {
  return reinterpret_cast<uintptr_t>(address) % size_of(element) == 0;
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

Constant Constant::derived(ElementType element, const Shape& shape, Recipe recipe, int steps) {
  auto storage = std::make_shared<Storage>();
  storage->recipe = std::move(recipe);
  storage->steps = steps;
  return {element, shape, std::move(storage)};
}

Constant Constant::mapped(ElementType element, std::vector<Constant> operands, Map map) {
  int steps = 1;
  for (const Constant& operand : operands) steps += operand.steps();
  auto kept =
      std::make_unique<Storage::Mapped>(Storage::Mapped{std::move(operands), std::move(map)});
  const auto recipe = [&parts = *kept](int64_t first, int64_t count, void* destination) {
    std::vector<Constant> pieces;
    pieces.reserve(parts.operands.size());
    for (const Constant& operand : parts.operands) pieces.push_back(operand.piece(first, count));
    parts.map(pieces).read(0, count, destination);
  };
  Constant result = derived(element, kept->operands[0].shape(), recipe, steps);
  result.storage_->mapped = std::move(kept);
  return result;
}

Constant Constant::dequantized(Quantization quantization) {
  auto storage = std::make_shared<Storage>();
  storage->quantization = std::make_unique<Quantization>(std::move(quantization));
  const Quantization& kept = *storage->quantization;
  storage->steps = 1 + kept.integers.steps();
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

int Constant::steps() const { return storage_->steps; }

const Quantization* Constant::quantization() const {
  const auto& kept = storage_->quantization;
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

void Constant::for_each_piece(FunctionRef<void(std::span<const std::byte>)> visit) const {
  all_pieces([&](std::span<const std::byte> piece) {
    visit(piece);
    return true;
  });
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

std::vector<double> Constant::reals() const { return load_all(*this, load_real); }

std::vector<int64_t> Constant::integers() const { return load_all(*this, load_integer); }

const void* Constant::data() const {
  if (!storage_->recipe && is_aligned(storage_->elements, element_)) return storage_->elements;
  std::call_once(storage_->copied, [&] {
    storage_->aligned_copy = std::make_unique_for_overwrite<std::byte[]>(bytes());
    read(0, count(), storage_->aligned_copy.get());
  });
  return storage_->aligned_copy.get();
}

Constant Constant::materialized() const {
  if (!storage_->recipe && is_aligned(storage_->elements, element_)) return *this;
  return piece(0, count()).reshaped(shape_);
}

Constant Constant::piece(int64_t first, int64_t count) const {
  const std::shared_ptr<std::byte[]> copy =
      std::make_unique_for_overwrite<std::byte[]>(count * size_of(element_));
  read(first, count, copy.get());
  return view(element_, {count}, copy.get(), copy);
}

Constant Constant::reshaped(const Shape& shape) const {
  if (const auto& kept = storage_->quantization; kept && kept->integers.shape() != shape) {
    if (auto moved = kept->reshaped(shape)) return dequantized(*std::move(moved));
  }
  return {element_, shape, storage_};
}

Constant Constant::transposed(std::span<const int64_t> permutation) const {
  if (const Quantization* kept = quantization()) return dequantized(kept->transposed(permutation));
  return restrided([&](Strided& layout) {
    layout.shape = permuted(layout.shape, permutation);
    layout.strides = permuted(layout.strides, permutation);
  });
}

Constant Constant::sliced(size_t axis, int64_t start, int64_t length) const {
  return restrided([&](Strided& layout) {
    layout.offset += start * layout.strides[axis];
    layout.shape[axis] = length;
  });
}

Constant Constant::broadcast(const Shape& shape) const {
  return restrided([&](Strided& layout) {
    Shape strides(shape.size() - shape_.size(), 0);
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      strides.push_back(shape_[axis] == 1 ? 0 : layout.strides[axis]);
    }
    layout.shape = shape;
    layout.strides = strides;
  });
}

Constant Constant::restrided(FunctionRef<void(Strided&)> change) const {
  const auto& earlier = storage_->strided;
  Strided layout = earlier && earlier->shape == shape_ ? *earlier : Strided::whole(*this);
  change(layout);
  if (layout.is_whole() || count() == 0) return layout.original.reshaped(layout.shape);
  if (const auto& parts = storage_->mapped) {
    // The map is then given long pieces, where the strides would cut it short ones.
    std::vector<Constant> operands = parts->operands;
    for (Constant& operand : operands) operand = operand.reshaped(shape_).restrided(change);
    return mapped(element_, std::move(operands), parts->map);
  }
  auto kept = std::make_unique<const Strided>(std::move(layout));
  Constant result = derived(element_, kept->shape, std::bind_front(&Strided::read, kept.get()),
                            1 + kept->original.steps());
  result.storage_->strided = std::move(kept);
  return result;
}

Constant Constant::as_floats() const {
  if (element_ == ElementType::f32) return *this;
  return mapped(ElementType::f32, {*this}, [](std::span<const Constant> pieces) {
    const std::vector<double> values = pieces[0].reals();
    return of(pieces[0].shape(), std::vector<float>(values.begin(), values.end()));
  });
}

Constant Constant::in_any_order() const {
  if (const auto& parts = storage_->mapped; parts && parts->operands.size() == 1) {
    return mapped(element_, {parts->operands[0].in_any_order()}, parts->map);
  }
  const auto& layout = storage_->strided;
  if (!layout) return *this;
  const bool repeats = std::ranges::count(layout->strides, 0) > 0;
  return !repeats && count() == layout->original.count() ? layout->original.in_any_order() : *this;
}

Constant Constant::scaled_rows(std::vector<float> factors) const {
  if (const Quantization* kept = quantization()) return dequantized(kept->scaled_rows(factors));
  const int64_t width = element_count(shape_.range(1, shape_.size()));
  return derived(
      element_, shape_,
      [original = *this, factors = std::move(factors), width](int64_t first, int64_t count,
                                                              void* destination) {
        original.read(first, count, destination);
        auto* values = static_cast<float*>(destination);
        for (int64_t done = 0; done < count;) {
          const int64_t row = (first + done) / width;
          const int64_t end = std::min(count, (row + 1) * width - first);
          for (const float factor = factors[row]; done < end; ++done) {
            values[done] *= factor;
          }
        }
      },
      steps() + 1);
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
