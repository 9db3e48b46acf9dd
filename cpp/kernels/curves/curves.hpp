#pragma once

#include "kernels/update.hpp"
#include "kernels/walk.hpp"

namespace prl {

struct TdOptions {
  StepSize alpha;
  double lam;
  View<double> initial;
  bool first_reward;
};

struct Experiment {
  const World& world;
  View<double> truth;
  View<Index> scored;  // the states whose error counts
  double gamma;
  Count episodes, runs;
  std::vector<TdOptions> td;
  bool direct, adp;

  Count learners() const { return length(td) + direct + adp; }
};

// Over runs, the mean of the RMS error and the sum of its squared deviations, laid out as [episode][learner].
// The learners are those of `td`, then the direct one, then ADP. Run r plays the episodes from r * episodes on.
struct Curves {
  Vector<double> mean, squared_deviations;
};

Curves learning_curves(const Experiment& experiment, Team& team);

}  // namespace prl
