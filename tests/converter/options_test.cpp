// The table of options: what a file records replays, and the help tells the truth.
#include "converter/options/options.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "converter/options/arguments.h"

namespace pith {
namespace {

std::string recorded(const std::string& line) {
  return canonical_text(parse_options(shell_words(line), ""));
}

/// Each is a text that a released converter recorded.
constexpr const char* released[] = {
    "--math=exact --shape=x=1,3,1..8,-1 --set=k=0.5 --freeze-defaults --allow-custom",
    "--math=safe --dim=h=2..9 --dim=n=1 '--state=s=old s'",
    "--math=safe --image=x=rgba:bgr --mean=x=1,2,3 --scale=x=0.003921569 --state=auto",
    "--math=safe --from=t --to=y --fold-result-mib=1 --fold-total-mib=2",
    "--math=safe --disable=add-zero,mul-one --lower=Tan --rewrite-limit=7",
    "--math=safe '--prepend=the end.onnx' --append=b.onnx --weights=int8 --activations=int8",
    "--math=fast --weights=int4/64 '--width=w*=f16'",
};

TEST(Options, AReleasedRecordReplays) {
  for (const std::string line : released) EXPECT_EQ(recorded(line), line);
}

TEST(Options, OneResultHasOneRecord) {
  EXPECT_EQ(recorded("--dim b=2 --disable mul-one,add-zero --dim=a=1 --verify-rewrites"),
            "--math=safe --dim=a=1 --dim=b=2 --disable=add-zero,mul-one");
  EXPECT_EQ(recorded("--wire y=b --wire y=a --wire y=b"), "--math=safe --wire=y=a --wire=y=b");
}

TEST(Options, TheHelpGivesTheTrueDefaults) {
  int count = 0;
  for (const Flag& flag : conversion_flags()) {
    constexpr std::string_view label = "Default: ";
    const size_t start = flag.help.find(label);
    if (start == std::string_view::npos) continue;
    std::string_view value = flag.help.substr(start + label.size());
    value.remove_suffix(1);
    EXPECT_EQ(recorded(fmt::format("--{}={}", flag.name, value)), recorded(""));
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace pith
