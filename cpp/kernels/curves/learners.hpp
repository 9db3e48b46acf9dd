#pragma once

#include <memory>

#include "kernels/curves/curves.hpp"

namespace prl {

// Runs go side by side, because each update within a run has to wait for the one before.
inline constexpr int seats = 4;

// The next few episodes of each run in hand, as the sides that their dice showed.
struct Lesson {
  static constexpr int longest = 16;
  std::vector<Index> episodes[seats][longest];
  Count runs = 0, length = 0;

  // Where a learner's summed squared error after an episode belongs.
  static Count cell(Count seat, Count episode, Count learners) { return (seat * longest + episode) * learners; }
};

class Learner {
 public:
  virtual ~Learner() = default;
  virtual void forget() = 0;
  virtual void learn(const Lesson& lesson, double* squares) = 0;
};

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team);

}  // namespace prl
