#include "converter/litert/guards/twins.h"

#include "converter/litert/model/forms.h"
#include "optimizer/decompose/match.h"

namespace pith::litert {

Formula presence_of(const Formula& sizes, int64_t axis) {
  const Formula size = words(sizes).gather(sizes.integers({axis}));
  const Formula zero = word_list(size, {0});
  const Values first_entries = {zero, zero, size, nullptr, word_list(size, {1})};
  return words(size.with(size.builder().emit(Op::slice, first_entries)).shape());
}

Twin Twin::of(const Formula& x, FunctionRef<bool(Size)> needs_entry) {
  Twin twin{&x.value()};
  std::vector<Size> shape = *x.type().shape;
  Formula::List amounts;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Formula after = word_list(x, {0});
    amounts.push_back(after);
    if (needs_entry(shape[axis])) {
      const Formula presence = presence_of(x.shape(), axis);
      twin.presence[axis] = &presence.value();
      after = word_list(x, {1, 0}).gather(presence);
      shape[axis] = max(shape[axis], 1);
    }
    amounts.push_back(after);
  }
  if (twin.presence.empty()) return twin;
  const Formula rows = concat(amounts, 0).reshape({-1, 2});
  twin.tensor = &x.apply(Op::pad, {transposed_matrix(rows).flattened()}).value();
  twin.tensor->type.shape = shape;
  return twin;
}

Value& Twin::cropped(Builder& builder, const Type& type) const {
  if (presence.empty()) return *tensor;
  const Formula x(builder, *tensor);
  Formula::List ends(type.rank(), word_list(x, {far}));
  for (const auto [axis, flag] : presence)
    ends[axis] = word_list(x, {0, far}).gather(x.with(*flag));
  const auto all = [&](int64_t number) { return word_list(x, std::vector(type.rank(), number)); };
  Value& result = builder.emit(Op::slice, {x, all(0), concat(ends, 0), nullptr, all(1)});
  result.type = type;
  return result;
}

}  // namespace pith::litert
