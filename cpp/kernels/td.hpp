#pragma once

#include "core/team.hpp"
#include "kernels/traces.hpp"

namespace prl {

struct TdRule {
  StepSize alpha;
  double gamma, lam;
  TraceKind traces;
};

// Updates `value`, whose element -1 is zero, in log order. `visits` are those before this log.
// `history`, if given, gains each update's step size, value before, target and value after.
void td(const Steps& steps, double* value, View<Count> visits, const TdRule& rule, Count passes,
        Vector<double>* history, Team& team);

}  // namespace prl
