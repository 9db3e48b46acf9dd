#include "kernels/solve/undiscounted.hpp"

#include "kernels/solve/finite.hpp"
#include "kernels/solve/mean_reward.hpp"
#include "kernels/solve/reduction.hpp"

namespace prl {
namespace {

// The pairs after which a policy can still be sure to end or to reach a paying loop.
Mask safe_pairs(const Problem& problem, const Predecessors& before, const Loops& loops, const Vector<Index>& paying,
                Team& team) {
  const Index n = problem.n_states();
  Vector<Index> ways_out(n, 0), trapped;
  for (Index s = 0; s < n; ++s)
    ways_out[loops.of[s]] += paying[s] != no_pair || problem.first_pair[s] == problem.first_pair[s + 1];
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) ways_out[loops.of[before.owner[pair]]] += !loops.inside[pair];
  const Lists members = collect(n, [&](const auto& put) {
    for (Index s = 0; s < n; ++s) put(loops.of[s], s);
  });
  for (Index s = 0; s < n; ++s) {
    if (loops.of[s] == s && ways_out[s] == 0) trapped.push_back(s);
  }
  Mask safe(problem.n_pairs(), 1);
  search(trapped, team, [&](Index loop, const auto& push) {
    for (const Index s : members[loop]) {
      for (const Index pair : before.pairs[s]) {
        const Index from = loops.of[before.owner[pair]];
        const bool was_way_out = safe[pair] && !loops.inside[pair];
        safe[pair] = 0;
        ways_out[from] -= was_way_out;
        if (was_way_out && ways_out[from] == 0) push(from);
      }
    }
  });
  return safe;
}

Solution solve_without_free_loops(const Problem& problem, const Predecessors& before, const Loops& loops,
                                  double tolerance, const Context& context) {
  if (!loops.any()) return solve_finite(problem, tolerance, context);
  const Index n = problem.n_states();
  LoopRewards rewards = weigh_loops(problem, before, loops, context);
  Vector<Index>& paying = rewards.paying;
  Mask keep = safe_pairs(problem, before, loops, paying, context.team), may_pay(n);
  steer(paying, before, keep, context.team);
  for (Index s = 0; s < n; ++s) may_pay[s] = paying[s] != no_pair;
  const auto refusal = [&](Mask& states, Undefined why) {
    Solution none(n);
    for (Index s = 0; s < n; ++s) states[s] &= paying[s] == no_pair;
    none.undefined_states = marked_states(states);
    none.undefined = none.undefined_states.empty() ? Undefined::no : why;
    return none;
  };
  if (Solution none = refusal(rewards.balanced, Undefined::balanced_loop); none.undefined != Undefined::no) return none;
  before.mark_ancestors(may_pay, context.team);
  if (Solution none = refusal(may_pay, Undefined::both_infinities); none.undefined != Undefined::no) return none;

  for (Index pair = 0; pair < problem.n_pairs(); ++pair) keep[pair] &= paying[before.owner[pair]] == no_pair;
  if (std::ranges::count(keep, 0) == 0) return solve_finite(problem, tolerance, context);
  const Reduction finite = reduce(problem, before, keep, {}, {});
  Solution solution = solve_finite(finite.problem, tolerance, context);
  for (Index s = 0; s < n; ++s) {
    if (solution.policy[s] != no_pair) {
      solution.policy[s] = finite.source[solution.policy[s]];
    } else if (paying[s] != no_pair) {
      solution.value[s] = infinity;
      solution.policy[s] = paying[s];
    } else if (problem.first_pair[s] < problem.first_pair[s + 1]) {
      solution.value[s] = -infinity;
      solution.policy[s] = problem.first_pair[s];
    }
  }
  return solution;
}

Loops all_loops(const Problem& problem, const Predecessors& before, Team& team) {
  return find_loops(problem, before, Mask(problem.n_pairs(), 1), team);
}

}  // namespace

Solution solve_undiscounted(const Problem& problem, double tolerance, const Context& context) {
  const Index n = problem.n_states();
  const Predecessors before(problem, context.team);
  const Loops loops = all_loops(problem, before, context.team);
  Mask unpaid = loops.inside;
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) unpaid[pair] &= problem.pay[pair].size == 0;
  const bool are_all_free = unpaid == loops.inside;
  const Loops free = are_all_free ? loops : find_loops(problem, before, unpaid, context.team);
  if (!free.any()) return solve_without_free_loops(problem, before, loops, tolerance, context);

  // The states of a free loop are worth the same: they become one, which may also stop with nothing.
  Mask outward(problem.n_pairs()), is_free(n, 0);
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
    outward[pair] = !free.inside[pair];
    is_free[free.of[before.owner[pair]]] |= free.inside[pair];
  }
  const Reduction merged = reduce(problem, before, outward, free.of, marked_states(is_free));
  const auto with_loops_left = [&] {
    const Predecessors merged_before(merged.problem, context.team);
    const Loops left = all_loops(merged.problem, merged_before, context.team);
    return solve_without_free_loops(merged.problem, merged_before, left, tolerance, context);
  };
  Solution solution = are_all_free ? solve_finite(merged.problem, tolerance, context) : with_loops_left();

  // One state of a free loop takes the chosen way out and the others walk to it, or all circle for ever.
  Vector<Index> policy(n, no_pair);
  for (Index s = 0; s < n; ++s) {
    solution.value[s] = solution.value[free.of[s]];
    const Index pair = solution.policy[s] == no_pair ? no_pair : merged.source[solution.policy[s]];
    if (pair != no_pair) policy[before.owner[pair]] = pair;
  }
  steer(policy, before, free.inside, context.team);
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
    if (free.inside[pair] && policy[before.owner[pair]] == no_pair) policy[before.owner[pair]] = pair;
  }
  solution.policy = std::move(policy);
  Mask undefined(n, 0);
  for (const Index s : solution.undefined_states) undefined[s] = 1;
  for (Index s = 0; s < n; ++s) undefined[s] = undefined[free.of[s]];
  solution.undefined_states = marked_states(undefined);
  return solution;
}

}  // namespace prl
