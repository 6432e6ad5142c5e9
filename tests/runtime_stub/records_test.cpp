#include "runtime_stub/base/records.h"

#include "tests/runtime_stub/tensors.h"

namespace pith::runtime {
namespace {

TEST(Records, ItemsComeBackAndACutOneDoesNot) {
  const OwnedTensor first = tensor<float>({3}, {1, 2, 3});
  const OwnedTensor second = tensor<float>({}, {4});
  OwnedTensor sequence{{.element = ElementType::f32, .container = Container::sequence}};
  const auto bytes = static_cast<int64_t>(record_bytes(first) + record_bytes(second));
  ASSERT_TRUE(sequence.allocate({bytes}).ok());
  write_record(second, write_record(first, sequence.as<std::byte>()));

  RecordReader whole(sequence);
  EXPECT_EQ(values<float>(*whole.next()), values<float>(first));
  EXPECT_EQ(values<float>(*whole.next()), values<float>(second));
  EXPECT_TRUE(whole.at_end());

  sequence.shape = {bytes - 1};
  RecordReader cut(sequence);
  EXPECT_TRUE(cut.next());
  EXPECT_FALSE(cut.next());
}

}  // namespace
}  // namespace pith::runtime
