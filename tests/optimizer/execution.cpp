#include "tests/optimizer/execution.h"

#include <cmath>
#include <pith/pith.hpp>
#include <random>

#include "converter/pith/reader.h"
#include "converter/pith/writer.h"
#include "optimizer/ir/verifier.h"
#include "optimizer/passes/close_regions.h"

namespace pith {
namespace {

Constant seeded_tensor(ElementType element, const Shape& shape, std::mt19937& random) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    const auto draw = static_cast<double>(random() % (is_real(element) ? 1 << 20 : 6));
    value = is_real(element) ? draw / (1 << 18) - 2
                             : std::fmod(draw, element == ElementType::boolean ? 2 : 3);
  }
  return Constant::of_reals(element, shape, values);
}

Constant copy_of(const TensorView& tensor) {
  return Constant::copy(static_cast<ElementType>(tensor.type), Shape(tensor.sizes()), tensor.data);
}

std::vector<Constant> items_of(const Session& session, size_t output, const Type& type) {
  if (!session.has_output(output)) return {};
  if (type.is_tensor() || type.container == Container::optional) {
    return {copy_of(*session.get_output(output))};
  }
  std::vector<Constant> items;
  for (const pith_tensor& item : *session.get_sequence(output)) items.push_back(copy_of(item));
  return items;
}

std::vector<std::byte> file_of(const Module& module) {
  const std::unique_ptr<Module> closed = module.clone();
  close_regions(*closed);
  verify(*closed);
  return write_pith(*closed);
}

testing::AssertionResult agree(const Constant& actual, const Constant& expected, double tolerance) {
  if (actual.element() != expected.element() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << to_string(Type::tensor(actual.element(), actual.shape())) << " instead of "
           << to_string(Type::tensor(expected.element(), expected.shape()));
  }
  double largest = 0;
  for (const double value : expected.reals()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (int64_t i = 0; i < actual.count(); ++i) {
    const double a = actual.real(i);
    const double b = expected.real(i);
    const bool same = !is_real(actual.element()) ? actual.integer(i) == expected.integer(i)
                      : std::isnan(b)            ? std::isnan(a)
                      : tolerance == 0           ? a == b && std::signbit(a) == std::signbit(b)
                                                 : a == b || std::abs(a - b) <= tolerance * largest;
    if (!same) return testing::AssertionFailure() << a << " instead of " << b << " at " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace

std::vector<std::optional<Constant>> seeded_inputs(const Module& module, uint32_t seed,
                                                   const std::map<std::string, int64_t>& sizes) {
  std::mt19937 random(seed);
  std::map<std::string, int64_t> chosen = sizes;
  const auto choose = [&](Size size) {
    if (size.is_constant()) return size.value();
    return chosen.emplace(to_string(size), 2 + random() % 3).first->second;
  };
  std::vector<std::optional<Constant>> inputs;
  for (const Value* input : module.body().arguments()) {
    Shape shape;
    for (const Size size : input->type.shape.value_or(std::vector<Size>{3})) {
      shape.push_back(choose(size));
    }
    inputs.emplace_back(seeded_tensor(input->element(), shape, random));
    if (module.inputs[input->index()].default_value) inputs.back().reset();
  }
  return inputs;
}

Execution execute(const Module& module, const std::vector<std::optional<Constant>>& inputs) {
  const std::vector<std::byte> file = file_of(module);
  const Result<Model> model = Model::load(file);
  if (!model) throw std::runtime_error(model.message());
  Session session = *Session::create(*model);

  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    const Constant& input = *inputs[index];
    const TensorView tensor(static_cast<pith_type>(input.element()), input.shape(), input.data());
    const Container container = module.body().argument(index).type.container;
    const std::vector<pith_tensor> items(3, tensor);
    const Result<> set = container == Container::tensor || container == Container::optional
                             ? session.set_input(index, tensor)
                             : session.set_sequence(index, items);
    if (!set) return {{}, set.message()};
  }
  Execution execution{.error = session.run().message()};
  for (size_t index = 0; execution.error.empty() && index < model->output_count(); ++index) {
    execution.outputs.push_back(items_of(session, index, module.body().results()[index]->type));
  }
  return execution;
}

Execution execute_read_back(const Module& module,
                            const std::vector<std::optional<Constant>>& inputs) {
  const std::vector<std::byte> file = file_of(module);
  return execute(*read_graph(*Model::load(file)).module, inputs);
}

testing::AssertionResult agree(const Execution& actual, const Execution& expected,
                               double tolerance) {
  if (!actual.error.empty()) return testing::AssertionFailure() << "it fails: " << actual.error;
  for (size_t output = 0; output < expected.outputs.size(); ++output) {
    const std::vector<Constant>& items = actual.outputs.at(output);
    if (items.size() != expected.outputs[output].size()) {
      return testing::AssertionFailure() << items.size() << " items in output " << output;
    }
    for (size_t item = 0; item < items.size(); ++item) {
      auto result = agree(items[item], expected.outputs[output][item], tolerance);
      if (!result) return result << " in output " << output;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace pith
