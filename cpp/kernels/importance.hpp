// Per-decision importance sampling: sums over each visit and every step after it, by the lag between the two.
#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// A visit's weight at a lag is its `share` times the ratios of its steps up to there. Its cohort's cells begin at
// `first[cohort]`, one for each lag and one more. No more than `most` lags count.
struct Lags {
  View<double> ratio;
  View<Index> cohort;
  View<double> share;
  View<Index> first;
  Count most;
};

// In each cell: the weights; the weighted, discounted rewards; and the last weights of the visits that have just ended.
struct LagSums {
  Vector<double> alive, paid, ended;
  Vector<double> whole;  // four for each cohort, over its episodes: their number, shares, weights and squared weights
};

// An episode's whole weight in a cohort is that of its first visit, `reach` lags on.
struct WholeWeights {
  View<bool> is_first;
  View<Count> copies;
  Count reach;
};

LagSums sum_by_lag(const Steps& steps, const Lags& lags, double gamma, const WholeWeights& whole, Team& team);

// For each visit, what it adds to those three, with a factor for each cell.
Vector<double> weigh_by_lag(const Steps& steps, const Lags& lags, double gamma, View<double> per_reward,
                            View<double> per_weight, View<double> once_ended, Team& team);

}  // namespace prl
