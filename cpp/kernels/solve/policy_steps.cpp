#include "kernels/solve/policy_steps.hpp"

#include <numeric>

namespace prl {

void PolicySteps::begin(const Component& component) {
  component_ = &component;
  value_.assign(component.size(), 0.0);
  policy_ = component.first_policy();
  evaluated_.clear();
  linear_.begin_component();
}

PolicySteps::Sweep PolicySteps::improve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double margin,
                                        bool backwards) const {
  const Component& component = *component_;
  Sweep sweep;
  for (Index i = 0; i < component.size(); ++i) {
    const Index s = backwards ? component.size() - 1 - i : i;
    const Choice choice =
        choose(component.first_pair[s], component.first_pair[s + 1], policy[s], margin,
               [&](Index pair) { return pay[pair] + component.moves.drift(pair, value.data(), value[s]); });
    value[s] += choice.advantage;
    sweep.change = std::max(sweep.change, std::abs(choice.advantage));
    sweep.switched += std::exchange(policy[s], choice.pair) != choice.pair;
  }
  return sweep;
}

// Rough values can make a losing loop look good. States that would never leave go back to their earlier pairs.
void PolicySteps::keep_ending(Vector<Index>& policy, const Vector<Index>& earlier) const {
  const Matrix& moves = component_->moves;
  const Index n = component_->size();
  const Lists sources = collect(n, [&](const auto& put) {
    for (Index s = 0; s < n; ++s) {
      for (Index k = moves.first[policy[s]]; k < moves.first[policy[s] + 1]; ++k) put(moves.column[k], s);
    }
  });
  Mask leaves(n);
  for (Index s = 0; s < n; ++s) leaves[s] = moves.leak[policy[s]] > 0;
  Vector<Index> queue = marked_states(leaves);
  search(queue, context_.team, [&](Index state, const auto& push) {
    for (const Index s : sources[state]) {
      if (!std::exchange(leaves[s], 1)) push(s);
    }
  });
  for (Index s = 0; s < n; ++s) policy[s] = leaves[s] ? policy[s] : earlier[s];
}

bool PolicySteps::evaluate(View<double> pay, Vector<double>& value, const Vector<Index>& policy, double goal) {
  const Matrix& moves = component_->moves;
  const Index n = component_->size();
  if (policy != evaluated_) {
    Matrix& chain = linear_.rewrite();
    chain.first.resize(n + 1), chain.leak.resize(n);
    for (Index s = 0; s < n; ++s)
      chain.first[s + 1] = chain.first[s] + moves.first[policy[s] + 1] - moves.first[policy[s]];
    chain.column.resize(chain.first[n]), chain.entry.resize(chain.first[n]);
    for (Index s = 0; s < n; ++s) {
      chain.leak[s] = moves.leak[policy[s]];
      for (Index to = chain.first[s], from = moves.first[policy[s]]; to < chain.first[s + 1]; ++to, ++from) {
        chain.column[to] = moves.column[from], chain.entry[to] = moves.entry[from];
      }
    }
    evaluated_ = policy;
  }
  chosen_pay_.resize(n);
  for (Index s = 0; s < n; ++s) chosen_pay_[s] = pay[policy[s]];
  return linear_.solve(chosen_pay_, value, goal);
}

Method::Progress PolicySteps::solve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double goal) {
  const bool has_choice = component_->has_choice();
  double accuracy = goal / 2, least_change = infinity, best_total = -infinity;
  if (has_choice) {
    double residual = 0;
    for (Index s = 0; s < component_->size(); ++s) {
      residual =
          std::max(residual, std::abs(pay[policy[s]] + component_->moves.drift(policy[s], value.data(), value[s])));
    }
    accuracy = std::max(accuracy, residual / 100);
  }
  // Rough evaluation serves while the changes shrink. After that, exact policy iteration must raise the values.
  int rough_left = 4, exact_left = 6;
  for (int round = 0; exact_left > 0; ++round, context_.team.check()) {
    const bool solved = evaluate(pay, value, policy, accuracy);
    const double floor = 2 * rounding_floor(value);
    const Sweep sweep = improve(pay, value, policy, std::max(goal / 4, floor), rough_left == 0 && round % 2);
    if (has_loops_ && sweep.switched) keep_ending(policy, evaluated_);
    if (!std::isfinite(floor)) break;
    if (sweep.change <= goal) return Progress::reached;
    if (sweep.change <= floor) return Progress::at_rounding;
    const bool was_exact = accuracy <= goal / 2;
    if (!sweep.switched && was_exact && solved) return Progress::at_rounding;
    const bool shrank = sweep.change < 0.9 * least_change;
    least_change = std::min(least_change, sweep.change);
    if (rough_left > 0) {
      rough_left = shrank ? 4 : rough_left - 1;
    } else {
      const double total = std::accumulate(value.begin(), value.end(), 0.0);
      exact_left = shrank || (solved && total > best_total) ? 6 : exact_left - 1;
      best_total = std::max(best_total, total);
    }
    accuracy = rough_left > 0 && sweep.switched ? std::max(goal / 2, least_change / 10) : goal / 2;
  }
  return Progress::at_rounding;
}

Method::Progress PolicySteps::approach(double residual) {
  const Component& component = *component_;
  const Progress progress = component.pays ? solve(component.pay, value_, policy_, residual) : Progress::reached;
  for (Index s = 0; s < component.size(); ++s) {
    solution_.value[component.states[s]] = value_[s];
    solution_.policy[component.states[s]] = component.source[policy_[s]];
  }
  return progress;
}

bool PolicySteps::count_steps(View<double> excess, Values& steps) {
  const Component& component = *component_;
  Vector<double> pay(component.moves.rows()), count(component.size(), 0.0);
  for (Index pair = 0; pair < length(pay); ++pair) pay[pair] = excess[component.source[pair]] / component.leaving[pair];
  const double worst = std::ranges::max(pay);
  for (double& paid : pay) paid = step_pay(paid, worst);
  Vector<Index> policy = policy_;
  solve(pay, count, policy, step_residual);
  for (Index s = 0; s < component.size(); ++s) steps[component.states[s]] = count[s];
  return true;
}

}  // namespace prl
