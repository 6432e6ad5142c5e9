// Copies a module's graph.
#include "optimizer/ir/graph.h"

namespace pith {
namespace {

class Cloner {
 public:
  explicit Cloner(Module& target) : target_(target) {}

  void copy(const Region& source, Region& region) {
    for (const Value* argument : source.arguments()) {
      pair(*argument, region.add_argument(argument->type));
    }
    for (const Node* node : source.nodes()) copy(*node, region);
  }

 private:
  void copy(const Node& source, Region& region) {
    Values operands;
    for (const Value* input : source.inputs()) operands.push_back(counterpart(input));
    Node& node = target_.make_node(source.op(), operands, source.attributes());
    node.origins = source.origins;
    node.move_to(region, nullptr);
    for (const Region* nested : source.regions()) {
      node.add_region(target_.make_region(region));
      copy(*nested, *node.regions().back());
    }
    for (const Value* output : source.outputs()) pair(*output, node.add_output(output->type));
  }

  Value* counterpart(const Value* source) {
    if (source == nullptr) return nullptr;
    if (!copies_.contains(source)) pair(*source, target_.constant(*source->constant()));
    return copies_.at(source);
  }

  void pair(const Value& source, Value& copy) {
    copy.name = source.name;
    copy.contents = source.contents;
    copies_.emplace(&source, &copy);
  }

  Module& target_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace

std::unique_ptr<Module> Module::clone() const {
  auto copy = std::make_unique<Module>();
  copy->sizes_ = sizes_;
  copy->texts_ = texts_;
  copy->inputs = inputs;
  copy->output_names = output_names;
  copy->states = states;
  copy->demands = demands;
  copy->metadata = metadata;
  copy->math = math;
  copy->allows_infinity = allows_infinity;
  copy->fold_budget = fold_budget;
  copy->narrowing = narrowing;
  Cloner(*copy).copy(body(), copy->body());
  return copy;
}

}  // namespace pith
