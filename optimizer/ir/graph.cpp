#include "optimizer/ir/graph.h"

#include <algorithm>
#include <stdexcept>

#include "optimizer/errors/error.h"

namespace pith {
namespace {

/// Nodes are numbered with gaps, so that inserting one seldom renumbers its region.
constexpr uint64_t position_spacing = uint64_t{1} << 38;
constexpr uint64_t position_step = uint64_t{1} << 18;

constexpr int64_t most_interned_elements = 16;

}  // namespace

Values::Values(std::initializer_list<Entry> entries) {
  reserve(entries.size());
  for (const Entry entry : entries) push_back(entry.value);
}

Node* Value::producer(Op op) const {
  return producer_ != nullptr && producer_->op() == op ? producer_ : nullptr;
}

Region* Value::region() const { return producer_ != nullptr ? producer_->parent() : region_; }

Node* Value::only_user() const {
  if (uses_.empty()) return nullptr;
  const auto is_first = [&](const Use& use) { return use.user == uses_.front().user; };
  return std::ranges::all_of(uses_, is_first) ? uses_.front().user : nullptr;
}

void Value::replace_uses_with(Value& other) {
  while (this != &other && !uses_.empty()) {
    uses_.back().user->set_input(uses_.back().operand, &other);
  }
}

void Node::set_input(size_t index, Value* value) {
  if (Value* old = inputs_[index]) {
    const Use moved = old->uses_.back();
    old->uses_[use_indices_[index]] = moved;
    moved.user->use_indices_[moved.operand] = use_indices_[index];
    old->uses_.pop_back();
    if (old->uses_.empty() && old->region() != nullptr) {
      module_->touch(old->producer_ != nullptr ? old->producer_ : old->region()->owner());
    }
  }
  inputs_[index] = value;
  if (value != nullptr) {
    use_indices_[index] = value->uses_.size();
    value->uses_.push_back({this, index});
  }
  module_->touch(this);
}

void Node::set_inputs(const Values& values) {
  for (size_t index = 0; index < inputs_.size(); ++index) set_input(index, nullptr);
  inputs_.assign(values.size(), nullptr);
  use_indices_.resize(values.size());
  for (size_t index = 0; index < values.size(); ++index) set_input(index, values[index]);
}

Value& Node::add_output(Type type) {
  Value& value = module_->make_value(std::move(type));
  value.producer_ = this;
  value.index_ = outputs_.size();
  return *outputs_.emplace_back(&value);
}

void Node::drop_outputs(const std::vector<bool>& dropped) {
  std::erase_if(outputs_, [&](const Value* value) { return dropped[value->index_]; });
  for (size_t index = 0; index < outputs_.size(); ++index) outputs_[index]->index_ = index;
}

void Node::add_region(Region& region) {
  region.owner_ = this;
  regions_.push_back(&region);
}

std::vector<Region*> Node::release_regions() {
  for (Region* region : regions_) {
    region->outer_ = parent_;
    region->owner_ = nullptr;
  }
  return std::exchange(regions_, {});
}

void Node::unlink() {
  if (parent_ == nullptr) return;
  (previous_ != nullptr ? previous_->next_ : parent_->first_) = next_;
  (next_ != nullptr ? next_->previous_ : parent_->last_) = previous_;
  parent_ = nullptr;
  previous_ = next_ = nullptr;
}

void Node::take_position() {
  const uint64_t low = previous_ != nullptr ? previous_->position_ : 0;
  const uint64_t room = (next_ != nullptr ? next_->position_ : UINT64_MAX) - low;
  position_ = low + std::min(room / 2, next_ != nullptr ? position_step : position_spacing);
  if (room >= 2) return;
  uint64_t position = 0;
  for (Node* node = parent_->first_; node != nullptr; node = node->next_) {
    node->position_ = position += position_spacing;
  }
}

void Node::move_to(Region& region, Node* next) {
  unlink();
  parent_ = &region;
  next_ = next;
  previous_ = next != nullptr ? next->previous_ : region.last_;
  (previous_ != nullptr ? previous_->next_ : region.first_) = this;
  (next_ != nullptr ? next_->previous_ : region.last_) = this;
  take_position();
  module_->touch(this);
}

void Node::erase() {
  erased_ = true;
  for (Region* region : regions_) region->clear();
  set_inputs({});
  unlink();
  attributes_ = {};
}

bool Region::contains(const Region* other) const {
  while (other != nullptr && other != this) other = other->outer();
  return other != nullptr;
}

Value& Region::add_argument(Type type) {
  Value& value = module_->make_value(std::move(type));
  value.region_ = this;
  value.index_ = arguments_.size();
  return *arguments_.emplace_back(&value);
}

void Region::drop_arguments(const std::vector<bool>& dropped) {
  std::erase_if(arguments_, [&](const Value* value) { return dropped[value->index_]; });
  for (size_t index = 0; index < arguments_.size(); ++index) arguments_[index]->index_ = index;
}

std::vector<Node*> Region::nodes() const {
  std::vector<Node*> list;
  for (Node* node = first_; node != nullptr; node = node->next()) list.push_back(node);
  return list;
}

void Region::clear() {
  while (last_ != nullptr) last_->erase();
}

Module::Module()
    : sizes_(std::make_shared<SizeAlgebra>()),
      texts_(std::make_shared<std::deque<std::string>>()),
      body_(&regions_.emplace_back()) {
  body_->module_ = this;
}

Value& Module::add_input(Input input, Type type) {
  Value& value = body_->add_argument(std::move(type));
  value.name = input.name;
  inputs.push_back(std::move(input));
  return value;
}

Value& Module::constant(const Constant& constant) {
  // Equality does not see the integers behind a constant, which interning would lose.
  const bool small =
      constant.count() <= most_interned_elements && constant.quantization() == nullptr;
  const uint64_t hash = small ? constant.hash() : 0;
  if (small) {
    for (auto [entry, end] = small_constants_.equal_range(hash); entry != end; ++entry) {
      if (*entry->second->constant() == constant) return *entry->second;
    }
  }
  Value& value = make_value(Type::tensor(constant.element(), constant.shape()));
  value.constant_ = std::make_unique<Constant>(constant);
  if (small) small_constants_.emplace(hash, &value);
  return *constants_.emplace_back(&value);
}

Values Module::constants() const {
  Values used = constants_;
  std::erase_if(used, [](const Value* value) { return value->uses().empty(); });
  return used;
}

Region& Module::make_region(Region& outer) {
  Region& region = regions_.emplace_back();
  region.module_ = this;
  region.outer_ = &outer;
  return region;
}

Node& Module::make_node(Op op, const Values& inputs, Attributes attributes) {
  if (const auto wrong = canonicalize(op, attributes)) {
    throw std::logic_error(std::string(name_of(op)) + " cannot have this " + std::string(*wrong));
  }
  Values present = inputs;
  while (present.size() > info(op).required_operands && present.back() == nullptr) {
    present.pop_back();
  }
  Node& node = nodes_.emplace_back(nodes_.size(), &node_memory_);
  node.op_ = op;
  node.attributes_ = std::move(attributes);
  node.module_ = this;
  node.set_inputs(present);
  return node;
}

std::string_view Module::intern(std::string text) { return texts_->emplace_back(std::move(text)); }

Value& Module::make_value(Type type) {
  Value& value = values_.emplace_back(values_.size(), &value_memory_);
  value.type = std::move(type);
  return value;
}

void Module::touch(Node* node) const {
  if (observer != nullptr && node != nullptr && !node->erased()) observer->touched(*node);
}

void walk(const Region& region, FunctionRef<void(Node&)> visit) {
  for (Node* node : region.nodes()) {
    if (!node->erased()) visit(*node);
    for (size_t index = 0; !node->erased() && index < node->regions().size(); ++index) {
      walk(node->region(index), visit);
    }
  }
}

}  // namespace pith
