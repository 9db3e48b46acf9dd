#pragma once

#include <memory>

#include "kernels/curves/curves.hpp"

namespace prl {

// Learns from one finished episode at a time, given as the faces that its dice showed.
class Learner {
 public:
  virtual ~Learner() = default;
  virtual void forget() = 0;

  // Writes the RMS error after the episode into this learner's places in `errors`.
  virtual void learn(View<Index> episode, double* errors) = 0;
};

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team);

}  // namespace prl
