#include "converter/onnx/image_input.h"

#include <fmt/format.h>

#include <algorithm>

#include "optimizer/rules/axes.h"

namespace pith {
namespace {

/// Where in a pixel each of the model's channels is.
std::vector<int64_t> channel_places(const ImageOptions& image) {
  const std::string usual = image.pixels == "y" ? "y" : "rgb";
  std::vector<int64_t> places;
  for (const char letter : image.channels.empty() ? usual : image.channels) {
    if (std::ranges::count(image.pixels, letter) != 1) {
      throw Error(ErrorKind::usage, "the pixels '{}' need one byte for the channel '{}'",
                  image.pixels, letter);
    }
    places.push_back(static_cast<int64_t>(image.pixels.find(letter)));
  }
  return places;
}

/// From the model's axes to those of the pixels.
Permutation interleaving(const std::string& name, const Type& type, int64_t channels) {
  const bool is_image =
      type.is_tensor() && is_real(type.element) && (type.has_rank(3) || type.has_rank(4));
  if (!is_image || (type.size(-3) != channels && type.size(-1) != channels)) {
    throw Error(ErrorKind::usage,
                "--image needs floats with {} channels, before or after the height and the width, "
                "and {:?} is {}. --shape can pin the channels",
                channels, name, to_string(type));
  }
  Permutation order = identity_permutation(type.rank());
  if (type.size(-3) == channels) std::rotate(order.end() - 3, order.end() - 2, order.end());
  return order;
}

Value& for_each_channel(Builder& builder, Op op, Value& x, const std::vector<float>& numbers) {
  if (numbers.empty()) return x;
  if (numbers.size() != 1 && x.type.size(-1) != std::ssize(numbers)) {
    throw Error(ErrorKind::usage, "--{} gives {} numbers for {} channels",
                op == Op::sub ? "mean" : "scale", numbers.size(), to_string(x.type.size(-1)));
  }
  return builder.emit(op, {x, builder.constant(Constant::of({std::ssize(numbers)}, numbers))});
}

}  // namespace

Value& add_image_input(Module& module, Module::Input input, const Type& wanted,
                       const ImageOptions& image) {
  const std::vector<int64_t> places = channel_places(image);
  const Permutation order = interleaving(input.name, wanted, std::ssize(places));
  Type type = {ElementType::u8, permuted(*wanted.shape, order)};
  type.shape->back() = std::ssize(image.pixels);
  for (const auto& [axis, range] : std::exchange(input.ranges, {})) {
    input.ranges[inverse(order)[axis]] = range;
  }
  input.default_value.reset();

  Builder builder(module.body());
  builder.origins = {module.intern(fmt::format("the pixels of {:?}", input.name))};
  Value* x = &module.add_input(input, type);
  x->name = input.name;
  if (places != identity_permutation(image.pixels.size())) {
    x = &builder.emit(Op::gather, {x, builder.integers(places)}, {{"axis", int64_t{-1}}});
  }
  x = &for_each_channel(builder, Op::sub, builder.cast(*x, ElementType::f32), image.mean);
  x = &for_each_channel(builder, Op::mul, *x, image.scale);
  return builder.transpose(builder.cast(*x, wanted.element), inverse(order));
}

}  // namespace pith
