#include "kernels/solve/finite.hpp"

#include <numeric>

#include "kernels/solve/mixing.hpp"
#include "kernels/solve/policy_steps.hpp"

namespace prl {

std::optional<Solution> solve_by_mixing(const Problem& problem, double tolerance, Team& team) {
  if (problem.n_states() <= Elimination::largest / 2) return std::nullopt;
  Solution solution(problem.n_states());
  Vector<Index> states(problem.n_states());
  std::iota(states.begin(), states.end(), 0);
  FastMixing method(problem, solution, team);
  solution.error_bound = Proof(problem, solution, team).drive(method, states, tolerance);
  // Where rounding alone stands in the way, no other method would prove more.
  const bool is_at_rounding =
      !method.gave_up() && solution.error_bound < 1e-6 * largest_magnitude(solution.value.states());
  if (solution.error_bound <= tolerance || is_at_rounding) return solution;
  return std::nullopt;
}

Solution solve_by_components(const Problem& problem, const Predecessors& before, bool has_loops, double tolerance,
                             const Context& context) {
  Solution solution(problem.n_states());
  const Components components = find_components(problem, problem.target, context.team);
  ComponentReader reader(problem, before, components, solution.value, context.team);
  Proof proof(problem, solution, context.team);
  PolicySteps method(solution, has_loops, context);
  Component component;

  // Errors add up along a path through the components. Lone states are solved to rounding and need no share.
  Count shares = 0;
  for (Index id = 0; id < components.members.size(); ++id) shares += components.members[id].size() > 1;
  const double budget = 0.9 * tolerance / static_cast<double>(std::max<Count>(shares, 1));

  const auto solve_lone_state = [&](View<Index> states) {
    const Index s = states[0];
    bool pays = false;
    const Choice choice = choose(problem.first_pair[s], problem.first_pair[s + 1], no_pair, 0, [&](Index pair) {
      const auto exit = reader.fold(s, pair, [](Index, double) {});
      pays |= exit.pays;
      return exit.leak > 0 ? exit.pay / exit.leak : -infinity;
    });
    solution.value[s] = choice.advantage;
    solution.policy[s] = choice.pair;
    return pays ? proof.lone_bound(s) : 0;
  };
  const auto solve_component = [&](Index id) {
    reader.read(id, component);
    method.begin(component);
    if (component.pays) return proof.drive(method, components.members[id], budget);
    method.approach(0);
    return 0.0;
  };

  Vector<double> bounds(components.members.size());
  CancellationPoll poll(context.team);
  for (Index id = 0; id < components.members.size(); ++id) {
    const View<Index> states = components.members[id];
    double inherited = 0;
    bounds[id] = 0;
    for (const Index s : states) {
      const Index end = problem.first_outcome[problem.first_pair[s + 1]];
      for (Index k = problem.first_outcome[problem.first_pair[s]]; k < end; ++k) {
        if (!ends(problem.target[k])) inherited = std::max(inherited, bounds[components.of[problem.target[k]]]);
      }
    }
    const double own = states.size() == 1 ? solve_lone_state(states) : solve_component(id);
    bounds[id] = (own + problem.gamma * inherited) * (1 + 2 * ulp);
    solution.error_bound = std::max(solution.error_bound, bounds[id]);
    poll(16 * length(states));
  }
  return solution;
}

}  // namespace prl
