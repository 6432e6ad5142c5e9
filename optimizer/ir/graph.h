// The IR: one SSA graph of values, nodes and nested regions, from import to writing.
//
// A region uses outer values directly, and constants belong to the module, so a value's use list
// covers every scope. The module owns everything; what is erased stays addressable, and says so.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "optimizer/ir/constant.h"
#include "optimizer/ir/fold_budget.h"
#include "optimizer/ir/type.h"
#include "runtime_stub/base/function_ref.h"
#include "schema/math.h"
#include "schema/operators.h"

namespace pith {

class Module;
class Node;
class Region;

struct Use {
  Node* user;
  size_t operand;
};

/// A node's result, a region's argument or a constant.
class Value {
 public:
  Value(size_t id, std::pmr::memory_resource* memory) : id_(id), uses_(memory) {}
  Value(const Value&) = delete;

  ElementType element() const { return type.element; }
  /// Returns null unless this is a result.
  Node* producer() const { return producer_; }
  /// Returns null unless this is a result of that operator.
  Node* producer(Op op) const;
  /// Returns where it is defined, or null for a constant.
  Region* region() const;
  /// Its position among its node's results or its region's arguments.
  size_t index() const { return index_; }
  const Constant* constant() const { return constant_.get(); }
  /// Ids are unique in the module, and dense.
  size_t id() const { return id_; }

  /// The uses are in no particular order, and include yields and nested regions.
  std::span<const Use> uses() const { return uses_; }
  /// The node that has all of its uses, if there is one.
  Node* only_user() const;
  void replace_uses_with(Value& other);

  Type type;
  /// The elements of a small integer or boolean tensor that is not a constant. See `contents_of`.
  std::optional<std::vector<Size>> contents;
  /// This is only a label, which may be empty or shared.
  std::string name;

 private:
  friend class Module;
  friend class Node;
  friend class Region;

  Node* producer_ = nullptr;
  Region* region_ = nullptr;
  size_t index_ = 0;
  size_t id_;
  std::unique_ptr<const Constant> constant_;
  std::pmr::vector<Use> uses_;
};

/// A list of values in which an absent operand is null. `{x, nullptr, *y}` makes one.
struct Values : std::vector<Value*> {
  struct Entry {
    Entry(Value& value) : value(&value) {}
    Entry(Value* value) : value(value) {}
    Value* value;
  };

  Values() = default;
  Values(std::initializer_list<Entry> entries);
  Values(std::span<Value* const> values) : vector(values.begin(), values.end()) {}
  Values(std::vector<Value*> values) : vector(std::move(values)) {}
};

class Node {
 public:
  Node(size_t id, std::pmr::memory_resource* memory)
      : inputs_(memory), use_indices_(memory), outputs_(memory), id_(id) {}
  Node(const Node&) = delete;

  Op op() const { return op_; }
  bool has(trait::Trait trait) const { return pith::has(op_, trait); }
  /// They are canonical: see `canonicalize`.
  const Attributes& attributes() const { return attributes_; }

  std::span<Value* const> inputs() const { return inputs_; }
  Value& input(size_t index) const { return *inputs_[index]; }
  Value* optional_input(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : nullptr;
  }
  std::span<Value* const> outputs() const { return outputs_; }
  Value& output(size_t index = 0) const { return *outputs_[index]; }
  /// The regions are then and else; a loop's body; or a while's condition and body.
  std::span<Region* const> regions() const { return regions_; }
  Region& region(size_t index = 0) const { return *regions_[index]; }

  Module& module() const { return *module_; }
  Region* parent() const { return parent_; }
  Node* previous() const { return previous_; }
  Node* next() const { return next_; }
  bool erased() const { return erased_; }
  /// Both nodes must be in one region.
  bool is_before(const Node& other) const { return position_ < other.position_; }
  /// Ids are unique in the module, and dense.
  size_t id() const { return id_; }

  void set_input(size_t index, Value* value);
  void set_inputs(const Values& values);
  Value& add_output(Type type);
  /// Drops the results, all unused, at the positions that are marked.
  void drop_outputs(const std::vector<bool>& dropped);
  void add_region(Region& region);
  /// Hands the regions back, to become another node's.
  std::vector<Region*> release_regions();

  /// Puts it in `region` before `next`, or at the end if that is null.
  void move_to(Region& region, Node* next);
  /// Its results must be unused. Erases its regions too.
  void erase();

  /// The source nodes that it came from, for messages. The first is the main one.
  std::vector<std::string_view> origins;

 private:
  friend class Module;
  friend class Region;
  friend class Value;

  void unlink();
  void take_position();

  Op op_ = Op::identity;
  bool erased_ = false;
  Attributes attributes_;
  std::pmr::vector<Value*> inputs_;
  /// Where each operand's entry is in its value's use list, to remove it in constant time.
  std::pmr::vector<size_t> use_indices_;
  std::pmr::vector<Value*> outputs_;
  std::vector<Region*> regions_;
  Module* module_ = nullptr;
  Region* parent_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  uint64_t position_ = 0;
  size_t id_;
};

/// Arguments, and nodes in execution order. Once whole, its last node is a `yield` or a `fail`.
class Region {
 public:
  Region() = default;
  Region(const Region&) = delete;

  Module& module() const { return *module_; }
  /// Returns null for the module's body, and for a region that is still being built.
  Node* owner() const { return owner_; }
  /// The region that encloses it, also while it is being built.
  Region* outer() const { return owner_ != nullptr ? owner_->parent() : outer_; }
  /// Whether `other` is this region or nested in it. Null is not.
  bool contains(const Region* other) const;

  std::span<Value* const> arguments() const { return arguments_; }
  Value& argument(size_t index) const { return *arguments_[index]; }
  Value& add_argument(Type type);
  /// Drops the arguments, all unused, at the positions that are marked.
  void drop_arguments(const std::vector<bool>& dropped);

  Node* first() const { return first_; }
  Node* last() const { return last_; }
  /// Returns a snapshot, so the region may change while it is walked.
  std::vector<Node*> nodes() const;
  bool fails() const { return last_ != nullptr && last_->op() == Op::fail; }
  /// Returns what it yields, which is nothing if it fails.
  std::span<Value* const> results() const { return last_->inputs(); }

  /// Erases every node.
  void clear();

 private:
  friend class Module;
  friend class Node;

  Module* module_ = nullptr;
  Node* owner_ = nullptr;
  Region* outer_ = nullptr;
  std::vector<Value*> arguments_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

/// What may be done to a weight tensor once the rules are done with it.
enum class Narrowing : uint8_t {
  none,
  /// Integers, with a float32 range for each output channel or part of one.
  to_integers,
  /// Float16, or integers whose ranges are that.
  to_halves,
};

/// The sizes that an axis may have, both ends included.
struct SizeRange {
  bool operator==(const SizeRange&) const = default;

  int64_t least = 0;
  int64_t most = limits::tensor_bytes;
};

class Module {
 public:
  struct Input {
    std::string name;
    /// What the input is when the caller gives none.
    std::optional<Constant> default_value = {};
    /// The range within which the device is to hold a size, for the axes that have one.
    std::map<size_t, SizeRange> ranges = {};
  };

  /// An output that becomes an input of the next run.
  struct State {
    size_t input;
    size_t output;
    /// Numbers, and sizes of the inputs that are no state. Empty if the app must set the state.
    std::vector<Size> initial_shape;
    /// Whether an output without elements leaves it as it is.
    bool ignores_empty = false;
    /// The body takes and yields the tensor with this axis moved to the front.
    std::optional<size_t> growing_axis = {};
    /// The type of its ports' elements, where the body takes and yields it after `recode_cache`.
    std::optional<ElementType> port_element = {};
    /// Unless it is 0, the body drops entries, and a new entry needs this many up to itself.
    int64_t window = 0;
  };

  /// Something that the inputs' sizes must meet, though no operator needs it.
  struct Demand {
    Condition condition;
    /// What needs it, for the message that refuses a run.
    std::string origin;
  };

  /// An observer is told of each node that a change may have made dead or open to a rewrite.
  class Observer {
   public:
    virtual void touched(Node& node) = 0;

   protected:
    ~Observer() = default;
  };

  Module();
  Module(const Module&) = delete;

  /// Its arguments are the model's inputs, and it yields the outputs.
  Region& body() const { return *body_; }
  SizeAlgebra& sizes() const { return *sizes_; }

  Value& add_input(Input input, Type type);
  /// Small constants are interned: equal ones are one value.
  Value& constant(const Constant& constant);
  /// Returns the constants that are used, in order of creation.
  Values constants() const;
  /// Makes an empty region that is to belong to a node of `outer`.
  Region& make_region(Region& outer);
  /// Makes a node without results that is in no region yet. Most code wants `Builder` instead.
  Node& make_node(Op op, const Values& inputs, Attributes attributes = {});
  /// These count erased ones too, so every id is below these.
  size_t node_count() const { return nodes_.size(); }
  size_t value_count() const { return values_.size(); }
  /// Keeps the text of an origin alive.
  std::string_view intern(std::string text);

  /// Returns an independent graph that shares constants' elements and symbols.
  std::unique_ptr<Module> clone() const;

  std::vector<Input> inputs;
  std::vector<std::string> output_names;
  std::vector<State> states;
  std::vector<Demand> demands;
  std::vector<std::pair<std::string, std::string>> metadata;
  /// What it was optimized under, which holds for its kernels too.
  Math math = Math::safe;
  /// Whether an overflow of half floats is part of its meaning, as in a float16 source.
  bool allows_infinity = false;
  FoldBudget fold_budget;
  Provenance provenance;
  /// Tells what becomes of weights of a shape. It is empty where all stay as they are.
  std::function<Narrowing(const Shape&)> narrowing;
  Observer* observer = nullptr;

 private:
  friend class Node;
  friend class Region;

  Value& make_value(Type type);
  void touch(Node* node) const;

  std::shared_ptr<SizeAlgebra> sizes_;
  std::shared_ptr<std::deque<std::string>> texts_;
  /// Each lies together with its lists, so that a walk over a large graph reads memory in order.
  std::pmr::monotonic_buffer_resource value_memory_;
  std::pmr::monotonic_buffer_resource node_memory_;
  std::pmr::deque<Value> values_{&value_memory_};
  std::pmr::deque<Node> nodes_{&node_memory_};
  std::deque<Region> regions_;
  Values constants_;
  std::unordered_multimap<uint64_t, Value*> small_constants_;
  Region* body_;
};

/// Visits the nodes of a region at every depth, each before those in its own regions. `visit` may
/// change the graph; nodes that it erases are skipped, and new ones are not visited.
void walk(const Region& region, FunctionRef<void(Node&)> visit);

}  // namespace pith
