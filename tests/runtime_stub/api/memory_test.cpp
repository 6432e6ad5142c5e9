// What a session allocates. This file replaces the whole program's operator new, to count its
// calls.
#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/runtime_stub/api/fixtures.h"

namespace {

std::atomic<size_t> allocations = 0;

void* allocate(size_t bytes, std::align_val_t alignment = std::align_val_t{16}) {
  ++allocations;
  void* address = nullptr;
  return posix_memalign(&address, static_cast<size_t>(alignment), bytes) == 0 ? address : nullptr;
}

}  // namespace

void* operator new(size_t bytes) {
  if (void* address = allocate(bytes)) return address;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return allocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return allocate(bytes, alignment);
}
void operator delete(void* address) noexcept { std::free(address); }
void operator delete(void* address, size_t) noexcept { std::free(address); }
void operator delete(void* address, std::align_val_t) noexcept { std::free(address); }

namespace pith::fixtures {
namespace {

size_t allocations_of_run(Session& session, const TensorView& input) {
  const size_t before = allocations;
  const bool ran = session.set_input(0, input) && session.run();
  const size_t count = allocations - before;
  EXPECT_TRUE(ran) << pith_error_message();
  return count;
}

void expect_only_first_run_allocates(const std::string& name, const TensorView& large,
                                     const TensorView& small, size_t threads = 1) {
  SCOPED_TRACE(name);
  const Model model = load(name);
  Session session = start(model, {.threads = threads});
  EXPECT_GT(allocations_of_run(session, large), 0U);
  EXPECT_EQ(allocations_of_run(session, large), 0U);
  EXPECT_EQ(allocations_of_run(session, small), 0U);
  EXPECT_EQ(allocations_of_run(session, large), 0U);
}

TEST(Memory, ARunThatNeedsNoMoreThanAnEarlierOneAllocatesNothing) {
  expect_only_first_run_allocates("image", picture(200, 200), picture(20, 30));
  expect_only_first_run_allocates("image", picture(200, 200), picture(20, 30), 2);
  expect_only_first_run_allocates("image", picture(700, 600), picture(650, 600));
  expect_only_first_run_allocates("collatz", Integers{{}, {27}}, Integers{{}, {6}});
  expect_only_first_run_allocates("lookup", Integers{{99}, std::vector<int64_t>(99, 1)},
                                  Integers{{2}, {0, 1}});
}

TEST(Memory, IsCappedAndTrimmed) {
  const Model model = load("image");
  Session session = start(model, {.memory_cap = 200'000});
  const Floats small = picture(8, 8);
  const Floats expected = answer(session, small);
  EXPECT_GT(session.memory(), 0U);

  const Floats large = picture(500, 500);
  ASSERT_THAT(session.set_input(0, large), succeeds());
  EXPECT_THAT(session.run(), fails_with(PITH_OUT_OF_MEMORY, "cap of 200000"));
  EXPECT_LE(session.memory(), 200'000U);

  session.trim();
  EXPECT_EQ(session.memory(), 0U);
  EXPECT_EQ(answer(session, small), expected);
}

}  // namespace
}  // namespace pith::fixtures
