#pragma once

#include <memory>

#include "kernels/curves/curves.hpp"

namespace prl {

// Runs go column by column, because each update within a run has to wait for the one before.
inline constexpr int run_lanes = 4;

// The next few episodes of each run in hand, as the columns of the alias tables that they drew.
struct Batch {
  static constexpr int longest = 16;
  std::vector<Index> episodes[run_lanes][longest];
  Count runs = 0, length = 0;

  // Where a learner's summed squared error after an episode belongs.
  static Count slot(Count run_lane, Count episode, Count learners) { return (run_lane * longest + episode) * learners; }
};

class Learner {
 public:
  virtual ~Learner() = default;
  virtual void reset() = 0;
  virtual void learn(const Batch& batch, double* squares) = 0;
};

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team);

}  // namespace prl
