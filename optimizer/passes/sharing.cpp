// What the graph computes or stores twice.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/quantization.h"
#include "optimizer/ir/queries.h"
#include "optimizer/passes/families.h"
#include "optimizer/rules/products.h"

namespace pith {
namespace {

/// Returns a node's operands, in one order where their order does not matter.
Values plain_operands(const Node& node) {
  Values operands = node.inputs();
  if (node.has(trait::commutative)) std::ranges::sort(operands);
  return operands;
}

/// Hashes and compares nodes by what they compute.
struct Computation {
  size_t operator()(const Node* node) const {
    auto hash = static_cast<size_t>(node->op());
    const auto mix = [&](size_t part) { hash = hash * 0x9E3779B97F4A7C15U + part; };
    for (Value* operand : plain_operands(*node)) mix(std::hash<Value*>()(operand));
    for (const Attribute& attribute : node->attributes()) {
      for (const std::byte byte : bytes_of(attribute.value)) mix(static_cast<size_t>(byte));
    }
    return hash;
  }

  bool operator()(const Node* a, const Node* b) const {
    return a->op() == b->op() && a->attributes() == b->attributes() &&
           plain_operands(*a) == plain_operands(*b);
  }
};

/// Walks the graph in order, knowing what each enclosing region has computed so far.
class CommonNodes {
 public:
  int64_t merge_all(const Region& body) {
    visit(body, {});
    return merged_;
  }

 private:
  using Table = std::unordered_set<Node*, Computation, Computation>;

  /// `sibling` is what the other side of a branch computes. What both sides compute runs in any
  /// case, so it moves out. Returns what is left in this region.
  Table visit(const Region& region, Table sibling) {
    const std::vector<Node*> nodes = region.nodes();
    tables_.emplace_back(nodes.size());
    for (Node* node : nodes) {
      if (!node->regions().empty()) {
        Table first = visit(node->region(0), {});
        if (node->op() == Op::if_) visit(node->region(1), std::move(first));
      } else if (!node->has(trait::impure)) {
        if (auto twin = sibling.extract(node)) {
          twin.value()->move_to(*region.outer(), region.owner());
          tables_[tables_.size() - 2].insert(std::move(twin));
        }
        if (!merge(*node)) tables_.back().insert(node);
      }
    }
    Table own = std::move(tables_.back());
    tables_.pop_back();
    return own;
  }

  bool merge(Node& node) {
    for (const Table& table : tables_) {
      const auto earlier = table.find(&node);
      if (earlier == table.end()) continue;
      for (Value* result : node.outputs()) {
        result->replace_uses_with((*earlier)->output(result->index()));
      }
      node.erase();
      ++merged_;
      return true;
    }
    return false;
  }

  std::vector<Table> tables_;
  int64_t merged_ = 0;
};

int64_t common_subexpressions(Module& module, Tier /*allowed*/) {
  return CommonNodes().merge_all(module.body());
}

uint64_t hash_of_all(const Constant& constant) {
  uint64_t hash = 0;
  constant.for_each_piece([&](std::span<const std::byte> piece) {
    const std::string_view bytes(reinterpret_cast<const char*>(piece.data()), piece.size());
    hash = hash * 31 + std::hash<std::string_view>()(bytes);
  });
  return hash;
}

bool allows_byte_inputs(const Constant& constant) {
  return constant.quantization() != nullptr && constant.quantization()->allows_byte_inputs;
}

/// Only constants whose samples agree are read whole.
int64_t dedupe_initializers(Module& module, Tier /*allowed*/) {
  const Values constants = module.constants();
  std::unordered_map<uint64_t, Value*> first_by_sample(constants.size());
  std::unordered_map<uint64_t, Value*> first_by_contents;
  int64_t merged = 0;
  for (Value* value : constants) {
    const Constant& constant = *value->constant();
    // Equal weights stay apart unless their products may round alike. A file stores them once.
    const uint64_t sample = constant.hash() + (allows_byte_inputs(constant) ? 1 : 0);
    Value* first = first_by_sample.emplace(sample, value).first->second;
    if (first != value && *first->constant() != constant) {
      first = first_by_contents.emplace(sample ^ hash_of_all(constant), value).first->second;
      if (first != value && *first->constant() != constant) continue;
    }
    if (first == value) continue;
    value->replace_uses_with(*first);
    ++merged;
  }
  return merged;
}

/// Returns the sizes and a few of the elements of a matrix, or of its transpose.
std::vector<double> probes(const Constant& matrix, bool transposed) {
  constexpr int64_t count = 8;
  const int64_t rows = matrix.shape()[transposed ? 1 : 0];
  const int64_t columns = matrix.shape()[transposed ? 0 : 1];
  std::vector<double> key{static_cast<double>(rows), static_cast<double>(columns)};
  for (int64_t probe = 0; probe < count; ++probe) {
    const int64_t row = rows * probe / count;
    const int64_t column = columns * (count - 1 - probe) / count;
    const double element = matrix.real(transposed ? column * rows + row : row * columns + column);
    key.push_back(std::isnan(element) ? 0 : element);
  }
  return key;
}

bool is_dense_weight(const Use& use) { return use.user->op() == Op::dense && use.operand == 1; }

/// Has every `dense` with these weights read `stored`, as a plain matrix, instead.
void read_in_place(const Value& weights, Value& stored) {
  for (const Use use : std::vector(weights.uses().begin(), weights.uses().end())) {
    if (!is_dense_weight(use)) continue;
    Node& dense = *use.user;
    Builder builder(dense);
    Value& product =
        builder.emit(Op::matmul, {dense.input(0), stored}, {{"transpose_b", &weights == &stored}});
    dense.output().replace_uses_with(emit_epilogue(builder, product, dense));
    dense.erase();
  }
}

/// Panels suit one orientation only. So where products read a large matrix both ways, it is stored
/// plain, and they pack it piece by piece as they run.
int64_t tie_transposes(Module& module, Tier /*allowed*/) {
  constexpr int64_t least_elements = 16384;
  std::map<std::vector<double>, Value*> earlier;
  int64_t tied = 0;
  for (Value* value : module.constants()) {
    const Constant& matrix = *value->constant();
    if (matrix.element() != ElementType::f32 || matrix.shape().size() != 2 ||
        matrix.count() < least_elements || matrix.quantization() != nullptr) {
      continue;
    }
    const auto match = earlier.find(probes(matrix, true));
    if (match == earlier.end()) {
      earlier.emplace(probes(matrix, false), value);
      continue;
    }
    Value* kept = match->second;
    Value* dropped = value;
    if (!std::ranges::all_of(dropped->uses(), is_dense_weight)) std::swap(kept, dropped);
    if (!std::ranges::all_of(dropped->uses(), is_dense_weight) ||
        kept->constant()->transposed(std::array<int64_t, 2>{1, 0}) != *dropped->constant()) {
      continue;
    }
    read_in_place(*kept, *kept);
    read_in_place(*dropped, *kept);
    earlier.erase(match);
    ++tied;
  }
  return tied;
}

}  // namespace

std::vector<Rule> sharing_rules() {
  return {
      graph_pass("dedupe-initializers",
                 "constants with the same type, shape and bits -> the first of them",
                 dedupe_initializers),
      graph_pass("common-subexpressions",
                 "a node like an earlier one, in any scope that it can see -> that one",
                 common_subexpressions),
      graph_pass("tie-transposes",
                 "dense(x, W) beside a use of transpose(W) -> matmul on the one matrix",
                 tie_transposes, Phase::finish, Tier::rounding),
  };
}

}  // namespace pith
