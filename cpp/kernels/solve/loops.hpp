#pragma once

#include "kernels/solve/graph.hpp"

namespace prl {

// The maximal end components: the largest sets of states among which a policy can circle for ever.
struct Loops {
  Mask inside;       // for each pair: does it keep to its state's loop?
  Vector<Index> of;  // for each state: one state that stands for its loop, or itself if it is in none

  bool any() const { return std::ranges::count(inside, 1) > 0; }
};

// Only the `allowed` pairs may be used.
Loops find_loops(const Problem& problem, const Predecessors& before, const Mask& allowed, Team& team);

}  // namespace prl
