#pragma once

#include <memory>

#include "kernels/curves/curves.hpp"

namespace prl {

// Runs go side by side, because each update within a run has to wait for the one before.
inline constexpr int seats = 8;

// Learns in up to `seats` runs at a time, from finished episodes given as the sides that their dice showed.
class Learner {
 public:
  virtual ~Learner() = default;
  virtual void forget() = 0;

  // Takes one episode for each run in hand. Writes the summed squared errors after it into `squares[seat][learner]`.
  virtual void learn(View<View<Index>> episodes, double* squares) = 0;
};

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team);

}  // namespace prl
