// The proof of the error bound. It trusts nothing about how the values were found; docs/error-bound.md has the
// argument.
#pragma once

#include "kernels/solve/solution.hpp"

namespace prl {

// The problem that `count_steps` solves. A pair earns its share of the worst excess, but at least `least`,
// and pairs that are far from the best pay dearly.
struct StepPay {
  double least;

  double operator()(double excess, double worst) const {
    return excess < 0 ? least + std::max(excess / (2 * worst), -1e30) : std::max(excess / worst, least);
  }
  double residual() const { return least / 4; }
};

// A way to solve a set of states, given the values of the states outside it.
class Method {
 public:
  virtual ~Method() = default;

  enum class Progress { reached, at_rounding, gave_up };

  // Improves the solution until one Bellman step would move no value by more than `residual`.
  virtual Progress approach(double residual) = 0;

  // Roughly the most steps that remain in the set, for policies whose pairs are all close to the best.
  // `excess` is how far each pair may beat its state's value; far worse pairs are very negative.
  virtual bool count_steps(View<double> excess, StepPay step_pay, Values& steps) = 0;
};

class Proof {
 public:
  Proof(const Problem& problem, const Solution& solution, Team& team);

  // Runs the method until the error of `states` is proven to be within `budget`, or can shrink no further.
  // Returns the proven limit, taking the values of all other states as exact.
  double drive(Method& method, View<Index> states, double budget);

 private:
  double measure(View<Index> states);
  double flat_bound(View<Index> states);
  double bound_along(const Values& shape, View<Index> states) const;

  const Problem& problem_;
  const Solution& solution_;
  Team& team_;
  Count grain_;
  Vector<double> excess_;
  Values flat_, steps_;  // both are zero outside the states in hand
};

}  // namespace prl
