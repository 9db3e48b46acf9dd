#include "kernels/solve/policy_steps.hpp"

#include <numeric>

namespace prl {

void PolicySteps::begin(const Component& component, bool has_loops) {
  has_loops_ = has_loops;
  component_ = &component;
  const Matrix& moves = component.moves;
  const Index n = component.size();
  policy_ = component.first_policy();
  linear_.begin_component(n, 2 * component.sweeps_to_cross(policy_));

  // From below, good news spreads in one sweep; from above, wandering looks good until it has been tried.
  double worst_exit = 0, size = 0;
  for (const Index pair : policy_) {
    if (moves.leak[pair] > 0) worst_exit = std::min(worst_exit, component.pay[pair] / moves.leak[pair]);
    size = std::max(size, std::abs(component.pay[pair]));
  }
  value_.assign(n, worst_exit > -100 * size ? worst_exit : 0.0);

  // Room for each state's longest pair, so that a change of policy rewrites only its own rows.
  Matrix& chain = linear_.rewrite();
  chain.first.resize(n + 1);
  for (Index s = 0; s < n; ++s) {
    Index longest = 0;
    for (Index pair = component.first_pair[s]; pair < component.first_pair[s + 1]; ++pair) {
      longest = std::max(longest, moves.first[pair + 1] - moves.first[pair]);
    }
    chain.first[s + 1] = chain.first[s] + longest;
  }
  chain.resize(n, chain.first[n]);
  chosen_pay_.resize(n);
  followed_.assign(n, no_pair);
  follow(component.pay, policy_);
  linear_.skip_needless_sweeps();
}

PolicySteps::Sweep PolicySteps::improve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double margin,
                                        bool backwards) const {
  const Component& component = *component_;
  Sweep sweep;
  for (Index i = 0, n = component.size(); i < n; ++i) {
    const Index s = backwards ? n - 1 - i : i;
    const double here = value[s];
    const Choice choice =
        choose(component.first_pair[s], component.first_pair[s + 1], policy[s], margin,
               [&](Index pair) { return pay[pair] + component.moves.drift(pair, value.data(), here); });
    value[s] = here + choice.advantage;
    sweep.change = std::max(sweep.change, std::abs(choice.advantage));
    sweep.switched += policy[s] != choice.pair;
    policy[s] = choice.pair;
  }
  return sweep;
}

// Rough values can make a losing loop look good. States that would never leave go back to their earlier pairs.
void PolicySteps::keep_ending(Vector<Index>& policy, const Vector<Index>& earlier) const {
  const Matrix& moves = component_->moves;
  const Index n = component_->size();
  const Lists sources = collect(n, [&](const auto& put) {
    for (Index s = 0; s < n; ++s) {
      for (Index k = moves.first[policy[s]]; k < moves.first[policy[s] + 1]; ++k) {
        if (moves.entry[k] > 0) put(moves.column[k], s);
      }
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

void PolicySteps::follow(View<double> pay, const Vector<Index>& policy) {
  if (policy == followed_) return;
  const Matrix& moves = component_->moves;
  Matrix& chain = linear_.rewrite();
  context_.team.ranges(component_->size(), 1 << 14, [&](Count begin, Count end) {
    for (Count s = begin; s < end; ++s) {
      const Index pair = policy[s];
      if (std::exchange(followed_[s], pair) == pair) continue;
      chosen_pay_[s] = pay[pair];
      chain.leak[s] = moves.leak[pair];
      Index to = chain.first[s];
      for (Index from = moves.first[pair]; from < moves.first[pair + 1]; ++to, ++from) {
        chain.column[to] = moves.column[from];
        chain.entry[to] = moves.entry[from];
      }
      for (; to < chain.first[s + 1]; ++to) {
        chain.column[to] = static_cast<Index>(s);
        chain.entry[to] = 0;
      }
    }
  });
}

// Modified policy iteration, for as long as sweeps make good progress and the policy changes.
void PolicySteps::relax(View<double> pay, Vector<double>& value, Vector<Index>& policy, double goal) {
  if (!component_->has_choice() || !linear_.sweeps_suffice()) return;
  const Vector<Index> ending = policy;
  // From above, wandering looks good until it has been tried. The values of a policy that ends lie below the best.
  follow(pay, policy);
  const double rough = std::max(goal / 2, largest_magnitude(chosen_pay_) / 100);
  for (bool is_below = !has_loops_; !is_below && linear_.sweeps_suffice();) {
    is_below = linear_.relax(chosen_pay_, value, rough);
  }
  for (int round = 0; round < 1000 && linear_.sweeps_suffice(); ++round) {
    follow(pay, policy);
    linear_.relax(chosen_pay_, value, goal / 2);
    if (!improve(pay, value, policy, std::max(goal / 4, 2 * rounding_floor(value)), false).switched) break;
  }
  if (has_loops_) keep_ending(policy, ending);
}

Method::Progress PolicySteps::solve(View<double> pay, Vector<double>& value, Vector<Index>& policy, double goal) {
  for (Index s = 0; s < component_->size(); ++s) chosen_pay_[s] = followed_[s] == no_pair ? 0 : pay[followed_[s]];
  relax(pay, value, policy, goal);
  follow(pay, policy);
  double accuracy = goal / 2, least_change = infinity, best_total = -infinity;
  if (component_->has_choice() && !linear_.sweeps_suffice())
    accuracy = std::max(accuracy, largest_magnitude(chosen_pay_) / 100);

  // Rough evaluation serves while the changes shrink. After that, exact policy iteration must raise the values.
  constexpr int patience = 6;
  int rough_left = patience, exact_left = patience;
  for (int round = 0; exact_left > 0; ++round) {
    context_.team.check();
    const bool solved = linear_.solve(chosen_pay_, value, accuracy);
    const double floor = 2 * rounding_floor(value);

    const Sweep sweep = improve(pay, value, policy, std::max(goal / 4, floor), rough_left == 0 && round % 2);
    if (has_loops_ && sweep.switched) keep_ending(policy, followed_);
    if (sweep.change <= goal) return Progress::reached;
    if (!(sweep.change > floor) || (!sweep.switched && accuracy <= goal / 2)) break;
    const bool shrank = sweep.change < 0.9 * least_change;
    least_change = std::min(least_change, sweep.change);
    if (rough_left > 0) {
      rough_left = shrank ? patience : rough_left - 1;
    } else {
      const double total = std::accumulate(value.begin(), value.end(), 0.0);
      exact_left = shrank || (solved && total > best_total) ? patience : exact_left - 1;
      best_total = std::max(best_total, total);
    }
    accuracy = rough_left > 0 && sweep.switched ? std::max(goal / 2, least_change / 50) : goal / 2;
    follow(pay, policy);
  }
  return Progress::at_rounding;
}

Method::Progress PolicySteps::approach(double residual) {
  const Component& component = *component_;
  const Progress progress = solve(component.pay, value_, policy_, residual);
  for (Index s = 0; s < component.size(); ++s) {
    solution_.value[component.states[s]] = value_[s];
    solution_.policy[component.states[s]] = component.source[policy_[s]];
  }
  return progress;
}

bool PolicySteps::count_steps(View<double> excess, StepPay step_pay, Values& steps) {
  const Component& component = *component_;
  Vector<double> pay(component.moves.rows()), count(component.size(), 0.0);
  for (Index pair = 0; pair < length(pay); ++pair) pay[pair] = excess[component.source[pair]] / component.leaving[pair];
  const double worst = std::ranges::max(pay);
  for (double& paid : pay) paid = step_pay(paid, worst);
  Vector<Index> policy = policy_;
  solve(pay, count, policy, step_pay.residual());
  for (Index s = 0; s < component.size(); ++s) steps[component.states[s]] = count[s];
  return true;
}

}  // namespace prl
