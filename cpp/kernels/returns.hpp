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
};

Sums sum_returns(const Steps& steps, const Completion& completion, double gamma, bool first_visit, Team& team);

// Row i becomes itself plus `factor[i]` times the new row i - 1.
void recurrence(std::span<double> rows, View<double> factor, Team& team);

struct Agreement {
  Vector<Count> episodes, lead;
};

// For each state, the episodes that visit it, and by how many the commonest first return leads (Boyer and Moore's
// vote).
Agreement agreement(const Steps& steps, View<double> returns, double tolerance, Team& team);

}  // namespace prl
