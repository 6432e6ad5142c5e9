#include "converter/state/pairing.h"

#include <algorithm>
#include <map>
#include <set>

#include "converter/state/flow.h"
#include "converter/state/port_name.h"

namespace pith {
namespace {

using Ports = std::vector<size_t>;
using Numbers = std::vector<uint64_t>;

// What the evidence for a pair adds up to. Below `even` it is taken for the model's data.
constexpr int even = 0;
constexpr int hint = 1;
constexpr int strong = 2;

struct Candidate : PortPair {
  std::pair<int, int> rank() const { return {evidence, weaker_name}; }

  int evidence = even;
  /// What the plainer of its two names says. It puts "past_x" before "x" for "present_x".
  int weaker_name = even;
  /// It is false where the output might as well belong to another input.
  bool is_matched = true;
};

/// How the numbers of a family's outputs relate to those of its inputs.
enum class Counting : uint8_t { alike, shifted, unrelated };

/// The ports of one stem.
struct Family {
  Ports outputs;
  Ports inputs;
};

int evidence_in(const PortName& name) {
  return (name.says_state ? strong : even) + (name.says_step ? hint : even) +
         (name.says_store ? hint : even);
}

bool is_shaped_as_picture(const Type& type) {
  const auto is_colour = [](Size size) { return size == 1 || size == 3 || size == 4; };
  return type.has_rank(4) && (is_colour(type.size(1)) || type.size(3) == 3);
}

/// Returns the ports' distinct lists of numbers, in order.
std::vector<Numbers> numbering(const Ports& ports, const std::vector<PortName>& names) {
  std::set<Numbers> all;
  for (const size_t port : ports) all.insert(names[port].numbers);
  return {all.begin(), all.end()};
}

class PairFinder {
 public:
  explicit PairFinder(const Module& module) : module_(module), flow_(module) {
    for (const std::string& name : module.output_names) outputs_.emplace_back(name);
    for (const Module::Input& input : module.inputs) inputs_.emplace_back(input.name);
    for (const Module::State& state : module.states) take({state.output, state.input});
  }

  Pairing run() && {
    for (const auto& [stem, family] : families()) propose_within(family);
    choose_among_proposed();
    propose_across_families();
    choose_among_proposed();
    doubt_crossed_pairs();
    keep_an_input_to_feed();

    std::ranges::sort(chosen_, {}, &Candidate::output);
    Pairing pairing;
    for (const Candidate& pair : chosen_) {
      (pair.is_matched && pair.evidence > even ? pairing.settled : pairing.doubtful)
          .push_back(pair);
    }
    return pairing;
  }

 private:
  void take(PortPair pair) {
    taken_outputs_.insert(pair.output);
    taken_inputs_.insert(pair.input);
  }

  bool is_open(PortPair pair) const {
    return !taken_outputs_.contains(pair.output) && !taken_inputs_.contains(pair.input) &&
           can_carry(module_, pair);
  }

  /// One letter may mark an output: "hn" follows "h0" or "h". Beside an input that is named as
  /// state, so do "hy", "ht", "state_o" and WeNet's "r_att_cache".
  void drop_output_mark(PortName& name, const std::map<std::string, Ports>& inputs_by_stem) const {
    if (name.stem.size() < 2) return;
    const auto is_state = [&](const std::string& stem) {
      return inputs_by_stem.contains(stem) && inputs_[inputs_by_stem.at(stem).front()].says_state;
    };
    const std::string head = name.stem.substr(0, name.stem.size() - 1);
    const char last = name.stem.back();
    if (last == 'n' || ((last == 'y' || last == 't' || last == 'o') && is_state(head))) {
      name.stem = head;
      name.says_step = true;
    } else if (name.stem.starts_with('r') && is_state(name.stem.substr(1))) {
      name.stem.erase(0, 1);
    }
  }

  /// Leaves out the ports whose types suit none of the family's.
  std::map<std::string, Family> families() {
    std::map<std::string, Ports> by_stem;
    for (size_t input = 0; input < inputs_.size(); ++input) {
      by_stem[inputs_[input].stem].push_back(input);
    }
    std::map<std::string, Family> found;
    for (size_t output = 0; output < outputs_.size(); ++output) {
      PortName& name = outputs_[output];
      if (!by_stem.contains(name.stem)) drop_output_mark(name, by_stem);
      if (!by_stem.contains(name.stem)) continue;
      for (const size_t input : by_stem[name.stem]) {
        if (!is_open({output, input})) continue;
        Family& family = found[name.stem];
        if (std::ranges::count(family.outputs, output) == 0) family.outputs.push_back(output);
        if (std::ranges::count(family.inputs, input) == 0) family.inputs.push_back(input);
      }
    }
    return found;
  }

  /// Equal numbers go together only if both sides start counting alike. Otherwise their order does.
  void propose_within(const Family& family) {
    const std::vector<Numbers> given = numbering(family.outputs, outputs_);
    const std::vector<Numbers> taken = numbering(family.inputs, inputs_);
    const Counting counting = given.front() == taken.front() ? Counting::alike
                              : given.size() == taken.size() ? Counting::shifted
                                                             : Counting::unrelated;
    for (const size_t output : family.outputs) {
      const Numbers& own = outputs_[output].numbers;
      const auto place = std::ranges::find(given, own) - given.begin();
      propose_for(output, family.inputs, counting == Counting::shifted ? taken[place] : own,
                  counting);
    }
  }

  /// Whether each of two outputs owes nothing to the input that it is given, but to the other's.
  bool are_crossed(PortPair a, PortPair b) const {
    return !flow_.depends(a.output, a.input) && flow_.depends(a.output, b.input) &&
           !flow_.depends(b.output, b.input) && flow_.depends(b.output, a.input);
  }

  /// Their numbers alone would not tell them from pairs that were mixed up.
  void doubt_crossed_pairs() {
    for (Candidate& pair : chosen_) {
      if (flow_.depends(pair.output, pair.input)) continue;
      const auto crosses = [&](const Candidate& other) {
        return inputs_[other.input].stem == inputs_[pair.input].stem && are_crossed(pair, other);
      };
      if (std::ranges::any_of(chosen_, crosses)) pair.is_matched = false;
    }
  }

  /// Takes the input that has the `wanted` numbers, as far as the graph bears that out.
  void propose_for(size_t output, Ports inputs, const Numbers& wanted, Counting counting) {
    std::erase_if(inputs, [&](size_t input) { return !is_open({output, input}); });
    Ports named;
    Ports tied;
    for (const size_t input : inputs) {
      if (inputs_[input].numbers == wanted) named.push_back(input);
      if (flow_.tie(output, input) != Tie::none) tied.push_back(input);
    }
    const auto feeds = [&](size_t input) { return flow_.depends(output, input); };
    if (tied.size() == 1 && inputs_[tied[0]].numbers != wanted) {
      const bool overrules =
          flow_.tie(output, tied[0]) == Tie::cell ||
          (std::ranges::none_of(named, feeds) && (counting != Counting::alike || feeds(tied[0])));
      if (overrules) return propose({output, tied[0]}, true);
    }
    for (const size_t input : named) {
      propose({output, input},
              counting == Counting::alike || std::ranges::count(tied, input) > 0 ||
                  (counting == Counting::shifted && (inputs.size() == 1 || feeds(input))));
    }
  }

  /// Takes a cell's states whatever their names, and what else the graph ties to an input that is
  /// named as state. Where only both names speak for a pair, it is doubtful.
  void propose_across_families() {
    for (size_t output = 0; output < outputs_.size(); ++output) {
      for (size_t input = 0; input < inputs_.size(); ++input) {
        if (!is_open({output, input})) continue;
        const Tie tie = flow_.tie(output, input);
        const bool takes_state = inputs_[input].says_state;
        if (tie == Tie::cell || (takes_state && tie != Tie::none)) {
          propose({output, input}, true);
        } else if (takes_state && outputs_[output].says_state && flow_.depends(output, input) &&
                   module_.body().results()[output]->type == module_.body().argument(input).type) {
          propose({output, input}, false);
        }
      }
    }
  }

  void propose(PortPair pair, bool is_matched) {
    const int evidence = weigh(pair);
    const bool are_namesakes = outputs_[pair.output].numbers == inputs_[pair.input].numbers;
    if (evidence > even || (evidence == even && are_namesakes)) {
      const int weaker_name =
          std::min(evidence_in(outputs_[pair.output]), evidence_in(inputs_[pair.input]));
      proposed_.push_back({pair, evidence, weaker_name, is_matched});
    }
  }

  int weigh(PortPair pair) {
    const PortName& output = outputs_[pair.output];
    const PortName& input = inputs_[pair.input];
    const Tie tie = flow_.tie(pair.output, pair.input);
    int evidence = tie == Tie::cell ? strong + hint : tie != Tie::none ? hint : even;
    if (has_empty_form(*module_.body().results()[pair.output])) evidence += strong;
    evidence += std::max(evidence_in(output), evidence_in(input));
    const Type& type = module_.body().argument(pair.input).type;
    const bool is_named_as_data = output.says_data || input.says_data;
    const bool looks_like_picture = tie < Tie::delay && is_shaped_as_picture(type);
    if (is_named_as_data || looks_like_picture) evidence -= hint;
    return is_named_as_data && looks_like_picture ? std::min(evidence, even) : evidence;
  }

  /// Where pairs share a port, the one with the most evidence gets it.
  void choose_among_proposed() {
    std::ranges::stable_sort(proposed_, std::greater(), &Candidate::rank);
    for (const Candidate& pair : proposed_) {
      if (!is_open(pair)) continue;
      const auto is_rival = [&](const Candidate& other) {
        return (other.output == pair.output) != (other.input == pair.input) && is_open(other) &&
               other.rank() == pair.rank();
      };
      chosen_.push_back(pair);
      if (std::ranges::any_of(proposed_, is_rival)) chosen_.back().is_matched = false;
      take(pair);
    }
    proposed_.clear();
  }

  /// If every input has been paired, one is most likely what the app feeds.
  void keep_an_input_to_feed() {
    if (taken_inputs_.size() < inputs_.size()) return;
    if (std::ranges::count(chosen_, even, &Candidate::evidence) == 1) {
      chosen_.erase(std::ranges::find(chosen_, even, &Candidate::evidence));
      return;
    }
    for (Candidate& pair : chosen_) pair.is_matched &= pair.evidence >= strong;
  }

  const Module& module_;
  PortFlow flow_;
  std::vector<PortName> outputs_;
  std::vector<PortName> inputs_;
  std::set<size_t> taken_outputs_;
  std::set<size_t> taken_inputs_;
  std::vector<Candidate> proposed_;
  std::vector<Candidate> chosen_;
};

}  // namespace

bool can_carry(const Module& module, PortPair pair) {
  const Type& input = module.body().argument(pair.input).type;
  return input.is_tensor() && input.ranked() &&
         compatible(module.body().results()[pair.output]->type, input);
}

Pairing find_pairs(const Module& module) { return PairFinder(module).run(); }

}  // namespace pith
