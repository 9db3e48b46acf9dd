#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// Episode e counts up to step `stop[e]`, and its last counted step is paid `tail[e]` more. Both may be empty.
// The sums of states that occur past a stop mean nothing.
struct Completion {
  View<Count> stop;
  View<double> tail;
};

// Each state's summed rewards-to-go and, if only first visits count, how many there were.
struct Sums {
  Vector<double> total;
  Vector<Count> episodes;
  Vector<double> of_episodes;  // the return from each episode's first step
};

Sums sum_returns(const Steps& steps, const Completion& completion, double gamma, bool first_visit, Team& team);

struct Returns {
  Vector<double> of_step;
  double lowest, highest;
};

Returns returns(const Steps& steps, const Completion& completion, double gamma, Team& team);

// Whether each step is its episode's first in its state.
Mask first_visits(const Steps& steps, Team& team);

// Row i becomes itself plus `factor[i]` times the new row i - 1.
void recurrence(std::span<double> rows, View<double> factor, Team& team);

}  // namespace prl
