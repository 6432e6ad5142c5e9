#include "runtime_stub/kernels/walker.h"

#include "tests/runtime_stub/kernels/positions.h"

namespace pith::runtime {
namespace {

TEST(Walker, MergesAxesAndStartsAnywhere) {
  Walker walker;
  walker.add_axis(2, {6, 1});
  walker.add_axis(3, {2, 0});
  walker.add_axis(1, {7, 7});
  walker.add_axis(2, {1, 0});
  EXPECT_EQ(walker.axes().size(), 2);
  std::vector<int64_t> seen;
  walker.walk(5, 8, [&](const Walker::Offsets& at) { seen.insert(seen.end(), {at[0], at[1]}); });
  EXPECT_EQ(seen, (std::vector<int64_t>{5, 0, 6, 1, 7, 1}));
}

/// Cuts work into the smallest pieces that it may, and runs the last one first.
class SplittingContext final : public KernelContext {
 public:
  SplittingContext() : KernelContext(CpuFeatures()) {}

  size_t workers() const override { return 1; }
  void parallel_for(int64_t count, int64_t grain, Task task) override {
    for (int64_t begin = (count - 1) / grain * grain; begin >= 0; begin -= grain, ++pieces) {
      task(begin, std::min(begin + grain, count), 0);
    }
  }
  Status allocate(Tensor&, const Shape&) override { return Status::out_of_memory(); }
  Status extend(Tensor&, const Shape&, const Tensor&) override { return Status::out_of_memory(); }
  NodeState& node_state() override { return state_; }

  uint64_t pieces = 0;

 private:
  void* scratch_bytes(size_t) override { return nullptr; }

  NodeState state_;
};

TEST(Walker, SharedWorkGivesTheSameResult) {
  std::mt19937 random(1);
  const OwnedTensor x = draw_tensor(random, ElementType::f32, {7, 601, 19});
  const OwnedTensor channels = draw_tensor(random, ElementType::f32, {7, 1, 19});
  const std::vector<std::tuple<Op, std::vector<OwnedTensor>, Attributes>> cases = {
      {Op::mul, {x, x}, {}},
      {Op::sub, {channels, x}, {}},
      {Op::transpose, {x}, {{"permutation", std::vector<int64_t>{0, 2, 1}}}},
      {Op::concat, {x, channels}, {{"axis", 1}}},
      {Op::reduce_sum, {x, integers({2})}, {}},
      {Op::arg_max, {x}, {{"axis", 1}}}};
  for (const auto& [op, operands, attributes] : cases) {
    OwnedTensor result = run(op, operands, attributes);
    const std::vector<double> expected = numbers(result);
    std::fill_n(result.as<uint8_t>(), result.bytes(), 1);
    const std::array<const Tensor*, 2> inputs = {&operands.front(), &operands.back()};
    Tensor* const output = &result;
    SplittingContext context;
    const KernelCall call{attributes, {inputs.data(), operands.size()}, {&output, 1}, context};
    ASSERT_TRUE(find_kernel(op)->run(call).ok());
    EXPECT_GT(context.pieces, 1) << name_of(op);
    EXPECT_TRUE(numbers(result) == expected) << name_of(op);
  }
}

}  // namespace
}  // namespace pith::runtime
