// The operators that prepare features for a classical model.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "converter/onnx/graph_import.h"
#include "converter/onnx/importer_table.h"
#include "converter/onnx/importers/ml_operands.h"

namespace pith {
namespace {

/// Returns where each element of x is among `keys`, a sorted vector that is not empty, or else the
/// number of keys. It is a binary search, so a long table costs no more memory than a short one.
Formula position_among(const Formula& x, const Constant& keys) {
  const Formula table = x.constant(keys);
  const int64_t count = keys.count();
  Formula position = x.with(x.builder().integer(0));
  for (int64_t step = std::bit_floor<uint64_t>(count - 1); step > 0; step /= 2) {
    const Formula candidate = minimum(position + step, count - 1);
    position = where(table.gather(candidate) <= x, candidate, position);
  }
  return where(equals(table.gather(position), x), position, count);
}

/// Returns the number that each element of x has in `entries`, or else `otherwise`.
template <class Key>
Formula look_up(const Formula& x, const std::map<Key, int64_t>& entries, int64_t otherwise) {
  if (entries.empty()) return x.with(x.builder().integer(otherwise)).expand({x.shape()});
  std::vector<Key> keys;
  std::vector<int64_t> numbers;
  for (const auto& [key, number] : entries) {
    keys.push_back(key);
    numbers.push_back(number);
  }
  numbers.push_back(otherwise);
  const Constant sorted = vector_of(keys);
  return x.integers(numbers).gather(position_among(x.cast(sorted.element()), sorted));
}

void import_array_feature_extractor(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const Formula picked = x.gather(input_term(node, 1).merge_axes(0), -1);
  node.set_output(node.rank_of(x) == 1 ? picked.unsqueeze({0}) : picked);
}

void import_binarizer(NodeImport& node) {
  const Formula x = input_term(node, 0);
  node.set_output((as_real(x) > node.real("threshold", 0)).cast(x.element()));
}

void import_scaler(NodeImport& node) {
  const Formula x = widened(input_term(node, 0));
  const auto list = [&](std::string_view name, float neutral) {
    const std::vector<float> numbers = node.reals(name, {neutral});
    return x.reals({numbers.begin(), numbers.end()});
  };
  node.set_output(((x - list("offset", 0)) * list("scale", 1)).cast(ElementType::f32));
}

void import_normalizer(NodeImport& node) {
  const Formula x = input_term(node, 0).cast(ElementType::f32);
  const auto norm = node.choice<Formula>("norm", {{"MAX", x.reduce(Op::reduce_max, {-1}, true)},
                                                  {"L1", x.apply(Op::abs).sum(-1, true)},
                                                  {"L2", (x * x).sum(-1, true).apply(Op::sqrt)}});
  node.set_output(x / where(equals(norm, 0), 1, norm));
}

void import_imputer(NodeImport& node) {
  const Formula x = input_term(node, 0);
  const float replaced_real = node.real("replaced_value_float", 0);
  const Formula replaced_integer = x.integers({node.integer("replaced_value_int64", 0)});
  const Formula missing = !is_real(x.element()) ? equals(x.cast(ElementType::i64), replaced_integer)
                          : std::isnan(replaced_real) ? x.apply(Op::is_nan)
                                                      : equals(x, replaced_real);
  const Constant fillers = numbers_in(node, {"imputed_value_floats", "imputed_value_int64s"});
  node.set_output(where(missing, x.constant(fillers).cast(x.element()), x));
}

void import_one_hot_encoder(NodeImport& node) {
  refuse_strings(node, "cats_strings");
  const Formula x = input_term(node, 0).cast(ElementType::i64);
  const std::vector<int64_t> categories = node.integers("cats_int64s");
  const Formula hits = equals(x.unsqueeze({-1}), x.integers(categories));
  Formula y = hits.cast(ElementType::f32);
  if (!node.flag("zeros", true)) {
    // A value of no category must fail the run: it asks for an index that is out of range.
    const Formula unknown = hits.reduce(Op::reduce_max, {-1}, true).apply(Op::not_);
    Builder checker = node.builder();
    checker.origins = {checker.module().intern(
        fmt::format("{}, given an unknown category", node.graph().where()))};
    y = y * y.with(y.reals({1}).within(checker).gather(unknown.cast(ElementType::i64)));
  }
  node.set_output(y);
}

/// Returns where each element of x last occurs in `keys`, or else their number. NaN finds NaN.
Formula position_of_key(const Formula& x, const Constant& keys) {
  std::map<int64_t, int64_t> integers;
  std::map<double, int64_t> reals;
  int64_t of_nan = keys.count();
  for (int64_t index = 0; index < keys.count(); ++index) {
    if (!is_real(keys.element())) {
      integers[keys.integer(index)] = index;
    } else {
      (std::isnan(keys.real(index)) ? of_nan : reals[keys.real(index)]) = index;
    }
  }
  if (!is_real(keys.element())) return look_up(x, integers, keys.count());
  const Formula found = look_up(x, reals, keys.count());
  return of_nan == keys.count() ? found : where(x.apply(Op::is_nan), of_nan, found);
}

void import_label_encoder(NodeImport& node) {
  refuse_strings(node, "keys_strings");
  refuse_strings(node, "values_strings");
  node.ignore("default_string");
  const Formula x = input_term(node, 0);
  const Constant keys = numbers_in(node, {"keys_int64s", "keys_floats", "keys_tensor"});
  const Constant values = numbers_in(node, {"values_int64s", "values_floats", "values_tensor"});
  expect_count(node, "values", values.count(), keys.count());
  if (is_real(keys.element()) != is_real(x.element())) {
    node.invalid("the keys of LabelEncoder do not suit {}", to_string(x.type()));
  }
  const Constant real_default = Constant::of<float>({}, {node.real("default_float", -0.0F)});
  const Constant integer_default = Constant::of<int64_t>({}, {node.integer("default_int64", -1)});
  const Formula otherwise = x.constant(node.has("default_tensor")  ? node.tensor("default_tensor")
                                       : is_real(values.element()) ? real_default
                                                                   : integer_default);
  const Formula table =
      concat({x.constant(values), otherwise.cast(values.element()).reshape({1})}, 0);
  node.set_output(table.gather(position_of_key(x, keys)));
}

/// Only those in subgraphs and functions come here: `number_strings` has rewritten the others.
void import_string_encoder(NodeImport& node) {
  node.unsupported("{} maps to or from strings, which only the main graph can", node.op_type());
}

/// Gives the matrix. `number_strings` has found the labels, and that only outputs take the maps.
void import_zip_map(NodeImport& node) {
  if (!node.graph().is_main()) node.unsupported("only the main graph can end in a ZipMap");
  const size_t strings = node.texts("classlabels_strings", {}).size();
  const size_t integers = node.integers("classlabels_int64s", {}).size();
  if ((strings == 0) == (integers == 0)) node.invalid("ZipMap needs one list of class labels");
  const Formula x = input_term(node, 0);
  if (x.element() != ElementType::f32 || (x.type().ranked() && x.type().rank() > 2)) {
    node.invalid("ZipMap takes a matrix of floats, not {}", to_string(x.type()));
  }
  const Formula rows = feature_rows(node);
  node.set_output(rows.reshape({rows.size(0), static_cast<double>(strings + integers)}));
}

void import_feature_vectorizer(NodeImport& node) {
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  expect_count(node, "input dimensions", std::ssize(widths), node.input_count());
  Formula::List parts;
  for (size_t index = 0; index < widths.size(); ++index) {
    const Formula rows = feature_rows(node, index).cast(ElementType::f32);
    parts.push_back(rows.pad(1, 0, rows.integers({widths[index]}) - rows.size(1)));
  }
  if (parts.empty()) node.invalid("FeatureVectorizer needs an operand");
  node.set_output(concat(parts, 1));
}

/// The n-grams of a TfIdfVectorizer as a trie, whose nodes are numbered from 1 on each level.
struct GramTrie {
  struct Level {
    /// The key is the `edge` of the parent and the token.
    std::map<int64_t, int64_t> nodes;
    /// Where in the result a node counts. Column 0 is a spare one, for nodes that are no n-gram.
    std::vector<int64_t> columns = {0};
  };

  GramTrie(NodeImport& node, int64_t shortest, int64_t longest) {
    const std::vector<int64_t> pool = node.integers("pool_int64s");
    const std::vector<int64_t> columns = node.integers("ngram_indexes");
    std::vector<int64_t> starts = node.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    if (starts[0] < 0 || !std::ranges::is_sorted(starts))
      node.invalid("`ngram_counts` is unordered");
    for (const int64_t column : columns) {
      if (column < 0 || column >= INT32_MAX) node.invalid("`ngram_indexes` holds {}", column);
      width = std::max(width, column + 1);
    }
    for (const int64_t token : pool) tokens.try_emplace(token, tokens.size() + 1);
    size_t gram = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length, ++gram) {
        if (gram >= columns.size()) node.invalid("`ngram_indexes` is too short for the pool");
        if (length < shortest || length > longest) continue;
        add(std::span(pool).subspan(at, length), columns[gram]);
      }
    }
  }

  template <class Number>
  Number edge(const Number& parent, const Number& token) const {
    return parent * (std::ssize(tokens) + 1) + token;
  }

  void add(std::span<const int64_t> gram, int64_t column) {
    levels.resize(std::max(levels.size(), gram.size()));
    int64_t parent = 1;
    for (size_t depth = 0; depth < gram.size(); ++depth) {
      Level& level = levels[depth];
      const int64_t key = edge(parent, tokens.at(gram[depth]));
      parent = level.nodes.try_emplace(key, level.nodes.size() + 1).first->second;
      level.columns.resize(level.nodes.size() + 1);
    }
    levels[gram.size() - 1].columns[parent] = column + 1;
  }

  /// Tokens are also numbered from 1. Here too, 0 stands for all that are unknown.
  std::map<int64_t, int64_t> tokens;
  std::vector<Level> levels;
  int64_t width = 0;
};

/// Walks the trie from every position and with every distance between tokens at once.
Formula count_grams(const Formula& rows, const GramTrie& trie, int64_t most_skipped) {
  const Formula tokens = look_up(rows, trie.tokens, 0).pad(1, 0, 1);
  const Formula length = rows.size(1);
  const Formula distances = (minimum(length, most_skipped) + 1).iota().unsqueeze({1}) + 1;
  Formula counts = rows.constant(Constant::of<float>({}, {0}))
                       .expand({rows.size(0), rows.integers({trie.width + 1})});
  Formula nodes = rows.integers({1});
  for (size_t depth = 0; depth < trie.levels.size(); ++depth) {
    const Formula positions = depth == 0 ? length.iota().unsqueeze({0})
                                         : minimum(length.iota() + distances * depth, length);
    nodes = look_up(trie.edge(nodes, tokens.gather(positions, 1)), trie.levels[depth].nodes, 0);
    const Formula columns = rows.integers(trie.levels[depth].columns).gather(nodes).merge_axes(1);
    counts =
        counts.apply(Op::scatter_elements, {columns, counts.scalar(1).expand({columns.shape()})},
                     {{"axis", 1}, {"combine", Combine::add}});
  }
  return counts.slice(1, 1);
}

/// The attribute lists the weights in the order of the pool's n-grams.
Formula weights_by_column(NodeImport& node, const Formula& counts,
                          const std::vector<float>& weights, int64_t width) {
  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  expect_count(node, "weights", std::ssize(weights), std::ssize(columns));
  std::map<int64_t, float> seen;
  for (size_t gram = 0; gram < columns.size(); ++gram) {
    const auto [entry, is_new] = seen.emplace(columns[gram], weights[gram]);
    if (is_new || entry->second == weights[gram]) continue;
    node.unsupported("n-grams of different weights share the column {}", columns[gram]);
  }
  const Formula zeros = counts.scalar(0).expand({counts.integers({width})});
  return zeros.apply(Op::scatter_elements,
                     {counts.integers(columns), counts.constant(vector_of(weights))});
}

void import_tf_idf_vectorizer(NodeImport& node) {
  enum class Mode : uint8_t { counts, weights, weighted_counts };
  refuse_strings(node, "pool_strings");
  const auto mode = node.choice<Mode>(
      "mode", {{"TF", Mode::counts}, {"IDF", Mode::weights}, {"TFIDF", Mode::weighted_counts}});
  const GramTrie trie(node, node.integer("min_gram_length"), node.integer("max_gram_length"));
  const int64_t most_skipped = node.integer("max_skip_count");
  if (most_skipped < 0) node.invalid("`max_skip_count` cannot be {}", most_skipped);
  Formula y = count_grams(feature_rows(node), trie, std::min<int64_t>(most_skipped, INT32_MAX));
  if (mode == Mode::weights) y = minimum(y, 1);
  if (const auto weights = node.reals("weights", {}); !weights.empty() && mode != Mode::counts) {
    y = y * weights_by_column(node, y, weights, trie.width);
  }
  node.set_output(node.rank_of(node.input(0)) == 1 ? y.squeeze({0}) : y);
}

}  // namespace

std::vector<Importer> ml_importers() {
  constexpr std::string_view takes_map = "it takes a map. Turn that into a tensor in the app";
  return {
      {domain::ml, "ArrayFeatureExtractor", 1, import_array_feature_extractor},
      {domain::ml, "Binarizer", 1, import_binarizer},
      {domain::ml, "CastMap", 1, nullptr, takes_map},
      {domain::ml, "CategoryMapper", 1, import_string_encoder},
      {domain::ml, "DictVectorizer", 1, nullptr, takes_map},
      {domain::ml, "FeatureVectorizer", 1, import_feature_vectorizer},
      {domain::ml, "Imputer", 1, import_imputer},
      {domain::ml, "LabelEncoder", 1, import_string_encoder},
      {domain::ml, "LabelEncoder", 2, import_label_encoder},
      {domain::ml, "Normalizer", 1, import_normalizer},
      {domain::ml, "OneHotEncoder", 1, import_one_hot_encoder},
      {domain::ml, "Scaler", 1, import_scaler},
      {domain::ml, "ZipMap", 1, import_zip_map},
      {domain::onnx, "TfIdfVectorizer", 9, import_tf_idf_vectorizer},
  };
}

}  // namespace pith
