// A folder appears whole or not at all, as a file does.
#include "converter/system/output.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "converter/system/contents.h"
#include "optimizer/errors/error.h"

namespace pith {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

class FolderOutput : public testing::Test {
 protected:
  FolderOutput() { fs::create_directory(parent_); }
  ~FolderOutput() override { fs::remove_all(parent_); }

  static void fill(Output& output, const Files& files) {
    for (const auto& [name, text] : files) output.file(name).write(std::as_bytes(std::span(text)));
  }

  static void write(const fs::path& path, const Files& files) {
    Output output(path, Output::Kind::folder);
    fill(output, files);
    output.commit();
  }

  /// Returns all that lies in the output's parent.
  Files on_disk() const {
    Files files;
    for (const fs::path& path : files_in(parent_)) {
      std::ifstream(path) >> files[path.lexically_relative(parent_).generic_string()];
    }
    return files;
  }

  const fs::path parent_ = unused_name_beside(fs::path(testing::TempDir()) / "pith");
  const fs::path path_ = parent_ / "model";
};

TEST_F(FolderOutput, ReplacesTheWholeOfAnEarlierOne) {
  write(path_, {{"graph", "old"}, {"stale", "old"}});
  write(path_ / "", {{"graph", "new"}, {"data/weights", "more"}});
  EXPECT_EQ(on_disk(), (Files{{"model/graph", "new"}, {"model/data/weights", "more"}}));
}

TEST_F(FolderOutput, LeavesTheEarlierOneUntilItIsCommitted) {
  write(path_, {{"graph", "old"}});
  {
    Output abandoned(path_, Output::Kind::folder);
    fill(abandoned, {{"graph", "new"}, {"weights", "new"}});
  }
  EXPECT_EQ(on_disk(), (Files{{"model/graph", "old"}}));
}

TEST_F(FolderOutput, CopiesAFinishedOne) {
  write(path_, {{"data/weights", "kept"}});
  Output copy(parent_ / "copy", Output::Kind::folder);
  copy.copy(path_);
  copy.commit();
  EXPECT_EQ(on_disk(), (Files{{"model/data/weights", "kept"}, {"copy/data/weights", "kept"}}));
}

TEST_F(FolderOutput, TakesThePlaceOfNoFileAndOfNoSource) {
  write(path_, {{"data/source.onnx", "mine"}});
  const std::array sources = {path_ / "data" / "source.onnx"};
  EXPECT_THROW(Output(sources[0], Output::Kind::folder), Error);
  EXPECT_THROW(Output(path_, Output::Kind::folder).check_not_over(sources), Error);
  EXPECT_EQ(on_disk(), (Files{{"model/data/source.onnx", "mine"}}));
}

}  // namespace
}  // namespace pith
