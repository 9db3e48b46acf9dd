#pragma once

#include "core/pack.hpp"
#include "kernels/traces.hpp"
#include "kernels/walk.hpp"

namespace prl {

struct LearnerOptions {
  enum class Method { td, direct, adp } method;
  View<double> initial;
  bool first_reward;
  StepSize alpha;
  double lam;
  TraceKind traces;
};

struct Experiment {
  const World& world;
  View<double> truth;
  View<Index> scored;  // the states whose error counts
  double gamma;
  Count episodes, runs;
  std::vector<LearnerOptions> learners;

  template <class Value, class ValueOf>
  Value squared_error(const ValueOf& value_of) const {
    Value squares{};
    for (const Index s : scored) {
      const Value error = -truth[s] + value_of(s);
      squares = squares + error * error;
    }
    return squares;
  }
};

// Over runs, the mean of the RMS error and the sum of its squared deviations, laid out as [episode][learner].
// Run r plays the episodes from r * episodes on.
struct Curves {
  Vector<double> mean, squared_deviations;
};

Curves learning_curves(const Experiment& experiment, Team& team);

}  // namespace prl
