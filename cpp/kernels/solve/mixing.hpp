#pragma once

#include "kernels/solve/krylov.hpp"
#include "kernels/solve/proof.hpp"

namespace prl {

// Modified policy iteration with extrapolation, on the whole problem and all threads. Where the states mix
// fast, the slow part of the error is a constant, which can be removed outright. Where states have many
// actions or many outcomes, a Krylov method takes over if they mix slowly. Elsewhere it soon gives up.
class FastMixing final : public Method {
 public:
  FastMixing(const Problem& problem, Solution& solution, Team& team);

  Progress approach(double residual) override;
  bool count_steps(View<double> excess, StepPay step_pay, Values& steps) override;
  bool gave_up() const { return gave_up_; }

 private:
  template <class PayOf>
  Progress solve(const PayOf& pay_of, Values& value, Vector<Index>& policy, double residual);
  void extract(const Vector<Index>& policy);
  bool correct(Values& value, double size, double reduction);
  bool correct_by_krylov(const Vector<Index>& policy, Values& value, double size, double reduction);

  const Problem& problem_;
  Solution& solution_;
  Team& team_;
  Count grain_;
  bool has_choice_ = false, gave_up_ = false, mixes_slowly_ = false;
  // What Krylov steps may yet cost, in outcomes. It is 0 unless they are far cheaper than copying the problem.
  Count krylov_budget_ = 0;
  Krylov krylov_;
  Vector<double> residual_;

  // The policy's chain. It only finds corrections, so single precision will do.
  struct Entry {
    Index column;
    float probability;
  };
  Vector<Index> extracted_, first_;
  Vector<Entry> entries_;
  Vector<float> leak_;
  double total_leak_ = 0;
};

}  // namespace prl
