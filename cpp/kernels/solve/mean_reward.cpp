#include "kernels/solve/mean_reward.hpp"

#include "kernels/solve/finite.hpp"
#include "kernels/solve/reduction.hpp"

namespace prl {
namespace {

// For any values, a loop's best mean reward lies between the least and the greatest of its states' best
// advantages. Discounted values make the two meet as the discount fades.
void weigh_mixed_loops(const Problem& problem, const Predecessors& before, const Loops& loops, LoopRewards& found,
                       const Context& context) {
  Mask& undecided = found.balanced;
  for (const double decay : {1e-1, 1e-3, 1e-6, 1e-9, 1e-12, 1e-14}) {
    Mask keep(problem.n_pairs());
    double size = 0;
    for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
      keep[pair] = loops.inside[pair] && undecided[loops.of[before.owner[pair]]];
      if (keep[pair]) size = std::max(size, problem.pay[pair].size);
    }
    if (size == 0) return;
    Reduction inner = reduce(problem, before, keep, {}, {});
    inner.problem.gamma = 1 - decay;
    const Solution solution = solve_finite(inner.problem, size / 100, context);
    Vector<double> least(problem.n_states(), infinity), greatest(problem.n_states(), -infinity);
    for (Index pair = 0; pair < inner.problem.n_pairs(); ++pair) {
      const Index source = inner.source[pair], s = before.owner[source], loop = loops.of[s];
      const auto [gain, error] =
          advantage<true>(problem, source, problem.pay[source], solution.value.data(), solution.value[s]);
      const bool is_finite = std::isfinite(gain + error);
      greatest[loop] = std::max(greatest[loop], is_finite ? gain + error : infinity);
      if (pair == solution.policy[s]) least[loop] = std::min(least[loop], is_finite ? gain - error : -infinity);
    }
    for (Index s = 0; s < problem.n_states(); ++s) {
      if (undecided[loops.of[s]] && least[loops.of[s]] > 0) found.paying[s] = inner.source[solution.policy[s]];
    }
    for (Index loop = 0; loop < problem.n_states(); ++loop) undecided[loop] &= least[loop] <= 0 && greatest[loop] >= 0;
  }
}

}  // namespace

void steer(Vector<Index>& policy, const Predecessors& before, const Mask& allowed, Team& team) {
  Vector<Index> queue;
  for (Index s = 0; s < length(policy); ++s) {
    if (policy[s] != no_pair) queue.push_back(s);
  }
  search(queue, team, [&](Index state, const auto& push) {
    for (const Index pair : before.pairs[state]) {
      const Index s = before.owner[pair];
      if (allowed[pair] && policy[s] == no_pair) {
        policy[s] = pair;
        push(s);
      }
    }
  });
}

LoopRewards weigh_loops(const Problem& problem, const Predecessors& before, const Loops& loops,
                        const Context& context) {
  LoopRewards found{Vector<Index>(problem.n_states(), no_pair), Mask(problem.n_states(), 0)};
  Mask never_loses(problem.n_pairs(), 0);
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
    const auto [mean, size] = problem.pay[pair];
    if (!loops.inside[pair]) continue;
    never_loses[pair] = size == 0 || mean > problem.rounding(pair) * size;
    if (size > 0 && mean >= -problem.rounding(pair) * size) found.balanced[loops.of[before.owner[pair]]] = 1;
  }
  if (std::ranges::count(found.balanced, 1) == 0) return found;

  // A loop that never loses and sometimes pays needs no arithmetic, however rarely it pays.
  const Loops winning = find_loops(problem, before, never_loses, context.team);
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
    if (!winning.inside[pair] || problem.pay[pair].size == 0) continue;
    found.paying[before.owner[pair]] = pair;
    found.balanced[loops.of[before.owner[pair]]] = 0;
  }
  steer(found.paying, before, winning.inside, context.team);
  weigh_mixed_loops(problem, before, loops, found, context);
  for (Index s = 0; s < problem.n_states(); ++s) found.balanced[s] = found.balanced[loops.of[s]];
  return found;
}

}  // namespace prl
