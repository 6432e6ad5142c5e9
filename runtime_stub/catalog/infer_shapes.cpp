// Shape rules on the device, where every size is a number.
#include "runtime_stub/catalog/catalog.h"
#include "schema/number.h"

namespace pith::runtime {
namespace {

class ActualShapes final : public ShapeRule {
 public:
  ActualShapes(const Attributes& attributes, std::span<const Tensor* const> inputs,
               std::span<Tensor* const> outputs)
      : ShapeRule(attributes), inputs_(inputs), outputs_(outputs) {}

  size_t operand_count() const override { return inputs_.size(); }
  bool has(size_t operand) const override {
    return operand < inputs_.size() && inputs_[operand] != nullptr;
  }
  ElementType element(size_t operand) const override { return inputs_[operand]->element; }
  void set_element(size_t result, ElementType element) override {
    outputs_[result]->element = element;
  }
  Size unknown() override { return 0; }

 private:
  bool find_shape(size_t operand, Sizes& shape) override {
    for (const int64_t size : inputs_[operand]->shape) shape.push_back(size);
    return true;
  }

  void read_integers(size_t operand, size_t count, Sizes& integers) override {
    const Tensor& tensor = *inputs_[operand];
    for (size_t i = 0; i < count; ++i) {
      const std::byte* element = tensor.as<const std::byte>() + i * tensor.element_size();
      integers.push_back(load_integer(tensor.element, element));
    }
  }

  void store_shape(size_t result, const Sizes& sizes) override {
    Tensor& tensor = *outputs_[result];
    tensor.shape.resize(0);
    for (const Size size : sizes) tensor.shape.push_back(size.value());
    require(is_within_limits(tensor.element, tensor.shape),
            "a result of the shape {} is beyond the limit on a tensor's size", {sizes});
  }

  std::span<const Tensor* const> inputs_;
  std::span<Tensor* const> outputs_;
};

}  // namespace

Status infer_shapes(Op op, const Attributes& attributes, std::span<const Tensor* const> inputs,
                    std::span<Tensor* const> outputs) {
  if (has(op, trait::container)) return {};
  ActualShapes rule(attributes, inputs, outputs);
  for (const Tensor* input : inputs) {
    rule.require(input == nullptr || input->container == Container::tensor || op == Op::identity,
                 "an operand is a sequence or an optional, not a tensor");
  }
  for (Tensor* output : outputs) {
    output->element = rule.has(0) ? rule.element(0) : ElementType::none;
    output->container = rule.has(0) ? inputs[0]->container : Container::tensor;
  }
  if (rule.running()) find_kernel(op)->shape(rule);
  for (const Tensor* output : outputs) {
    rule.require(output->element != ElementType::none, "a result has no element type");
  }
  if (rule.failed()) return Status::error(StatusCode::invalid_input, "%s", rule.failure().c_str());
  return {};
}

}  // namespace pith::runtime
