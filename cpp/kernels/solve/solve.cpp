#include "kernels/solve/solve.hpp"

#include "kernels/solve/finite.hpp"
#include "kernels/solve/undiscounted.hpp"

namespace prl {

Solution solve(const Problem& problem, std::optional<double> requested, const Context& context) {
  double size = 0;
  for (Index pair = 0; !requested && pair < problem.n_pairs(); ++pair) size = std::max(size, problem.pay[pair].size);
  const double tolerance = requested.value_or(std::min(1e-6, 1e-8 * size));
  // Without a discount, a thin problem hardly ever mixes fast.
  if (problem.gamma < 1 || !problem.is_thin()) {
    if (auto solution = solve_by_mixing(problem, tolerance, context.team)) return std::move(*solution);
  }
  if (problem.gamma < 1) return solve_finite(problem, tolerance, context);
  const LoopSolver solve_loops = [&](const Problem& part, double budget) {
    return solve_undiscounted(part, budget, context);
  };
  if (auto solution = solve_by_components(problem, tolerance, solve_loops, context)) return std::move(*solution);
  return solve_undiscounted(problem, tolerance, context);
}

Horizon sweep(const Problem& problem, View<double> start, Count sweeps, Team& team) {
  const Index n = problem.n_states();
  Horizon horizon{Values(n), Values(n), Vector<Index>(n)};
  std::ranges::copy(start, horizon.value.data());
  for (Index s = 0; s < n; ++s) {
    horizon.policy[s] = problem.first_pair[s] < problem.first_pair[s + 1] ? problem.first_pair[s] : no_pair;
  }
  CancellationPoll poll(team);
  for (Count done = 0; done < sweeps; ++done) {
    poll(1 + length(problem.target));
    std::swap(horizon.value, horizon.previous);
    team.ranges(n, problem.grain(), [&](Count begin, Count end) {
      for (Count s = begin; s < end; ++s) {
        const Choice choice = choose(problem.first_pair[s], problem.first_pair[s + 1], no_pair, 0, [&](Index pair) {
          return advantage(problem, pair, problem.pay[pair], horizon.previous.data(), 0.0).value;
        });
        horizon.value[s] = choice.advantage;
        horizon.policy[s] = choice.pair;
      }
    });
  }
  return horizon;
}

}  // namespace prl
