#include "tools/cli/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/cli/input_sources.h"
#include "tools/cli/loaded_model.h"

namespace pith::cli {
namespace {

bool is_required(const pith_port& port) {
  return port.default_value == nullptr &&
         (port.container == PITH_TENSOR || port.container == PITH_SEQUENCE);
}

bool holds_sequence(const pith_port& port) {
  return port.container == PITH_SEQUENCE || port.container == PITH_OPTIONAL_SEQUENCE;
}

std::string expectation(const Model& model) {
  std::string text = "The model's inputs are:";
  for (size_t i = 0; i < model.input_count(); ++i) {
    const pith_port& port = model.input(i);
    text += fmt::format("\n  {}: {}{}", port.name, input_type(model, i),
                        is_required(port) ? "" : ", which may be left out");
  }
  return text;
}

/// The input that each position stands for. As in ONNX's test data, positions skip the inputs that
/// have defaults, unless there are too many of them for that.
std::vector<size_t> inputs_by_position(const Model& model, std::span<const InputSource> sources) {
  std::vector<size_t> all;
  std::vector<size_t> without_default;
  for (size_t i = 0; i < model.input_count(); ++i) {
    all.push_back(i);
    if (model.input(i).default_value == nullptr) without_default.push_back(i);
  }
  const auto beyond = [&](const InputSource& source) {
    return source.position && *source.position >= without_default.size();
  };
  return std::ranges::any_of(sources, beyond) ? all : without_default;
}

struct Matching {
  /// By the input's index.
  std::map<size_t, const InputSource*> sources;
  /// The origins of the sources that are for no input.
  std::vector<std::string> strays;
};

/// Names come before positions; otherwise an input takes the first source that is for it.
Matching match(const Model& model, std::span<const InputSource> sources) {
  Matching matching;
  std::vector<const InputSource*> nameless;
  for (const InputSource& source : sources) {
    if (const Result<size_t> index = model.find_input(source.name.c_str())) {
      matching.sources.emplace(*index, &source);
    } else {
      nameless.push_back(&source);
    }
  }
  const std::vector<size_t> inputs = inputs_by_position(model, sources);
  for (const InputSource* source : nameless) {
    const bool claims_name = !source->named_by_file && !source->name.empty();
    if (claims_name) {
      matching.strays.push_back(fmt::format("{} (named '{}')", source->origin, source->name));
    } else if (source->position && *source->position < inputs.size()) {
      matching.sources.emplace(inputs[*source->position], source);
    } else {
      matching.strays.push_back(source->origin);
    }
  }
  return matching;
}

void check_complete(const Model& model, const Matching& matching,
                    const std::filesystem::path& path) {
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < model.input_count(); ++i) {
    if (is_required(model.input(i)) && !matching.sources.contains(i)) {
      missing.emplace_back(model.input(i).name);
    }
  }
  if (missing.empty()) return;
  if (path.empty()) throw Error(ErrorKind::usage, "--inputs is missing. {}", expectation(model));
  const std::string strays =
      matching.strays.empty()
          ? ""
          : fmt::format(" No input matches {}.", fmt::join(matching.strays, ", "));
  throw Error(ErrorKind::invalid, "'{}' has no NAME.npy or input_K.pb for '{}'.{}\n{}",
              path.string(), fmt::join(missing, "', '"), strays, expectation(model));
}

TensorView view_of(const Constant& tensor) {
  return {static_cast<pith_type>(tensor.element()), tensor.shape(), tensor.data()};
}

Result<> set_input(Session& session, size_t index, const pith_port& port, const TensorFile& value) {
  if (!value.present) return session.unset_input(index);
  if (!holds_sequence(port)) return session.set_input(index, view_of(value.tensors.front()));
  std::vector<pith_tensor> items;
  for (const Constant& item : value.tensors) items.push_back(view_of(item));
  return session.set_sequence(index, items);
}

}  // namespace

Inputs::Inputs(const Model& model, const std::filesystem::path& path) : model_(model) {
  const auto sources = path.empty() ? std::vector<InputSource>() : find_input_sources(path);
  const Matching matching = match(model, sources);
  check_complete(model, matching, path);
  // Such a file may be a misspelt input, whose default would otherwise be taken in silence.
  if (matching.sources.size() < model.input_count() && !matching.strays.empty()) {
    warn(fmt::format("no input matches {}", fmt::join(matching.strays, ", ")));
  }

  for (const auto& [index, source] : matching.sources) {
    const pith_port& port = model.input(index);
    TensorFile value = source->read(static_cast<Container>(port.container));
    if (holds_sequence(port) && value.container == Container::tensor) {
      throw Error(ErrorKind::invalid, "{} is one array, but '{}' is a {}; give it as input_{}.pb",
                  source->origin, port.name, input_type(model, index), index);
    }
    // Any copy is made now, so that it is no part of a run's time or memory.
    for (const Constant& tensor : value.tensors) tensor.data();
    given_.emplace(index, Given{source->origin, std::move(value)});
  }
}

void Inputs::set_on(Session& session) const {
  for (const auto& [index, given] : given_) {
    const Result<> result = set_input(session, index, model_.input(index), given.value);
    if (result.status() == PITH_INVALID_INPUT) {
      throw Error(ErrorKind::invalid, "{}: {}\n{}", given.origin, result.message(),
                  expectation(model_));
    }
    require(result, given.origin);
  }
}

}  // namespace pith::cli
