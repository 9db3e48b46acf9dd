// The reward within a horizon: from each visit of a log, and from each state of a semi-Markov chain.
#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// For each step, the rewards of the rows that begin before the horizon, and the time until its episode's record ends.
struct HorizonReturns {
  Vector<double> reward, watched;
};

// Without durations each step lasts 1. An episode that ends in state s at exactly the horizon is also paid its last
// reward, times `at_horizon[s]`.
HorizonReturns horizon_returns(const Steps& steps, double horizon, double gamma, View<double> at_horizon, Team& team);

// A state's moves on a grid of times, in order of `lag`: twice the grid steps that one lasts, rounded down, plus 1 if
// it ends between two points. What follows it is interpolated, with the weights `near` and `far`.
//
// `near`, `far`, `source` and `total` have a row for each version of the chain. `far` is empty if no move needs it.
// `source` is the reward that a state earns itself: with no time left, with just more than none, and then with one
// grid step more each, as far as it changes. `total` is what a state's weights and sources are divided by.
struct RenewalEquations {
  View<Index> first, target, lag;
  View<double> near, far, source, total;
  Count rows, grid_steps;

  Index n_states() const { return static_cast<Index>(first.size() - 1); }
};

// Each row's values with all the grid steps left. Time must pass, or the episode end, on every loop.
Vector<double> solve_renewal(const RenewalEquations& equations, Team& team);

}  // namespace prl
