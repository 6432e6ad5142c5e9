// A file is `magic`, and then each tensor's key, length and bytes. A tensor starts with the length
// of each row's record. A record has the row's ranges, and then the code of each weight, from the
// lowest bit of a byte on: a 1 for each level that it lies off the nearest, a 0, and unless it is
// the nearest, a bit that says whether it lies below. Numbers are little-endian.
#include "converter/weights/roundings.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <fstream>
#include <numeric>
#include <set>
#include <utility>

#include "converter/system/contents.h"
#include "converter/system/output_file.h"
#include "converter/weights/half_floats.h"
#include "optimizer/errors/error.h"
#include "schema/number.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "Pith roundings 1\n";

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(std::span<const std::byte> bytes) {
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
  }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

template <class T>
void put(std::string& bytes, T number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Removes so many bytes from the front, and returns them.
std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) throw Error(ErrorKind::invalid, "the plan's roundings are damaged");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

template <class T>
T take(std::string_view& bytes) {
  T number;
  std::memcpy(&number, take(bytes, sizeof number).data(), sizeof number);
  return number;
}

uint64_t key_of(const Constant& matrix, const Quantizer& quantizer) {
  std::string settings = to_string(quantizer.precision) + (quantizer.symmetric ? "s" : "a");
  for (const int64_t size : matrix.shape()) put(settings, size);
  for (const float scale : quantizer.least_scales) put(settings, scale);
  for (const float entry : quantizer.directions) put(settings, entry);
  Checksum sum;
  sum.add(std::as_bytes(std::span(settings)));
  matrix.for_each_piece([&](std::span<const std::byte> piece) { sum.add(piece); });
  return sum.value();
}

void put_ranges(std::string& record, const Ranges& ranges, int64_t row) {
  if (!ranges.units.empty()) {
    put(record, ranges.units[row]);
    for (int64_t i = 0; i < ranges.blocks; ++i)
      put(record, ranges.byte_scale(row * ranges.blocks + i));
    return;
  }
  for (const auto [scale, offset] : ranges.of_row(row)) {
    for (const float real : {scale, offset}) {
      ranges.levels.half_parameters ? put(record, f16_bits(real)) : put(record, real);
    }
  }
}

void take_ranges(std::string_view& record, Ranges& ranges, int64_t row) {
  const auto real = [&] {
    if (!ranges.levels.half_parameters) return take<float>(record);
    const auto bits = take<uint16_t>(record);
    return static_cast<float>(load_real(ElementType::f16, &bits));
  };
  const bool has_units = !ranges.units.empty();
  if (has_units) ranges.units[row] = real();
  for (int64_t i = 0; i < ranges.blocks; ++i) {
    auto& [scale, offset] = ranges.parameters[row * ranges.blocks + i];
    scale = has_units ? ranges.units[row] * static_cast<float>(take<int8_t>(record)) : real();
    offset = has_units ? 0 : real();
  }
}

class BitWriter {
 public:
  explicit BitWriter(std::string& bytes) : bytes_(bytes) {}

  void put(bool bit) {
    if (count_ % 8 == 0) bytes_.push_back(0);
    bytes_.back() = static_cast<char>(bytes_.back() | (bit ? 1 : 0) << count_++ % 8);
  }

 private:
  std::string& bytes_;
  size_t count_ = 0;
};

/// Moves the nearest integers as their codes say. Bits that are missing count as 0.
void apply_codes(std::string_view codes, const Levels& levels, std::span<float> integers) {
  size_t place = 0;
  const auto next = [&] {
    const size_t bit = place++;
    return bit / 8 < codes.size() && (codes[bit / 8] >> bit % 8 & 1) != 0;
  };
  for (float& integer : integers) {
    int distance = 0;
    while (next()) ++distance;
    if (distance > 0)
      integer = levels.at(levels.index_of(integer) + (next() ? -distance : distance));
  }
}

}  // namespace

void RoundingWriter::add_row(const Ranges& ranges, std::span<const float> weights,
                             std::span<const float> integers) {
  const int64_t row = std::ssize(ends_);
  put_ranges(records_, ranges, row);
  std::vector<float> nearest(weights.size());
  ranges.round(row, weights, nearest);
  BitWriter bits(records_);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (integers[i] == nearest[i]) {
      bits.put(false);
      continue;
    }
    const int move = ranges.levels.index_of(integers[i]) - ranges.levels.index_of(nearest[i]);
    for (int level = 0; level < std::abs(move); ++level) bits.put(true);
    bits.put(false);
    bits.put(move < 0);
  }
  ends_.push_back(records_.size());
}

std::string RoundingWriter::finish() && {
  std::string bytes;
  bytes.reserve(ends_.size() * sizeof(uint32_t) + records_.size());
  uint64_t start = 0;
  for (const uint64_t end : ends_)
    put(bytes, static_cast<uint32_t>(end - std::exchange(start, end)));
  return bytes += records_;
}

Roundings Roundings::read(const fs::path& path, uint64_t checksum) {
  constexpr std::string_view remedy =
      "Keep it with the plan, as --save-plan wrote both. Without its `roundings` line, the plan "
      "rounds less truly";
  if (std::error_code error; !fs::is_regular_file(path, error)) {
    throw Error(ErrorKind::invalid, "the file '{}' is missing. {}", path.string(), remedy);
  }
  if (checksum_of({&path, 1}) != checksum) {
    throw Error(ErrorKind::invalid, "the file '{}' is damaged, or belongs to another plan. {}",
                path.string(), remedy);
  }
  const std::shared_ptr<const MappedFile> file = map_file(path);
  std::string_view bytes(reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size());
  if (!bytes.starts_with(magic)) {
    throw Error(ErrorKind::unsupported, "the file '{}' is from a later version of Pith",
                path.string());
  }
  Roundings roundings;
  for (bytes.remove_prefix(magic.size()); !bytes.empty();) {
    const auto key = take<uint64_t>(bytes);
    const auto length = take<uint64_t>(bytes);
    roundings.tensors_[key] = std::make_shared<const std::string>(take(bytes, length));
  }
  return roundings;
}

uint64_t Roundings::write(const fs::path& path) const {
  OutputFile file(path);
  Checksum sum;
  const auto append = [&](std::string_view bytes) {
    file.write(bytes);
    sum.add(std::as_bytes(std::span(bytes)));
  };
  append(magic);
  for (const auto& [key, encoded] : tensors_) {
    std::string header;
    put(header, key);
    put<uint64_t>(header, encoded->size());
    append(header);
    append(*encoded);
  }
  file.commit();
  return sum.value();
}

void Roundings::add(const Constant& matrix, const Quantizer& quantizer, std::string encoded) {
  tensors_[key_of(matrix, quantizer)] = std::make_shared<const std::string>(std::move(encoded));
}

std::optional<Constant> Roundings::find(const Constant& matrix, const Quantizer& quantizer) const {
  std::optional<Ranges> ranges = quantizer.ranges_for(matrix);
  const auto found = ranges ? tensors_.find(key_of(matrix, quantizer)) : tensors_.end();
  if (!ranges || found == tensors_.end()) return std::nullopt;

  std::string_view records = *found->second;
  std::string_view lengths = take(records, ranges->rows * sizeof(uint32_t));
  std::vector<std::string_view> codes;
  for (int64_t row = 0; row < ranges->rows; ++row) {
    take_ranges(codes.emplace_back(take(records, take<uint32_t>(lengths))), *ranges, row);
  }
  const auto move = [owner = found->second, codes = std::move(codes)](
                        const Ranges& all, int64_t row, std::span<const float>,
                        std::span<float> integers) {
    apply_codes(codes[row], all.levels, integers);
  };
  return quantized(matrix, *std::move(ranges), move);
}

uint64_t checksum_of(std::span<const fs::path> files) {
  std::set<uint64_t> sums;
  std::vector<char> piece(1 << 18);
  for (const fs::path& path : files) {
    std::ifstream file(path, std::ios::binary);
    Checksum sum;
    while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
      sum.add(std::as_bytes(std::span(piece).first(file.gcount())));
    }
    if (!file.eof()) throw Error(ErrorKind::system, "cannot read '{}'", path.string());
    sums.insert(sum.value());
  }
  return std::accumulate(sums.begin(), sums.end(), uint64_t{0});
}

}  // namespace pith
