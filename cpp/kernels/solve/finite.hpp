#pragma once

#include <optional>

#include "kernels/solve/graph.hpp"
#include "kernels/solve/solution.hpp"

namespace prl {

// Any problem, if its states mix fast. Success also proves that no loop is free or pays.
std::optional<Solution> solve_by_mixing(const Problem& problem, double tolerance, Team& team);

// Solves a component that has loops, as a problem of its own.
using LoopSolver = std::function<Solution(const Problem&, double tolerance)>;

// Any problem, component by component. Nothing if some value is not finite.
std::optional<Solution> solve_by_components(const Problem& problem, double tolerance, const LoopSolver& solve_loops,
                                            const Context& context);

// A problem that is discounted, or in which every loop loses and every state has a policy that ends.
Solution solve_finite(const Problem& problem, double tolerance, const Context& context);

}  // namespace prl
