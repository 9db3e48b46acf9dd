#pragma once

#include "core/team.hpp"
#include "kernels/update.hpp"

namespace prl {

// Updates `value`, whose element -1 is zero, in log order. `visits` are those before this log.
void td(const Steps& steps, double* value, View<Count> visits, const StepSize& alpha, double gamma, double lam,
        Count passes, Team& team);

}  // namespace prl
