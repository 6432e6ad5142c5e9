#include "tools/verify/inputs/categories.h"

#include <algorithm>
#include <numeric>

#include "tools/verify/runtimes/runner.h"
#include "tools/verify/source/stages.h"

namespace pith::verify {
namespace {

/// Float32 holds each tag exactly, and few categories are as large.
constexpr int64_t first_tag = int64_t{1} << 23;
constexpr int64_t end_of_tags = int64_t{1} << 24;

/// What one element of an input may be.
struct Options {
  /// Takes in the categories of one more encoder, which fails on others if it `insists`.
  void add(const std::vector<int64_t>& known, bool insists) {
    if (insists && is_strict) {
      std::erase_if(categories, [&](int64_t each) { return std::ranges::count(known, each) == 0; });
    } else if (insists) {
      categories = known;
    } else if (!is_strict) {
      categories.insert(categories.end(), known.begin(), known.end());
    }
    is_strict |= insists;
  }

  std::vector<int64_t> categories;
  bool is_strict = false;
};

bool is_encoder(std::string_view name) {
  return name == "ai.onnx.ml.OneHotEncoder" || name == "ai.onnx.ml.LabelEncoder" ||
         name == "ai.onnx.ml.CategoryMapper";
}

/// Returns null unless the node is an encoder of integers.
const std::vector<int64_t>* categories_of(const Submodel::Node& node) {
  for (const char* attribute : {"cats_int64s", "keys_int64s"}) {
    const auto found = node.integers.find(attribute);
    if (is_encoder(node.type) && found != node.integers.end()) return &found->second;
  }
  return nullptr;
}

/// Returns the options of each tag that reaches an encoder.
std::map<int64_t, Options> follow_tags(const SourceModel& model, const NamedValues& tagged) {
  const Submodel whole = Stages(model).model(0, tagged).numbered();
  Names operands;
  for (const Submodel::Node& node : whole.nodes()) {
    if (categories_of(node) != nullptr) operands.insert(node.inputs.at(0));
  }
  const Imported front = whole.part(operands).import(without_overrides(model.options));
  throw_if_problems(front.report);
  const NamedValues reached = unoptimized_runner(*front.module)->run(tagged);

  std::map<int64_t, Options> options;
  for (const Submodel::Node& node : whole.nodes()) {
    const std::vector<int64_t>* categories = categories_of(node);
    if (categories == nullptr) continue;
    const auto zeros = node.integers.find("zeros");
    const bool insists = zeros != node.integers.end() && zeros->second == std::vector<int64_t>{0};
    for (const double tag : reached.at(node.inputs[0]).tensors.front().reals()) {
      if (!(tag >= first_tag && tag < end_of_tags)) continue;
      options[static_cast<int64_t>(tag)].add(*categories, insists);
    }
  }
  return options;
}

}  // namespace

NamedValues CategoryChoice::fill(NamedValues feed, const NamedValues& given, bool with_unknown) {
  const auto counts_encoders = [](const auto& count) { return is_encoder(count.first); };
  if (std::ranges::none_of(model_.report.operators, counts_encoders)) return feed;

  NamedValues tagged = feed;
  std::map<std::string, int64_t> first_tags;
  int64_t next_tag = first_tag;
  for (auto& [name, value] : tagged) {
    if (given.contains(name) || value.container != Container::tensor) continue;
    Constant& tensor = value.tensors.front();
    if (info(tensor.element()).bits < 32 || tensor.count() > end_of_tags - next_tag) continue;
    std::vector<int64_t> tags(tensor.count());
    std::iota(tags.begin(), tags.end(), first_tags[name] = next_tag);
    next_tag += tensor.count();
    tensor = Constant::of_integers(tensor.element(), tensor.shape(), tags);
  }

  std::map<int64_t, Options> options;
  try {
    options = follow_tags(model_, tagged);
  } catch (const Error&) {
    // The way to the encoders does not take such numbers. The feed may do as it is.
    return feed;
  }
  for (const auto& [name, first] : first_tags) {
    Constant& tensor = feed.at(name).tensors.front();
    const auto filled = [&](auto values) {
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const auto& [categories, is_strict] = options[first + i];
        if (categories.empty()) continue;
        const size_t pick = random_() % (categories.size() + (with_unknown && !is_strict ? 1 : 0));
        values[i] = pick < categories.size() ? categories[pick] : Labels::unknown;
      }
      return values;
    };
    const ElementType element = tensor.element();
    tensor = is_real(element)
                 ? Constant::of_reals(element, tensor.shape(), filled(tensor.reals()))
                 : Constant::of_integers(element, tensor.shape(), filled(tensor.integers()));
  }
  return feed;
}

}  // namespace pith::verify
