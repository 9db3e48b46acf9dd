#pragma once

#include "kernels/solve/loops.hpp"
#include "kernels/solve/solution.hpp"

namespace prl {

struct LoopRewards {
  Vector<Index> paying;  // pairs that, taken for ever where they are given, earn without limit; or `no_pair`
  Mask balanced;         // states of loops whose best mean reward cannot be told from zero
};

// Finds the sign of each loop's best mean reward. No loop may be free.
LoopRewards weigh_loops(const Problem& problem, const Predecessors& before, const Loops& loops, const Context& context);

// Gives states without a pair one of the `allowed` that can bring them closer to a state that has one.
void steer(Vector<Index>& policy, const Predecessors& before, const Mask& allowed, Team& team);

}  // namespace prl
