#include "tests/runtime_stub/api/fixtures.h"

namespace pith::fixtures {
namespace {

TEST(Labels, TranslateBetweenStringsAndIndices) {
  const Model model = load("labels");
  const LabelsView sizes = model.input_labels(0);
  const Integers given = {{3}, {sizes.find("XL"), sizes.find("X"), sizes.find("S")}};
  EXPECT_THAT(given.values, testing::ElementsAre(1, PITH_UNKNOWN, 0));

  Session session = start(model);
  ASSERT_THAT(session.set_input("size", given), succeeds());
  ASSERT_THAT(session.run(), succeeds());
  std::vector<std::string> animals;
  const TensorView indices = value_of(session.get_output(0));
  for (const int64_t index : indices.values<int64_t>()) {
    animals.emplace_back(model.output_labels(0).text(index));
  }
  EXPECT_THAT(animals, testing::ElementsAre("whale", "cat", "mouse"));
  EXPECT_EQ(copy_of<float>(value_of(session.get_output(1))), (Floats{{3, 2}, {0, 1, 0, 0, 1, 0}}));
}

TEST(Labels, NameTheColumnsOfMaps) {
  const Model model = load("labels");
  const LabelsView keys = model.output_labels(1);
  EXPECT_EQ(model.output_labels(0).kind(), PITH_STRINGS);
  EXPECT_EQ(keys.kind(), PITH_INTEGER_KEYS);
  EXPECT_EQ(keys.count(), 2);
  EXPECT_STREQ(keys.text(0), "-7");
  EXPECT_EQ(keys.integer(1), 9007199254740993);
  EXPECT_EQ(keys.text(2), nullptr);
  EXPECT_EQ(keys.text(-1), nullptr);
}

TEST(Labels, AreAbsentFromOtherPorts) {
  const Model model = load("affine");
  EXPECT_FALSE(model.input_labels(0));
  EXPECT_FALSE(model.output_labels(99));
  EXPECT_EQ(model.input_labels(0).count(), 0);
  EXPECT_EQ(model.input_labels(0).find("a"), PITH_UNKNOWN);
}

TEST(Names, AreNotCutAtAZeroNorShownWithControls) {
  const Model model = load("affine");
  const Result<> result = start(model).set_input(std::string("x\0\x1b\xc2\x9b\xffü", 8), {});
  EXPECT_THAT(result.message(), testing::HasSubstr(R"(no input 'x\x00\x1b\xc2\x9b\xffü')"));
}

}  // namespace
}  // namespace pith::fixtures
