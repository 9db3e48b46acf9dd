// Sums and products along strata. Those of one cohort are consecutive, from `first[cohort]` on.
#pragma once

#include "core/team.hpp"

namespace prl {

// The censoring weight of each stratum's closed steps: one over the Kaplan-Meier chance of not yet being censored.
// `later` is the weight of the steps that outlast the stratum's open ones.
Vector<double> censoring_weights(View<Index> first, View<double> open, View<double> later, Team& team);

// In each row, the sum over each stratum and the earlier ones of its cohort or, `backward`, the later ones.
Vector<double> running_sums(View<Index> first, View<double> matrix, bool backward, Team& team);

}  // namespace prl
