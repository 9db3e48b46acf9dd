#pragma once

#include "kernels/solve/graph.hpp"

namespace prl {

// A problem made of some of another's pairs, on the same numbering of states.
struct Reduction {
  Problem problem;
  Vector<Index> source;  // each pair in the other problem; `no_pair` for one that stops and pays nothing
};

// Keeps the marked pairs. Each state hands its pairs, and the moves into it, to the state `merged_into` names.
// The states in `may_stop` gain a pair that stops. Both lists may be empty.
Reduction reduce(const Problem& problem, const Predecessors& before, const Mask& keep, View<Index> merged_into,
                 View<Index> may_stop);

}  // namespace prl
