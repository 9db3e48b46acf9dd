#pragma once

#include <optional>

#include "kernels/solve/solution.hpp"

namespace prl {

// The best values and a policy that earns them. The error bound is within the tolerance if that can be proven.
// The default tolerance is 1e-8 of the largest mean reward, but at most 1e-6.
Solution solve(const Problem& problem, std::optional<double> requested, const Context& context);

struct Horizon {
  Values value, previous;
  Vector<Index> policy;
};

// Exactly `sweeps` synchronous sweeps from `start`, or from zero if that is empty.
Horizon sweep(const Problem& problem, View<double> start, Count sweeps, Team& team);

}  // namespace prl
