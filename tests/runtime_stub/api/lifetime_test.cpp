// A model that is freed before its sessions, and a file that changes under its model.
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <thread>

#include "tests/runtime_stub/api/fixtures.h"

namespace pith::fixtures {
namespace {

namespace fs = std::filesystem;

const Floats one_row = {{1, 3}, {1, 2, 3}};
const Floats its_answer = {{1, 2}, {12, 38}};

TEST(Lifetime, ASessionKeepsItsModel) {
  Session session = start(load("affine"));
  EXPECT_THAT(session.set_input("x", one_row), succeeds());
  EXPECT_EQ(answer(session, one_row), its_answer);
}

TEST(Lifetime, AnyThreadMayBeTheLastToLetGo) {
  for (int round = 0; round < 20; ++round) {
    Model model = load("affine");
    std::vector<std::thread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([session = start(model)]() mutable {
        EXPECT_EQ(answer(session, one_row), its_answer);
        session = {};
      });
    }
    model = Model();
    for (std::thread& thread : threads) thread.join();
  }
}

/// The parameter is where the model starts in its file. At 0 it is loaded by its path.
class ChangedFile : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override {
    write(path, std::string(GetParam(), ' ') + bytes);
    if (GetParam() == 0) {
      model = value_of(Model::load(path.string().c_str()));
    } else {
      std::FILE* file = std::fopen(path.string().c_str(), "rb");
      model = value_of(Model::load(fileno(file), GetParam(), bytes.size()));
      std::fclose(file);
    }
    session = start(model);
    expect_it_works();
  }

  void TearDown() override {
    session = {};
    model = Model();
    fs::remove(path);
  }

  static void write(const fs::path& file, const std::string& text) {
    std::ofstream(file, std::ios::binary) << text;
  }

  void write_at(size_t place, const std::string& text) const {
    std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
    file.seekp(static_cast<std::streamoff>(GetParam() + place)) << text;
  }

  /// Leaves the checksum at the end alone.
  void damage_weights() const { write_at(bytes.size() - 72, std::string(64, '\x3f')); }

  void expect_it_works() { EXPECT_EQ(answer(session, one_row), its_answer); }

  void expect_refusals(const char* cause) {
    EXPECT_THAT(session.run(), fails_with(PITH_INVALID_MODEL, cause));
    EXPECT_THAT(session.forecast(), fails_with(PITH_INVALID_MODEL, cause));
    EXPECT_THAT(session.save_state(), fails_with(PITH_INVALID_MODEL, cause));
    EXPECT_THAT(Session::create(model), fails_with(PITH_INVALID_MODEL, cause));
    EXPECT_FALSE(session.has_output(0));
    EXPECT_STREQ(model.input(1).name, "gain");
    EXPECT_STREQ(model.metadata("labels"), "cat,dog");
  }

  const std::string bytes = bytes_of("affine");
  const fs::path path = fs::path(testing::TempDir()) / ("model" + std::to_string(getpid()));
  Model model;
  Session session;
};

TEST_P(ChangedFile, FailsWhileItIsOverwritten) {
  damage_weights();
  expect_refusals("overwritten");
  write_at(0, std::string(bytes.size(), '\0'));
  expect_refusals("overwritten");
  write_at(0, bytes);
  expect_it_works();
}

// Windows itself keeps a mapped file from being cut short, and its C library from being replaced.
#ifndef _WIN32
TEST_P(ChangedFile, FailsThoughItsTimeIsSetBack) {
  const fs::file_time_type written = fs::last_write_time(path);
  damage_weights();
  fs::last_write_time(path, written);
  expect_refusals("overwritten");
}

TEST_P(ChangedFile, FailsOnceItIsCutShort) {
  for (const size_t length : {GetParam() + bytes.size() - 1, size_t{0}}) {
    fs::resize_file(path, length);
    expect_refusals("cut short");
  }
}

TEST_P(ChangedFile, FailsIfItWasOverwrittenAndThenDeleted) {
  damage_weights();
  fs::remove(path);
  expect_refusals("overwritten");
}

TEST_P(ChangedFile, WorksOnceItIsDeleted) {
  fs::remove(path);
  expect_it_works();
}

TEST_P(ChangedFile, WorksOnceAnotherIsRenamedOverIt) {
  const fs::path other = path.string() + ".new";
  write(other, bytes_of("lookup"));
  fs::rename(other, path);
  expect_it_works();
}

TEST_P(ChangedFile, WorksAfterWhatLeavesItsBytesAlone) {
  fs::last_write_time(path, fs::last_write_time(path) + std::chrono::hours(1));
  expect_it_works();
  fs::permissions(path, fs::perms::owner_all);
  expect_it_works();
  write_at(bytes.size(), "a further entry of an archive");
  expect_it_works();
}
#endif

INSTANTIATE_TEST_SUITE_P(AtOffset, ChangedFile, testing::Values(0, 65540));

}  // namespace
}  // namespace pith::fixtures
