#include "optimizer/passes/cache_uses.h"

namespace pith {

bool is_attended(Use use) {
  return use.user->op() == Op::attention && (use.operand == 1 || use.operand == 2);
}

bool extends_cache(const Node& node) {
  return node.op() == Op::extend_cache ||
         (node.op() == Op::append && node.attributes().flag("several"));
}

void replace_node(Node& node, Value& replacement) {
  if (replacement.constant() == nullptr) replacement.name = node.output().name;
  node.output().replace_uses_with(replacement);
  node.erase();
}

bool reread_sizes(Node& reader, FunctionRef<std::optional<SizeSource>(SizeSource)> redirect) {
  if (!reader.has(trait::shape_only) || !reader.output().contents) return false;
  const auto find = [&](Size size) -> std::optional<SizeSource> {
    for (const auto values : {reader.inputs(), reader.module().body().arguments()}) {
      const std::optional<SizeSource> found = find_axis(values, size);
      if (const auto source = found ? redirect(*found) : found) return source;
    }
    return std::nullopt;
  };
  Builder builder(reader);
  Value* sizes = builder.sizes(*reader.output().contents, find, reader.output().type.has_rank(0));
  if (sizes != nullptr) replace_node(reader, *sizes);
  return sizes != nullptr;
}

bool reread_sizes(Use use, Value& stored) {
  const Value& view = use.user->input(use.operand);
  return reread_sizes(*use.user, [&](SizeSource source) -> std::optional<SizeSource> {
    if (source.value != &view) return source;
    return find_axis(Values{stored}, view.type.size(source.axis));
  });
}

bool bypass(Value& view, FunctionRef<bool(Use)> take_over) {
  // Each success takes uses off the list, which reorders it.
  for (size_t next = 0; next < view.uses().size();) {
    next = take_over(view.uses()[next]) ? 0 : next + 1;
  }
  if (!view.uses().empty()) return false;
  view.producer()->erase();
  return true;
}

}  // namespace pith
