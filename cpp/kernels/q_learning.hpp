#pragma once

#include "kernels/update.hpp"
#include "kernels/walk.hpp"

namespace prl {

// One entry for each state-action pair.
struct ActionValues {
  Vector<double> q;
  Vector<Count> visits;  // only of an agent that acts
  Mask tried;            // only in a log
};

// A step's pair is `first_pair[state] + action`. Pairs that the log never tries stay out of the maximum.
ActionValues q_from_steps(const Steps& steps, View<Index> first_pair, const StepSize& alpha, double gamma, Count passes,
                          Team& team);

// The world's moves are those of the pairs. An episode that reaches `patience` steps is an error.
ActionValues q_by_acting(const World& world, View<Index> first_pair, const StepSize& alpha, double gamma,
                         double epsilon, Count episodes, Count patience, Team& team);

// Each state's first pair of the greatest value, or -1 if all are NaN.
Vector<Index> best_pairs(View<Index> first_pair, View<double> q, Team& team);

}  // namespace prl
