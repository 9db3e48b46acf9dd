#pragma once

#include "kernels/solve/component.hpp"
#include "kernels/solve/linear.hpp"
#include "kernels/solve/proof.hpp"

namespace prl {

// Policy iteration on one component at a time, improving in place and evaluating only as well as is useful.
class PolicySteps final : public Method {
 public:
  PolicySteps(Solution& solution, const Context& context) : solution_(solution), context_(context), linear_(context) {}

  // `has_loops` says whether some policies never end.
  void begin(const Component& component, bool has_loops);

  Progress approach(double residual) override;
  bool count_steps(View<double> excess, StepPay step_pay, Values& steps) override;

 private:
  struct Sweep {
    double change = 0;
    Count switched = 0;
  };

  Progress solve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double goal);
  Sweep improve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double margin, bool backwards) const;
  void relax(View<double> pay, Vector<double>& value, Vector<Index>& policy, double goal);
  void follow(View<double> pay, const Vector<Index>& policy);
  void keep_ending(Vector<Index>& policy, const Vector<Index>& earlier) const;

  Solution& solution_;
  bool has_loops_ = false;
  const Context& context_;
  LinearSolver linear_;
  const Component* component_ = nullptr;
  Vector<double> value_, chosen_pay_;
  Vector<Index> policy_, followed_;
};

}  // namespace prl
