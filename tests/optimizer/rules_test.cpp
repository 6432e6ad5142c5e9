// Makes a test of each file under rules/. The README there describes them.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "converter/litert/legalize.h"
#include "converter/pith/bytes/lowering.h"
#include "optimizer/ir/text.h"
#include "optimizer/optimize.h"
#include "tests/optimizer/execution.h"

namespace pith {
namespace {

namespace fs = std::filesystem;

const fs::path folder = "optimizer/rules";

/// The optimizer's rules, and those of the back ends.
std::span<const Rule> all_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all(rule_table().begin(), rule_table().end());
    std::ranges::copy(litert::legalization_rules(), std::back_inserter(all));
    std::ranges::copy(bytes::lowering_rules(), std::back_inserter(all));
    return all;
  }();
  return rules;
}

bool holds(const Module& module, std::string_view op) {
  bool found = false;
  walk(module.body(), [&](const Node& node) { found |= name_of(node.op()) == op; });
  return found;
}

class RuleTest : public testing::Test {
 public:
  explicit RuleTest(fs::path path) : path_(std::move(path)) {}

  void TestBody() override {
    text_ = (std::ostringstream() << std::ifstream(path_).rdbuf()).str();
    const size_t rule_line = text_.find("\n--- ");
    ASSERT_NE(rule_line, std::string::npos) << "no line starts with ---";
    const std::string before = text_.substr(0, rule_line);
    std::istringstream verdict(text_.substr(rule_line + 5));
    std::string kind;
    verdict >> kind;
    const bool unchanged = kind == "unchanged";

    const std::unique_ptr<Module> original = parse(before);
    if (is_set("weights", "int8")) {
      original->narrowing = [](const Shape&) { return Narrowing::to_integers; };
    }
    const std::unique_ptr<Module> module = original->clone();
    const OptimizeOptions options = this->options();
    EXPECT_EQ(optimize(*module, options, all_rules()).empty(), unchanged);
    if (std::string op; (kind == "with" || kind == "without") && verdict >> op) {
      const bool gains = kind == "with";
      EXPECT_TRUE(holds(*original, op) != gains && holds(*module, op) == gains) << print(*module);
    } else {
      const std::string after = unchanged ? before : text_.substr(text_.find('\n', rule_line + 1));
      const PrintOptions structure{.structure_only = true};
      EXPECT_EQ(print(*module, structure), print(*parse(after), structure)) << print(*module);
    }
    EXPECT_EQ(optimize(*module, options, all_rules()), RuleHits())
        << "a second run changes the graph";
    compare_runs(*original, *module, options.math == Math::exact ? 0 : 1e-5);
  }

 private:
  /// The comma-separated words after `# key:`.
  std::vector<std::string> setting(const std::string& key) const {
    const size_t start = text_.find("# " + key + ":");
    if (start == std::string::npos) return {};
    std::string line = text_.substr(start, text_.find('\n', start) - start).substr(key.size() + 3);
    std::ranges::replace(line, ',', ' ');
    std::vector<std::string> words;
    std::istringstream stream(line);
    for (std::string word; stream >> word;) words.push_back(word);
    return words;
  }

  bool is_set(const std::string& key, const std::string& word) const {
    return std::ranges::count(setting(key), word) > 0;
  }

  OptimizeOptions options() const {
    std::vector<std::string> enabled = setting("rules");
    if (enabled.empty()) enabled.push_back(path_.parent_path().filename());
    check_options({.disabled = enabled}, all_rules());
    enabled.emplace_back("dead-code");
    OptimizeOptions options{.lowered = setting("lower"), .verify_each_rewrite = true};
    if (is_set("math", "exact")) options.math = Math::exact;
    if (is_set("math", "fast")) options.math = Math::fast;
    for (const Rule& rule : rule_table()) {
      if (!is_set("rules", "all") && std::ranges::count(enabled, rule.name) == 0) {
        options.disabled.emplace_back(rule.name);
      }
    }
    for (const Rule& rule : all_rules().subspan(rule_table().size())) {
      if (std::ranges::count(enabled, rule.name) == 0) options.disabled.emplace_back(rule.name);
    }
    return options;
  }

  void compare_runs(const Module& original, const Module& rewritten, double tolerance) const {
    std::map<std::string, int64_t> sizes;
    for (const std::string& size : setting("sizes")) {
      sizes[size.substr(0, size.find('='))] = std::stoll(size.substr(size.find('=') + 1));
    }
    std::string error;
    bool has_run = false;
    for (uint32_t seed = 0; seed < 8; ++seed) {
      const auto inputs = seeded_inputs(original, seed, sizes);
      const Execution expected = execute(original, inputs);
      error = expected.error;
      if (!error.empty()) continue;
      has_run = true;
      const Execution actual = execute(rewritten, inputs);
      ASSERT_TRUE(agree(actual, expected, tolerance)) << "with seed " << seed;
      ASSERT_TRUE(agree(execute_read_back(rewritten, inputs), actual, 0)) << "read back";
    }
    EXPECT_EQ(has_run, !is_set("runs", "never")) << error;
  }

  fs::path path_;
  std::string text_;
};

std::vector<fs::path> test_files() {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const auto& entry : fs::recursive_directory_iterator(folder, missing)) {
    if (entry.path().extension() == ".pir") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

[[maybe_unused]] const bool registered = [] {
  for (const fs::path& path : test_files()) {
    std::string name = path.lexically_relative(folder).replace_extension();
    std::ranges::replace(name, '-', '_');
    testing::RegisterTest("Rules", name.c_str(), nullptr, nullptr, path.c_str(), 1,
                          [=]() -> testing::Test* { return new RuleTest(path); });
  }
  return true;
}();

TEST(RuleTable, EveryRuleHasACaseThatFiresAndOneThatDoesNot) {
  std::map<std::string, std::pair<int, int>> cases;
  for (const fs::path& path : test_files()) {
    const std::string text = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    auto& [firing, declining] = cases[path.parent_path().filename()];
    ++(text.find("\n--- unchanged") == std::string::npos ? firing : declining);
  }
  for (const Rule& rule : all_rules()) {
    EXPECT_GT(cases[std::string(rule.name)].first, 0) << rule.name;
    EXPECT_GT(cases[std::string(rule.name)].second, 0) << rule.name;
  }
}

}  // namespace
}  // namespace pith
