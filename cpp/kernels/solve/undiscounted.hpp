#pragma once

#include "kernels/solve/solution.hpp"

namespace prl {

// Any problem at gamma 1: free loops are merged and infinite states set aside, which leaves a finite problem.
Solution solve_undiscounted(const Problem& problem, double tolerance, const Context& context);

}  // namespace prl
