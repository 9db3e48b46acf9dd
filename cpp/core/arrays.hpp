// Views of the arrays that Python passes in. `_kernels/arrays.py` describes the layouts.
#pragma once

#include <algorithm>

#include "core/memory.hpp"

namespace prl {

// A step's target is its next state, or that state's complement if the step ends the episode.
inline bool ends(Index target) { return target < 0; }

// Where a target's value is kept in an array whose element -1 is zero.
inline Index value_slot(Index target) { return std::max(target, -1); }

// One value for each state, after a zero that ending steps lead to.
template <class Value>
class PaddedValues {
 public:
  explicit PaddedValues(Count n_states) : store_(n_states + 1, Value{}) {}
  Value* data() { return store_.data() + 1; }
  const Value* data() const { return store_.data() + 1; }
  Value& operator[](Count state) { return data()[state]; }
  const Value& operator[](Count state) const { return data()[state]; }
  std::span<Value> states() { return {data(), store_.size() - 1}; }

 private:
  Vector<Value> store_;
};
using Values = PaddedValues<double>;

// A byte a step where that is enough, and nothing where the log has no actions.
struct Actions {
  const std::uint8_t* narrow = nullptr;
  const Index* wide = nullptr;
  Index operator[](Count step) const { return narrow ? narrow[step] : wide ? wide[step] : 0; }
};

struct Steps {
  View<Count> offsets;
  View<Index> state;
  Actions action;
  View<double> reward;
  View<Index> last;
  Index n_states, n_actions;
  View<double> duration, discount;  // may be empty; a step's discount stands in for gamma

  Count episodes() const { return length(last); }
  Count size() const { return length(state); }
  Count episode_of(Count step) const { return std::ranges::upper_bound(offsets, step) - offsets.begin() - 1; }

  // The first episode of one of some parts that have about as many steps each.
  Count part_begin(Count part, Count parts) const { return episode_of(size() * part / parts); }
};

struct Table {
  View<Index> first_pair, action, first_outcome, target;
  View<double> weight, reward;

  Index n_states() const { return static_cast<Index>(first_pair.size() - 1); }
  Index n_pairs() const { return static_cast<Index>(first_outcome.size() - 1); }

  double total_weight(Index pair) const {
    double total = 0;
    for (Index k = first_outcome[pair]; k < first_outcome[pair + 1]; ++k) total += weight[k];
    return total;
  }
};

struct Choices {
  View<Index> first, pair;
  View<double> chance;

  Index size() const { return static_cast<Index>(first.size() - 1); }
};

// Where each state's outcomes start once its choices are mixed into one row.
inline Vector<Index> mixed_rows(const Table& table, const Choices& choices) {
  Vector<Index> first(choices.size() + 1);
  first[0] = 0;
  for (Index s = 0; s < choices.size(); ++s) {
    first[s + 1] = first[s];
    for (Index c = choices.first[s]; c < choices.first[s + 1]; ++c) {
      first[s + 1] += table.first_outcome[choices.pair[c] + 1] - table.first_outcome[choices.pair[c]];
    }
  }
  return first;
}

// A policy skips most of a table's rows, which defeats the processor's own prefetching.
inline void prefetch_choice(const Table& table, const Choices& choices, Count state) {
  if (state >= choices.size() || choices.first[state] == choices.first[state + 1]) return;
  const Index pair = choices.pair[choices.first[state]];
  for (const Index k : {table.first_outcome[pair], table.first_outcome[pair + 1] - 1}) {
    prefetch(&table.target[k]);
    prefetch(&table.weight[k]);
    prefetch(&table.reward[k]);
  }
}

// Calls `visit(pair, outcome, probability)` for all that can happen in a state.
template <class Visit>
void for_each_outcome(const Table& table, const Choices& choices, Count state, const Visit& visit) {
  prefetch_choice(table, choices, state + 8);
  for (Index c = choices.first[state]; c < choices.first[state + 1]; ++c) {
    const Index pair = choices.pair[c];
    const double share = choices.chance[c] / table.total_weight(pair);
    for (Index k = table.first_outcome[pair]; k < table.first_outcome[pair + 1]; ++k) {
      visit(pair, k, share * table.weight[k]);
    }
  }
}

}  // namespace prl
