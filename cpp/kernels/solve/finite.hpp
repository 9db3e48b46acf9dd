#pragma once

#include <optional>

#include "kernels/solve/graph.hpp"
#include "kernels/solve/solution.hpp"

namespace prl {

// Any problem, if its states mix fast. Success also proves that no loop is free or pays.
std::optional<Solution> solve_by_mixing(const Problem& problem, double tolerance, Team& team);

// A problem that is discounted, or in which every loop loses and every state has a policy that ends.
// `has_loops` says whether some policies never end.
Solution solve_by_components(const Problem& problem, const Predecessors& before, bool has_loops, double tolerance,
                             const Context& context);

}  // namespace prl
