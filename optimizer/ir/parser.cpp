// Reads the IR from text.
#include <stdexcept>
#include <unordered_map>

#include "optimizer/ir/builder.h"
#include "optimizer/ir/literal_parser.h"
#include "optimizer/ir/spelling.h"
#include "optimizer/ir/text.h"
#include "optimizer/ir/verifier.h"

namespace pith {
namespace {

class Parser {
 public:
  Parser(std::string_view text, Module& module)
      : scanner_(text), literals_(scanner_, module.sizes()), module_(module) {}

  void parse() {
    scanner_.expect("graph");
    scanner_.expect("(");
    scanner_.list(")", [&] { parse_input(); });
    try {
      parse_nodes(module_.body(), 0);
      verify(module_);
    } catch (const TypeError& error) {
      scanner_.fail(error.what());
    } catch (const std::logic_error& error) {
      scanner_.fail(error.what());
    }
    if (scanner_.peek() != 0) scanner_.fail("expected the end");
  }

 private:
  std::string label() {
    scanner_.expect("%");
    return scanner_.name();
  }

  /// A later definition hides an earlier one, so sibling regions may reuse a label.
  void define(const std::string& label, Value& value) {
    value.name = label;
    values_[label] = &value;
  }

  void parse_input() {
    Module::Input input{label()};
    scanner_.expect(":");
    const Type type = literals_.type();
    if (scanner_.accept("=")) input.default_value = literals_.constant();
    if (const std::optional<Constant>& given = input.default_value;
        given && !compatible(type, Type::tensor(given->element(), given->shape()))) {
      scanner_.fail("the default does not have the input's type");
    }
    define(input.name, module_.add_input(input, type));
  }

  Value* operand() {
    if (scanner_.accept("_")) return nullptr;
    if (scanner_.peek() != '%') return &module_.constant(literals_.constant());
    last_label_ = label();
    const auto found = values_.find(last_label_);
    if (found == values_.end()) scanner_.fail(quoted_text(last_label_) + " is not defined");
    return found->second;
  }

  void parse_nodes(Region& region, int depth) {
    if (depth > limits::subgraph_depth) scanner_.fail("regions are nested too deeply");
    Builder builder(region);
    builder.folding = false;
    scanner_.expect("{");
    while (scanner_.peek_word() != "yield" && scanner_.peek_word() != "fail") {
      parse_definition(builder, depth);
    }
    if (scanner_.word() == "fail") {
      builder.insert(module_.make_node(Op::fail, {}, {{"message", scanner_.name()}}));
      return scanner_.expect("}");
    }
    Values results;
    scanner_.list("}", [&] {
      last_label_ = "output" + std::to_string(results.size());
      results.push_back(operand());
      if (results.back() == nullptr) scanner_.fail("a result cannot be absent");
      if (depth > 0) return;
      module_.output_names.push_back(scanner_.accept("as") ? scanner_.name() : last_label_);
    });
    builder.yield(results);
  }

  Region& parse_region(Builder& builder, int depth) {
    Region& region = builder.nested().region();
    if (scanner_.accept("(")) {
      scanner_.list(")", [&] {
        const std::string name = label();
        scanner_.expect(":");
        define(name, region.add_argument(literals_.type()));
      });
    }
    parse_nodes(region, depth + 1);
    return region;
  }

  void parse_definition(Builder& builder, int depth) {
    std::vector<std::string> labels;
    if (scanner_.peek() == '%') scanner_.list("=", [&] { labels.push_back(label()); });
    const bool is_constant = element_type_named(scanner_.peek_word()).has_value();
    const Values results = is_constant ? Values{operand()} : parse_node(builder, depth);
    if (results.size() != labels.size()) {
      scanner_.fail("expected " + std::to_string(results.size()) + " labels");
    }
    for (size_t index = 0; index < labels.size(); ++index) define(labels[index], *results[index]);
  }

  Values parse_node(Builder& builder, int depth) {
    const std::string_view name = scanner_.word();
    const std::optional<Op> op = operator_named(name);
    if (!op) scanner_.fail(quoted_text(name) + " is no operator");
    Values operands;
    scanner_.expect("(");
    scanner_.list(")", [&] { operands.push_back(operand()); });
    const Attributes attributes = literals_.attributes(*op);
    std::vector<Type> stated;
    for (bool more = scanner_.accept(":"); more; more = scanner_.accept(",")) {
      stated.push_back(literals_.type());
    }
    if (*op == Op::custom) return builder.emit_custom(operands, attributes, stated);
    const bool has_regions = *op == Op::if_ || *op == Op::loop || *op == Op::while_;
    const Values results = has_regions ? parse_control(builder, *op, operands, depth)
                                       : builder.emit_all(*op, operands, attributes);
    adopt(stated, results);
    return results;
  }

  Values parse_control(Builder& builder, Op op, const Values& operands, int depth) {
    Node& node = module_.make_node(op, operands);
    node.add_region(parse_region(builder, depth));
    if (op != Op::loop) node.add_region(parse_region(builder, depth));
    node.origins = {"in the text"};
    verify_signature(node);
    builder.insert(node);
    if (op == Op::while_) {
      const Region& body = node.region(1);
      for (size_t index = 0; index < body.results().size(); ++index) {
        node.add_output(join(node.input(index).type, body.argument(index).type, module_.sizes()));
      }
    }
    return node.outputs();
  }

  void adopt(const std::vector<Type>& stated, const Values& results) {
    for (size_t index = 0; index < stated.size(); ++index) {
      if (index == results.size()) scanner_.fail("there are more types than results");
      Type& type = results[index]->type;
      if (!compatible(type, stated[index])) {
        scanner_.fail("the result is " + to_string(type) + ", not " + to_string(stated[index]));
      }
      if (!type.fixed_shape()) type = stated[index];
    }
  }

  Scanner scanner_;
  LiteralParser literals_;
  Module& module_;
  std::unordered_map<std::string, Value*> values_;
  std::string last_label_;
};

}  // namespace

std::unique_ptr<Module> parse(std::string_view text) {
  auto module = std::make_unique<Module>();
  Parser(text, *module).parse();
  return module;
}

}  // namespace pith
