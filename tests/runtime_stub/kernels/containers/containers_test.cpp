#include <gmock/gmock.h>

#include "tests/runtime_stub/kernels/positions.h"

namespace pith::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Made : OwnedTensor {
  std::string error;
};

Made make(Container container, Op op, const std::vector<OwnedTensor>& operands,
          const Attributes& attributes = {}) {
  std::vector<const Tensor*> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), [](const Tensor& operand) { return &operand; });
  Made made;
  made.element = op == Op::optional_has ? ElementType::boolean : ElementType::i64;
  made.container = container;
  made.error = evaluate(op, attributes, inputs, {static_cast<OwnedTensor*>(&made), 1}).message();
  return made;
}

Made sequence(Op op, const std::vector<OwnedTensor>& operands, const Attributes& attributes = {}) {
  return make(Container::sequence, op, operands, attributes);
}

Made bare(Op op, const std::vector<OwnedTensor>& operands, const Attributes& attributes = {}) {
  return make(Container::tensor, op, operands, attributes);
}

std::vector<double> joined(const OwnedTensor& items) {
  return numbers(bare(Op::sequence_concat, {items}));
}

TEST(Sequences, InsertEraseAndRead) {
  const Made two = sequence(Op::sequence, {integers({1}), integers({2, 3})});
  EXPECT_THAT(numbers(bare(Op::sequence_length, {two})), ElementsAre(2));
  EXPECT_THAT(numbers(bare(Op::sequence_at, {two, integers({-1})})), ElementsAre(2, 3));
  EXPECT_THAT(joined(run(Op::identity, {two})), ElementsAre(1, 2, 3));
  EXPECT_THAT(joined(sequence(Op::sequence_insert, {two, integers({9})})), ElementsAre(1, 2, 3, 9));
  EXPECT_THAT(joined(sequence(Op::sequence_insert, {two, integers({9}), integers({-1})})),
              ElementsAre(1, 9, 2, 3));
  EXPECT_THAT(joined(sequence(Op::sequence_erase, {two})), ElementsAre(1));
  EXPECT_THAT(joined(sequence(Op::sequence_erase, {two, integers({0})})), ElementsAre(2, 3));
}

TEST(Sequences, SplitAndJoin) {
  const OwnedTensor x = tensor<int64_t>({2, 3}, {1, 2, 3, 4, 5, 6});
  const Attributes last = {{"axis", -1}};
  const Made columns = sequence(Op::sequence_split, {x}, last);
  EXPECT_THAT(joined(columns), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_EQ(numbers(bare(Op::sequence_concat, {columns}, last.with({{"new_axis", true}}))),
            numbers(x));
  for (const OwnedTensor& lengths : {tensor<int64_t>({}, {2}), integers({2, 0, 1})}) {
    const Made parts = sequence(Op::sequence_split, {x, lengths}, last);
    EXPECT_THAT(numbers(bare(Op::sequence_at, {parts, integers({-1})})), ElementsAre(3, 6));
    EXPECT_EQ(numbers(bare(Op::sequence_concat, {parts}, last)), numbers(x));
  }
}

TEST(Sequences, RefuseBadOperands) {
  const OwnedTensor x = integers({1, 2});
  const Made one = sequence(Op::sequence, {x});
  Made cut = one;
  cut.shape[0] -= 8;
  const Made mixed = sequence(Op::sequence, {x, tensor<int64_t>({}, {1})});
  EXPECT_THAT(bare(Op::sequence_at, {one, integers({1})}).error, HasSubstr("range [-1, 0]"));
  EXPECT_THAT(bare(Op::sequence_length, {x}).error, HasSubstr("not a tensor"));
  EXPECT_THAT(bare(Op::sequence_length, {cut}).error, HasSubstr("damaged"));
  EXPECT_THAT(bare(Op::sequence_concat, {mixed}).error, HasSubstr("no axis"));
  EXPECT_THAT(sequence(Op::sequence_insert, {one, tensor<float>({}, {1})}).error, HasSubstr("f32"));
  EXPECT_THAT(sequence(Op::sequence_erase, {sequence(Op::sequence, {})}).error, HasSubstr("range"));
  EXPECT_THAT(sequence(Op::sequence_split, {x, integers({3, -1})}).error,
              HasSubstr("adds up to 2"));
}

TEST(Optionals, HoldATensorASequenceOrNothing) {
  const Made empty = make(Container::optional, Op::optional, {});
  const Made full = make(Container::optional, Op::optional, {integers({4})});
  const Made nested =
      make(Container::optional_sequence, Op::optional, {sequence(Op::sequence, {})});
  EXPECT_THAT(numbers(bare(Op::optional_has, {empty})), ElementsAre(0));
  EXPECT_THAT(numbers(bare(Op::optional_has, {nested})), ElementsAre(1));
  EXPECT_THAT(numbers(bare(Op::optional_get, {full})), ElementsAre(4));
  EXPECT_THAT(numbers(bare(Op::sequence_length, {sequence(Op::optional_get, {nested})})),
              ElementsAre(0));
  EXPECT_THAT(bare(Op::optional_get, {empty}).error, HasSubstr("empty"));
}

}  // namespace
}  // namespace pith::runtime
