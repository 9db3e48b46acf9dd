#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// The arrays of a `Table` whose weights are counts and whose rewards are means.
struct Counts {
  Vector<Index> first_pair, action, first_outcome, target;
  Vector<double> weight, reward;
};

Counts count(const Steps& steps, Team& team);

// Outcomes that were counted before, in any order and with repeats.
struct Counted {
  View<Index> state, action, target;
  View<double> weight, reward;
  Index n_states, n_actions;
};

Counts merge_counts(const Counted& counted, Team& team);

}  // namespace prl
