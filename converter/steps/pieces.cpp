#include "converter/steps/pieces.h"

#include <fmt/format.h>

#include <algorithm>

#include "converter/steps/causality.h"
#include "optimizer/ir/formula.h"
#include "optimizer/ir/inference.h"
#include "optimizer/passes/close_regions.h"

namespace pith {
namespace {

/// Whether the tokens have one number, or always fit one piece.
bool is_short(const Module& module, const Decoder& decoder, int64_t piece) {
  const std::map<size_t, SizeRange>& ranges = module.inputs[decoder.tokens].ranges;
  return decoder.added.is_constant() ||
         (ranges.contains(token_axis) && ranges.at(token_axis).most <= piece);
}

/// Only the nodes of the main graph have their needs checked before a run, and named well.
void keep_demands(Module& module) {
  for (const Node* node : module.body().nodes()) {
    for (const Alternatives& ways : open_requirements(*node)) {
      Condition any = false;
      for (const Size way : ways) any = any | Condition(way);
      module.demands.push_back(
          {any, std::string(node->origins.empty() ? name_of(node->op()) : node->origins[0])});
    }
  }
}

/// Returns what the loop starts with in the place of an output that no piece reads.
Value& placeholder(Builder& builder, const Type& type) {
  Values shape;
  for (const Size size : *type.shape) {
    Value* known = builder.sizes({&size, 1}, Values());
    shape.push_back(known != nullptr ? known : &builder.integers({0}));
  }
  return builder.emit(Op::expand, {builder.scalar(type.element, 0), builder.concat(shape, 0)});
}

/// A cache gets its room at once. Else it would leave a buffer behind each time that it moves.
Value& first_value(Builder& builder, const Value& result, size_t output, Value& added) {
  const Module& module = builder.module();
  const auto state = std::ranges::find(module.states, output, &Module::State::output);
  if (state == module.states.end()) return placeholder(builder, result.type);
  Value& input = module.body().argument(state->input);
  const bool grows_in_place = result.producer(Op::append) != nullptr;
  return grows_in_place ? builder.emit(Op::reserve, {input, added}) : input;
}

void read_within(const Region& region, Value& outer, Value& inner) {
  const std::vector uses(outer.uses().begin(), outer.uses().end());
  for (const auto [user, operand] : uses) {
    if (region.contains(user->parent()) && user != inner.producer())
      user->set_input(operand, &inner);
  }
}

}  // namespace

std::optional<Pieces> plan_pieces(const Module& module, const StepOptions& options,
                                  std::span<const size_t> by_token,
                                  std::vector<std::string>& warnings) {
  const int64_t length =
      std::min(options.piece.value_or(Pieces::usual_length), limits::tensor_bytes);
  if (options.piece > 0 && !options.tokens_only) {
    throw Error(ErrorKind::usage, "--piece needs --tokens-only");
  }
  if (length == 0 || !options.tokens_only) return std::nullopt;
  const std::optional<Decoder> decoder = find_decoder(module);
  if (decoder && is_short(module, *decoder, length)) return std::nullopt;
  const std::optional<std::string> doubt =
      decoder ? doubt_causality(module, *decoder, by_token) : "no cache grows by concatenation";
  if (!doubt) return Pieces{decoder->tokens, length};
  if (options.piece) {
    throw Error(ErrorKind::usage, "--piece might change the results: {}{}", *doubt,
                options.last_position ? "" : ". Try --last-position");
  }
  if (options.last_position) {
    warnings.push_back(fmt::format(
        "a long prompt goes through whole, since {}. --piece 0 says that this is fine", *doubt));
  }
  return std::nullopt;
}

void run_in_pieces(Module& module, const Pieces& pieces) {
  keep_demands(module);
  Region& main = module.body();
  const Values results = main.results();
  main.last()->erase();
  Builder outer(main);
  outer.origins = {"the pieces of the prompt"};
  Builder inner = outer.nested();
  Region& body = inner.region();
  const std::vector<Node*> nodes = main.nodes();
  for (Node* node : nodes) node->move_to(body, nullptr);

  const Formula tokens(outer, main.argument(pieces.tokens));
  const Formula added = tokens.size(token_axis).squeeze({0});
  const auto length = static_cast<double>(pieces.length);
  Value& always = outer.scalar(ElementType::boolean, 1);
  Values operands = {maximum((added + (length - 1)) / length, 1), always};
  Value& trip = body.add_argument(Type::tensor(ElementType::i64, {}));
  for (size_t output = 0; output < results.size(); ++output) {
    operands.push_back(&first_value(outer, *results[output], output, added));
    body.add_argument(operands.back()->type);
  }
  for (const Module::State& state : module.states) {
    read_within(body, main.argument(state.input), body.argument(1 + state.output));
  }
  Builder start(*nodes.front());
  start.origins = outer.origins;
  const Formula first = (Formula(start, trip) * length).unsqueeze({0});
  read_within(body, tokens, tokens.within(start).slice(token_axis, first, first + length));

  Values yielded = results;
  yielded.insert(yielded.begin(), &always);
  inner.yield(yielded);
  Node& loop = module.make_node(Op::loop, operands);
  loop.add_region(body);
  for (Value* output : outer.insert(loop).outputs()) output->type = results[output->index()]->type;
  outer.yield(loop.outputs());
  close_regions(module);
}

}  // namespace pith
