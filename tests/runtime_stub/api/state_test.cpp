// State, forecasts and the app's allocator, on a model with a cache that grows and a counter.
#include <cstdlib>
#include <map>

#include "tests/runtime_stub/api/fixtures.h"

namespace pith::fixtures {
namespace {

using testing::ElementsAre;

Floats step(float first, float second) { return {{1, 2, 1}, {first, second}}; }

Floats output(Session& session, const std::string& name) {
  return copy_of<float>(value_of(session.get_output(name)));
}

class State : public testing::Test {
 protected:
  std::vector<float> sums(const Floats& x) { return answer(session, x).values; }

  Model model = load("cache");
  Session session = start(model);
};

TEST_F(State, IsCarriedAndReset) {
  EXPECT_FALSE(model.input(0).is_state);
  EXPECT_TRUE(model.input(1).is_state && model.output(1).is_state);
  EXPECT_THAT(sums(step(1, 10)), ElementsAre(1, 10));
  EXPECT_THAT(sums({{1, 2, 2}, {2, 3, 20, 30}}), ElementsAre(6, 60));
  EXPECT_EQ(output(session, "present"), (Floats{{1, 2, 3}, {1, 2, 3, 10, 20, 30}}));
  EXPECT_THAT(output(session, "count_out").values, ElementsAre(2));
  session.trim();
  EXPECT_THAT(sums(step(4, 40)), ElementsAre(10, 100));
  session.reset_state();
  EXPECT_EQ(session.state_length(), 0);
  EXPECT_THAT(sums(step(4, 40)), ElementsAre(4, 40));
}

TEST_F(State, IsCopiedWhenItIsSet) {
  EXPECT_THAT(session.set_input("past", Floats{{1, 2, 2}, {1, 2, 10, 20}}), succeeds());
  EXPECT_THAT(session.set_input("past", Floats{{2}, {1, 2}}),
              fails_with(PITH_INVALID_INPUT, "past"));
  EXPECT_THAT(sums(step(3, 30)), ElementsAre(6, 60));
}

TEST_F(State, IsNotCutBackPastItsCounter) {
  sums({{1, 2, 3}, {1, 2, 3, 10, 20, 30}});
  EXPECT_THAT(session.truncate_state(4), fails_with(PITH_INVALID_INPUT, "length 3"));
  EXPECT_THAT(session.truncate_state(1), fails_with(PITH_INVALID_INPUT, "'count'"));
  EXPECT_THAT(sums(step(5, 50)), ElementsAre(11, 110));
}

TEST_F(State, IsRestoredAsTheFirstReleaseSavedIt) {
  // That was after a run on {1, 2, 10, 20}.
  const std::string saved = bytes_of("cache", ".state");
  EXPECT_THAT(session.restore_state(std::as_bytes(std::span(saved))), succeeds());
  EXPECT_THAT(session.truncate_state(1), fails_with(PITH_INVALID_INPUT, "'count'"));
  EXPECT_THAT(sums(step(3, 30)), ElementsAre(6, 60));
  EXPECT_THAT(output(session, "count_out").values, ElementsAre(2));
}

TEST_F(State, IsRefusedWithAnyBitChanged) {
  sums(step(1, 10));
  std::vector<std::byte> saved = value_of(session.save_state());
  sums(step(2, 20));
  for (size_t bit = 0; bit < saved.size() * 8; ++bit) {
    saved[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_THAT(session.restore_state(saved), fails_with(PITH_INVALID_INPUT, "saved state"));
    saved[bit / 8] ^= std::byte{1} << bit % 8;
  }
  EXPECT_THAT(sums(step(3, 30)), ElementsAre(6, 60));
}

TEST_F(State, IsSavedAndRestoredWholeOrNotAtAll) {
  sums({{1, 2, 2}, {1, 2, 10, 20}});
  const std::vector<std::byte> saved = value_of(session.save_state());
  sums(step(100, 100));
  for (size_t length = 1; length < saved.size(); ++length) {
    EXPECT_THAT(session.restore_state({saved.data(), length}),
                fails_with(PITH_INVALID_INPUT, "saved"));
  }
  EXPECT_EQ(session.state_length(), 3);
  session = start(model);
  EXPECT_THAT(session.restore_state(saved), succeeds());
  EXPECT_THAT(sums(step(3, 30)), ElementsAre(6, 60));
  EXPECT_THAT(output(session, "count_out").values, ElementsAre(2));
}

TEST_F(State, SurvivesARunThatIsCancelledOrOverTheCap) {
  // The cap leaves room to append, but not for the copy that the sums are taken from.
  session = start(model, {.memory_cap = 6000});
  sums(step(1, 10));
  session.cancel();
  EXPECT_THAT(session.run(), fails_with(PITH_CANCELLED, ""));
  const Floats many = {{1, 2, 350}, std::vector<float>(700, 1)};
  EXPECT_THAT(session.set_input(0, many), succeeds());
  EXPECT_THAT(session.run(), fails_with(PITH_OUT_OF_MEMORY, "cap"));
  EXPECT_THAT(sums(step(2, 20)), ElementsAre(3, 30));
  EXPECT_THAT(output(session, "count_out").values, ElementsAre(2));
}

TEST_F(State, IsPartOfAForecast) {
  sums(step(1, 10));
  const Floats next = {{1, 2, 4}, std::vector<float>(8)};
  EXPECT_THAT(session.set_input(0, next), succeeds());
  const pith_forecast& forecast = *value_of(session.forecast());
  ASSERT_NE(forecast.outputs, nullptr);
  EXPECT_THAT(TensorView(forecast.outputs[1]).sizes(), ElementsAre(1, 2, 5));
  EXPECT_GE(forecast.working_bytes, 10 * sizeof(float));
  EXPECT_EQ(session.state_length(), 1);
}

TEST_F(State, LivesInTheAppsMemory) {
  using Blocks = std::map<void*, size_t>;
  Blocks blocks;
  const pith_allocate allocate = [](void* all, size_t bytes) {
    void* address = std::aligned_alloc(64, (bytes + 63) / 64 * 64);
    static_cast<Blocks*>(all)->emplace(address, bytes);
    return address;
  };
  const pith_release release = [](void* all, void* address, size_t bytes) {
    EXPECT_EQ(static_cast<Blocks*>(all)->extract(address).mapped(), bytes);
    std::free(address);
  };
  EXPECT_THAT(Session::create(model, {.allocate = allocate}),
              fails_with(PITH_INVALID_INPUT, "both"));
  session = start(model, {.user_data = &blocks, .allocate = allocate, .release = release});
  for (int i = 0; i < 100; ++i) sums(step(1, 2));
  EXPECT_FALSE(blocks.empty());
  session = {};
  EXPECT_TRUE(blocks.empty());
}

/// Its total is that of its tokens, and of the squares of what it is given as encoded.
class MergedDecoder : public testing::Test {
 protected:
  float total(const std::vector<float>& tokens, bool later) {
    EXPECT_THAT(session.set_input("encoded", encoded), succeeds());
    EXPECT_THAT(session.set_input("later", TensorView({}, &later)), succeeds());
    return answer(session, Floats{{1, std::ssize(tokens)}, tokens}).values.at(0);
  }

  const Floats encoded = {{1, 2}, {10, 20}};
  Session session = start(load("decoder"));
};

TEST_F(MergedDecoder, IsCutBackBesideItsEncodersCache) {
  EXPECT_EQ(total({1, 2, 3}, false), 506);
  EXPECT_EQ(total({4}, true), 510);
  EXPECT_THAT(session.truncate_state(3), succeeds());
  EXPECT_EQ(total({5}, true), 511);
  EXPECT_THAT(session.truncate_state(1), succeeds());
  EXPECT_EQ(total({7}, true), 508);
  EXPECT_EQ(session.state_length(), 2);
}

TEST_F(MergedDecoder, IsCutBackAsTheFirstReleaseSavedIt) {
  // That was after a first run on {1, 2, 3}.
  const std::string saved = bytes_of("decoder", ".state");
  EXPECT_THAT(session.restore_state(std::as_bytes(std::span(saved))), succeeds());
  EXPECT_THAT(session.truncate_state(2), succeeds());
  EXPECT_EQ(total({7}, true), 510);
}

}  // namespace
}  // namespace pith::fixtures
