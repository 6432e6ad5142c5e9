// The models in tests/fixtures, and short ways to run them.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <fstream>
#include <iterator>
#include <pith/pith.hpp>
#include <string>
#include <vector>

namespace pith::fixtures {

inline std::string path_of(const std::string& name, const std::string& ending = ".pith") {
  return "fixtures/version1/" + name + ending;
}

inline std::string bytes_of(const std::string& name, const std::string& ending = ".pith") {
  std::ifstream file(path_of(name, ending), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class T>
T value_of(Result<T> result) {
  EXPECT_TRUE(result.ok()) << result.message();
  return *std::move(result);
}

inline Model load(const std::string& name) { return value_of(Model::load(path_of(name).c_str())); }

inline Session start(const Model& model, const pith_session_options& options = {}) {
  return value_of(Session::create(model, options));
}

/// A tensor that owns its shape and elements.
template <class T>
struct Array {
  bool operator==(const Array&) const = default;
  operator TensorView() const { return {shape, values.data()}; }

  friend void PrintTo(const Array& array, std::ostream* stream) {  // NOLINT: GoogleTest's name.
    *stream << testing::PrintToString(array.shape) << testing::PrintToString(array.values);
  }

  std::vector<int64_t> shape;
  std::vector<T> values;
};

using Floats = Array<float>;
using Integers = Array<int64_t>;

template <class T>
Array<T> copy_of(const TensorView& tensor) {
  const std::span<const T> values = tensor.values<T>();
  return {{tensor.sizes().begin(), tensor.sizes().end()}, {values.begin(), values.end()}};
}

MATCHER(succeeds, "") {
  *result_listener << arg.message();
  return arg.ok();
}

MATCHER_P2(fails_with, status, text, "") {
  *result_listener << "status " << arg.status() << ": " << arg.message();
  return arg.status() == status && arg.message().find(text) != std::string::npos;
}

/// Sets the first input, runs, and reads an output.
template <class T>
Array<T> answer(Session& session, const Array<T>& input, size_t output = 0) {
  EXPECT_THAT(session.set_input(0, input), succeeds());
  EXPECT_THAT(session.run(), succeeds());
  return copy_of<T>(value_of(session.get_output(output)));
}

/// An input of the model "image", of any size.
inline Floats picture(int64_t height, int64_t width) {
  Floats pixels = {{1, 1, height, width}};
  for (int64_t i = 0; i < height * width; ++i) pixels.values.push_back(float(i * i % 17) / 16);
  return pixels;
}

}  // namespace pith::fixtures
