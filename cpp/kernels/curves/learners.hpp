#pragma once

#include <memory>

#include "kernels/curves/curves.hpp"

namespace prl {

// One run of some of an experiment's learners, which take in an episode at a time.
class Learner {
 public:
  virtual ~Learner() = default;
  virtual void reset() = 0;

  // An episode is the columns of the alias tables that it drew. Each learner writes its own element of
  // `squared_errors`.
  virtual void learn(View<Index> episode, double* squared_errors) = 0;
};

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, View<Index> members, Team& team);

// TD learners side by side, one in each lane of a pack.
template <int Lanes>
struct TdLanes {
  using Value = Pack<Lanes>;

  const Experiment& experiment;
  View<Index> members;

  template <class Of>
  Value each(const Of& of) const {
    return Value::of([&](int lane) { return lane < length(members) ? of(experiment.learners[members[lane]]) : 0; });
  }

  Value initial(Count state) const {
    return each([&](const LearnerOptions& options) { return options.initial[state]; });
  }

  template <class ValueOf>
  void score(const ValueOf& value_of, double* squared_errors) const {
    const Value squares = experiment.squared_error<Value>(value_of);
    for (int lane = 0; lane < length(members); ++lane) squared_errors[members[lane]] = squares[lane];
  }
};

}  // namespace prl
