#include "converter/state/first_shapes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "converter/ports/names.h"
#include "converter/state/flow.h"
#include "converter/state/size_uses.h"

namespace pith {
namespace {

using Bond = SizeUses::Bond;
using Answer = std::optional<Size>;

/// An open axis of a state.
struct Unknown {
  SizeKey key() const { return symbol.expression(); }

  const Module::State& state;
  size_t axis;
  Size symbol;
  /// That axis of the output, on each way on which it is not empty.
  std::vector<Size> next = {};
};

/// Tries the rules in their order. What one settles may let an earlier one settle more.
class Solver {
 public:
  explicit Solver(const Module& module) : module_(module), uses_(module) {
    for (const Value* input : module.body().arguments()) {
      const bool is_state =
          std::ranges::count(module.states, input->index(), &Module::State::input) > 0;
      if (!is_state && input->type.is_tensor() && input->type.ranked()) add_given(input->type);
    }
    for (const Module::State& state : module.states) add_unknowns(state);
  }

  void solve() {
    constexpr std::array rules = {&Solver::size_of_default,
                                  &Solver::growing_cache,
                                  &Solver::demanded_size,
                                  &Solver::placeholder,
                                  &Solver::size_that_it_meets,
                                  &Solver::attention_cache,
                                  &Solver::size_of_output,
                                  &Solver::steady_size,
                                  &Solver::left_context,
                                  &Solver::only_size_that_works,
                                  &Solver::queue,
                                  &Solver::broadcast_zero,
                                  &Solver::namesake,
                                  &Solver::batch,
                                  &Solver::least_allowed};
    do {
      connect();
    } while (std::ranges::any_of(rules, [&](Rule rule) { return apply(rule); }));
  }

  Answer first_size(Size size) const {
    size = resolved(size);
    return is_known(size) ? Answer(size) : std::nullopt;
  }

 private:
  using Rule = Answer (Solver::*)(const Unknown&) const;

  struct Neighbour {
    Size size;
    Bond bond;
  };

  void add_given(const Type& type) {
    given_.insert(given_.end(), type.shape->begin(), type.shape->end());
    if (!leading_size_ && type.rank() > 0) leading_size_ = type.size(0);
  }

  void add_unknowns(const Module::State& state) {
    const Type& type = module_.body().argument(state.input).type;
    for (size_t axis = 0; axis < type.rank(); ++axis) {
      if (type.size(axis).is_constant()) continue;
      Unknown& unknown = unknowns_.emplace_back(Unknown{state, axis, type.size(axis)});
      state_symbols_.insert(unknown.key());
      for (const Value* form : forms_of(*module_.body().results()[state.output])) {
        if (form->type.has_rank(type.rank()) && !form->type.is_surely_empty()) {
          unknown.next.push_back(form->type.size(axis));
        }
      }
    }
  }

  bool apply(Rule rule) {
    const size_t before = solved_.size();
    for (const Unknown& unknown : unknowns_) {
      if (solved_.contains(unknown.key())) continue;
      if (const Answer answer = (this->*rule)(unknown)) solved_.emplace(unknown.key(), *answer);
    }
    return solved_.size() > before;
  }

  // Sizes ----------------------------------------------------------------------------------------

  Size resolved(Size size) const {
    return substitute(size, [&](Size symbol) {
      const auto found = solved_.find(symbol.expression());
      return found != solved_.end() ? found->second : symbol;
    });
  }

  bool is_given(Size symbol) const { return std::ranges::count(given_, symbol) > 0; }

  bool is_known(Size size) const {
    return !size.is_invalid() && std::ranges::all_of(symbols_in(size), [&](SizeKey symbol) {
      return is_given(Size(*symbol));
    });
  }

  /// Returns what a size is if the unknown has this value.
  Size assuming(Size size, const Unknown& unknown, Size value) const {
    return substitute(resolved(size),
                      [&](Size symbol) { return symbol == unknown.symbol ? value : symbol; });
  }

  /// Also assumes that the other inputs are `chunk` long on every open axis.
  Size in_trial(Size size, const Unknown& unknown, int64_t value, int64_t chunk) const {
    return substitute(assuming(size, unknown, value),
                      [&](Size symbol) { return is_given(symbol) ? chunk : symbol; });
  }

  /// Whether runs leave its length as they find it, so that the first length is the lasting one.
  bool keeps_its_length(const Unknown& unknown) const {
    return !unknown.next.empty() && std::ranges::all_of(unknown.next, [&](Size next) {
      return in_trial(next, unknown, 900, 32) == 900 && in_trial(next, unknown, 901, 32) == 901;
    });
  }

  /// Returns the length of the result, if all of the axis is concatenated with something.
  Answer joined(const Unknown& unknown) const {
    const auto whole = uses_.lengthened.find(unknown.key());
    if (whole == uses_.lengthened.end()) return std::nullopt;
    const bool is_all = !symbols_in(whole->second - unknown.symbol).contains(unknown.key());
    return is_all ? Answer(whole->second) : std::nullopt;
  }

  /// Returns the length that runs bring the axis to and keep it at, however long their chunks are.
  Answer capacity(const Unknown& unknown) const {
    for (const Size next : unknown.next) {
      const Answer most = capacity_in_trial(unknown, next, 32);
      if (most && most == capacity_in_trial(unknown, next, 48)) return most;
    }
    return std::nullopt;
  }

  Answer capacity_in_trial(const Unknown& unknown, Size next, int64_t chunk) const {
    const auto after = [&](int64_t length) { return in_trial(next, unknown, length, chunk); };
    for (int64_t length = 1; length <= int64_t{1} << 24; length *= 2) {
      const Size most = after(length);
      if (!most.is_constant()) break;
      if (most.value() >= length || most.value() <= 0 || after(most.value()) != most) continue;
      // A queue may have a limit too, but it hands entries on before it is full.
      const Answer whole = joined(unknown);
      if (whole && after(0) != min(most, in_trial(*whole, unknown, 0, chunk))) break;
      return most;
    }
    return std::nullopt;
  }

  // Links ----------------------------------------------------------------------------------------

  void connect() {
    neighbours_.clear();
    for (const auto& [first, second, bond] : uses_.links) {
      const Size a = resolved(first);
      const Size b = resolved(second);
      if (a == b || a.is_invalid() || b.is_invalid()) continue;
      if (!a.is_constant()) neighbours_[a.expression()].push_back({b, bond});
      if (!b.is_constant()) neighbours_[b.expression()].push_back({a, bond});
      if (bond == Bond::region) continue;
      // cache + t - 2 = t links the cache to 2.
      for (const Size difference : {a - b, b - a}) {
        const std::optional<SizeOperation> sum = last_operation(difference);
        if (!sum || sum->step != SizeStep::add) continue;
        const Size root = 0 - sum->operands[1];
        if (root.constant() > 0) neighbours_[sum->operands[0].expression()].push_back({root, bond});
      }
    }
  }

  /// Returns the sizes that chains of links up to this bond lead to, the nearest first. A known one
  /// ends a chain.
  std::vector<Size> linked_to(const Unknown& unknown, Bond loosest) const {
    std::vector<Size> found = {unknown.symbol};
    std::set<SizeKey> seen = {unknown.key()};
    for (size_t index = 0; index < found.size(); ++index) {
      const auto around = neighbours_.find(found[index].expression());
      if (around == neighbours_.end() || is_known(found[index])) continue;
      for (const auto [size, bond] : around->second) {
        // Anything broadcasts against 1.
        if (bond > loosest || (bond != Bond::demand && size == 1)) continue;
        if (size.is_constant() || seen.insert(size.expression()).second) found.push_back(size);
      }
    }
    return found;
  }

  /// Whether links lead to any size but the states' own.
  bool is_bound(const Unknown& unknown, Bond loosest) const {
    return !std::ranges::all_of(linked_to(unknown, loosest), [&](Size size) {
      return state_symbols_.contains(size.expression());
    });
  }

  /// Prefers a number or an input's size to a formula.
  Answer known_link(const Unknown& unknown, Bond loosest) const {
    Answer formula;
    for (const Size size : linked_to(unknown, loosest)) {
      if (!is_known(size)) continue;
      if (!last_operation(size)) return size;
      if (!formula) formula = max(size, 0);
    }
    return formula;
  }

  // Rules ----------------------------------------------------------------------------------------

  Answer size_of_default(const Unknown& unknown) const {
    const std::optional<Constant>& fallback = module_.inputs[unknown.state.input].default_value;
    return fallback ? Answer(fallback->shape()[unknown.axis]) : std::nullopt;
  }

  /// The output is all of the input and more, or the graph keeps track of which entries are filled.
  /// Convolutions over it still need their context.
  Answer growing_cache(const Unknown& unknown) const {
    const Answer whole = joined(unknown);
    const bool grows = whole && (std::ranges::count(unknown.next, *whole) > 0 ||
                                 uses_.indexed.contains(unknown.key()));
    return grows ? Answer(left_context(unknown).value_or(0)) : std::nullopt;
  }

  Answer demanded_size(const Unknown& unknown) const { return known_link(unknown, Bond::demand); }

  /// The first run makes an encoder's cache, and does not read it.
  Answer placeholder(const Unknown& unknown) const {
    return unknown.state.ignores_empty && uses_.attended.contains(unknown.key()) ? Answer(0)
                                                                                 : std::nullopt;
  }

  Answer size_that_it_meets(const Unknown& unknown) const {
    const Answer broadcast = known_link(unknown, Bond::broadcast);
    // A branch that lengthens it says nothing of what another leaves.
    return broadcast || uses_.lengthened.contains(unknown.key())
               ? broadcast
               : known_link(unknown, Bond::region);
  }

  /// Keys of zeros would draw attention.
  Answer attention_cache(const Unknown& unknown) const {
    const bool is_cache =
        uses_.attended.contains(unknown.key()) && uses_.lengthened.contains(unknown.key());
    return is_cache && !keeps_its_length(unknown) ? Answer(0) : std::nullopt;
  }

  Answer size_of_output(const Unknown& unknown) const {
    if (unknown.state.ignores_empty || uses_.averaged.contains(unknown.key())) return std::nullopt;
    for (const Size next : unknown.next) {
      if (const Answer size = first_size(next)) return max(*size, 0);
    }
    return std::nullopt;
  }

  /// Runs keep the newest entries up to some number, or put it together from parts of fixed sizes.
  Answer steady_size(const Unknown& unknown) const {
    return uses_.averaged.contains(unknown.key()) ? std::nullopt : capacity(unknown);
  }

  /// Returns the length at which causal convolutions give one frame for each new one.
  Answer left_context(const Unknown& unknown) const {
    if (!uses_.lengthened.contains(unknown.key()) || !uses_.windowed.contains(unknown.key())) {
      return std::nullopt;
    }
    const Size frames = assuming(uses_.lengthened.at(unknown.key()), unknown, 0);
    for (const Size left : uses_.windowed.at(unknown.key()) | std::views::reverse) {
      const Size lost = frames - assuming(left, unknown, 0);
      if (lost.constant() > 0 && assuming(left, unknown, lost) == frames) return lost;
    }
    return std::nullopt;
  }

  /// Solves an equation in the unknown alone by trying small sizes.
  Answer only_size_that_works(const Unknown& unknown) const {
    constexpr int64_t most_tried = 1024;
    for (const auto& [a, b, bond] : uses_.links) {
      const Size difference = resolved(a - b);
      if (bond == Bond::region || symbols_in(difference) != std::set{unknown.key()}) continue;
      if (bond == Bond::broadcast && (resolved(a) == 1 || resolved(b) == 1)) continue;
      std::vector<int64_t> roots;
      for (int64_t size = 0; size <= most_tried && roots.size() < 2; ++size) {
        if (assuming(difference, unknown, size) == 0) roots.push_back(size);
      }
      if (roots.size() == 1) return roots[0];
    }
    return std::nullopt;
  }

  /// Runs add to it, and take from it what they can use.
  Answer queue(const Unknown& unknown) const {
    if (!joined(unknown) || uses_.windowed.contains(unknown.key())) return std::nullopt;
    const bool has_full_length =
        std::ranges::any_of(unknown.next, &Size::is_constant) || capacity(unknown);
    return has_full_length || keeps_its_length(unknown) ? std::nullopt : Answer(0);
  }

  /// It is only broadcast, to a size that the data decide. One zero then does for any number.
  Answer broadcast_zero(const Unknown& unknown) const {
    const bool is_spread = !is_bound(unknown, Bond::demand) && is_bound(unknown, Bond::broadcast);
    return is_spread && !uses_.lengthened.contains(unknown.key()) ? Answer(1) : std::nullopt;
  }

  Answer namesake(const Unknown& unknown) const {
    const std::string_view name = name_of(unknown.symbol);
    const auto found = std::ranges::find(given_, name, [](Size size) { return name_of(size); });
    return !name.empty() && found != given_.end() ? Answer(*found) : std::nullopt;
  }

  /// No link leads to a batch that is fixed at 1, nor past a branch whose results differ in rank.
  Answer batch(const Unknown& unknown) const {
    const auto is_named_batch = [](Size size) { return mentions(name_of(size), {"batch"}); };
    const bool is_named = is_named_batch(unknown.symbol);
    const size_t rank = module_.body().argument(unknown.state.input).type.rank();
    const bool is_placed = unknown.axis < 2 && unknown.axis + 1 < rank &&
                           !uses_.lengthened.contains(unknown.key()) &&
                           !uses_.attended.contains(unknown.key());
    if (!is_named && !is_placed) return std::nullopt;
    const bool is_demanded =
        is_bound(unknown, Bond::demand) ||
        PortFlow(module_).tie(unknown.state.output, unknown.state.input) == Tie::cell;
    if (!is_demanded && uses_.beside_one.contains(unknown.key())) return 1;
    const auto other = std::ranges::find_if(given_, is_named_batch);
    if ((is_named || is_demanded) && other != given_.end()) return *other;
    // A guess that an operator checks makes a run fail, if it is wrong.
    const Size leading = leading_size_.value_or(1);
    const bool is_safe = is_demanded || (unknown.axis == 0 && (is_named || leading == 1));
    return is_safe ? Answer(leading) : std::nullopt;
  }

  /// The user has given a range, or the zeros are not read.
  Answer least_allowed(const Unknown& unknown) const {
    const Module::State& state = unknown.state;
    const Module::Input& port = module_.inputs[state.input];
    if (port.ranges.contains(unknown.axis)) return port.ranges.at(unknown.axis).least;
    const bool is_unread =
        state.ignores_empty || module_.body().argument(state.input).uses().empty();
    return is_unread ? Answer(0) : std::nullopt;
  }

  const Module& module_;
  const SizeUses uses_;
  /// The sizes of the inputs that are no state, and the first of them.
  std::vector<Size> given_;
  Answer leading_size_;
  std::vector<Unknown> unknowns_;
  std::set<SizeKey> state_symbols_;
  std::map<SizeKey, Size> solved_;
  /// The links, with what is solved put in.
  std::map<SizeKey, std::vector<Neighbour>> neighbours_;
};

}  // namespace

std::vector<FirstShape> find_first_shapes(const Module& module) {
  Solver solver(module);
  solver.solve();
  std::vector<FirstShape> shapes;
  for (const Module::State& state : module.states) {
    FirstShape& shape = shapes.emplace_back();
    for (const Size size : *module.body().argument(state.input).type.shape) {
      shape.push_back(solver.first_size(size));
    }
  }
  return shapes;
}

}  // namespace pith
