#pragma once

#include "kernels/solve/graph.hpp"

namespace prl {

// A problem made of some of another's pairs, on the same numbering of states.
struct Reduction {
  Problem problem;
  Vector<Index> source;  // each pair in the other problem; `no_pair` for one that stops and pays nothing

  // Fills in the problem from `source`, with each target renumbered.
  template <class NewTarget>
  void copy_pairs(const Problem& from, Vector<Index> first_pair, const NewTarget& new_target) {
    auto& own = problem.own;
    problem.gamma = from.gamma;
    own.first_pair = std::move(first_pair);
    own.first_outcome.resize(source.size() + 1);
    own.first_outcome[0] = 0;
    for (Count i = 0; i < length(source); ++i) {
      const Count outcomes = source[i] == no_pair ? 1 : length(from.targets(source[i]));
      own.first_outcome[i + 1] = own.first_outcome[i] + static_cast<Index>(outcomes);
    }
    own.target.resize(own.first_outcome.back());
    own.weight.resize(own.first_outcome.back());
    problem.norm.resize(source.size());
    problem.pay.resize(source.size());
    for (Count i = 0; i < length(source); ++i) {
      const Index pair = source[i];
      problem.norm[i] = pair == no_pair ? 1 : from.norm[pair];
      problem.pay[i] = pair == no_pair ? Problem::Pay{0, 0} : from.pay[pair];
      for (Index at = own.first_outcome[i], k = pair == no_pair ? 0 : from.first_outcome[pair];
           at < own.first_outcome[i + 1]; ++at, ++k) {
        own.target[at] = pair == no_pair ? -1 : new_target(from.target[k]);
        own.weight[at] = pair == no_pair ? 1 : from.weight[k];
      }
    }
    problem.view_own();
  }
};

// Keeps the marked pairs. Each state hands its pairs, and the moves into it, to the state `merged_into` names.
// The states in `may_stop` gain a pair that stops. Both lists may be empty.
Reduction reduce(const Problem& problem, const Predecessors& before, const Mask& keep, View<Index> merged_into,
                 View<Index> may_stop);

}  // namespace prl
