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

namespace {

class ComponentSolver {
 public:
  ComponentSolver(const Problem& problem, double tolerance, const LoopSolver& solve_loops, const Context& context)
      : problem_(problem),
        tolerance_(tolerance),
        solve_loops_(solve_loops),
        context_(context),
        solution_(problem.n_states()),
        bound_(problem.n_states()),
        unsolved_(problem.n_states()) {}

  std::optional<Solution> solve() {
    const Mask unpaid = never_paid(problem_, context_.team);
    for (Index s = 0; s < length(unpaid); ++s) {
      const bool is_settled = unpaid[s] & (problem_.first_pair[s] < problem_.first_pair[s + 1]);
      solution_.policy[s] = is_settled ? problem_.first_pair[s] : no_pair;
      unsolved_ -= unpaid[s];
    }
    const bool is_finite =
        visit_components(problem_, problem_.target, unpaid, context_.team, [&](std::span<Index> members) {
          const bool solved = members.size() == 1 ? solve_lone_state(members[0]) : solve_component(members);
          unsolved_ -= length(members);
          return solved;
        });
    if (!is_finite) return std::nullopt;
    const double largest = largest_magnitude(bound_.states());
    // Rounding the sums of the bounds, and underflow, can each lose a little in every state.
    solution_.error_bound = largest > 0 ? largest * (1 + 4 * ulp * problem_.n_states()) + 1e-290 : 0;
    return std::move(solution_);
  }

 private:
  // In closed form. Each pair's sum is taken relative to one of its successors, which keeps the rounding error in
  // proportion to how much the values differ.
  bool solve_lone_state(Index s) {
    const double gamma = problem_.gamma, *value = solution_.value.data();
    double best = -infinity, highest = -infinity, error_of_best = 0, inherited = 0;
    Index chosen = no_pair;
    const Index first_pair = problem_.first_pair[s], end_pair = problem_.first_pair[s + 1];
    for (Index pair = first_pair; pair < end_pair; ++pair) {
      const Problem::Pay pay = problem_.pay[pair];
      const Index first = problem_.first_outcome[pair], end = problem_.first_outcome[pair + 1];
      const double pivot = value[value_slot(problem_.target[problem_.target[first] == s ? end - 1 : first])];
      double change = 0, magnitude = 0, leaving = 0;
      bool stays = false;
      for (Index k = first; k < end; ++k) {
        const Index target = value_slot(problem_.target[k]);
        const double weight = target == s ? 0 : problem_.weight[k], term = weight * (value[target] - pivot);
        stays |= target == s;
        change += term;
        magnitude += std::abs(term);
        leaving += weight;
        inherited = std::max(inherited, bound_[target]);
      }
      const double scale = gamma * problem_.norm[pair], decay = (1 - gamma) * pivot;
      double rise = pay.mean + scale * change - decay;
      double error = problem_.rounding(pair) * (pay.size + scale * magnitude + std::abs(decay));
      double leak = 1;
      if (stays) {
        leak = 1 - gamma + scale * leaving;
        if (leak == 0 && pay.size > 0 && pay.mean < -error) continue;
        if (leak == 0 && pay.size > 0) return false;
        rise = leak == 0 ? 0 : rise / leak;
        error = leak == 0 ? 0 : 2 * error / leak;
      }
      const double worth = pivot + rise;
      error += std::abs((worth - pivot) - rise);
      // A gamma such as 0.99 is itself rounded, and the bound holds for the decimal too.
      if (gamma < 1) error += ulp * (std::abs(pivot) + std::abs(worth) + scale * magnitude) / leak;
      if (!(error < infinity)) return false;
      // `highest` is how far above the best any pair may be.
      highest = worth > best ? std::max(error, highest - (worth - best)) : std::max(highest, error - (best - worth));
      error_of_best = worth > best ? error : error_of_best;
      chosen = worth > best ? pair : chosen;
      best = std::max(best, worth);
    }
    if (first_pair == end_pair) return true;
    solution_.value[s] = best;
    solution_.policy[s] = chosen;
    bound_[s] = std::max(highest, error_of_best) + gamma * inherited;
    return chosen != no_pair;
  }

  bool solve_component(std::span<Index> members) {
    if (!tools_) tools_.emplace(problem_, solution_, context_);
    tools_->component.states.assign(members.begin(), members.end());
    sort(members, tools_->spare);
    double inherited = 0;
    bool is_paid = false;
    for (const Index s : members) {
      for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
        is_paid |= problem_.pay[pair].size != 0;
      }
      for (const Index target : successors(problem_, problem_.target, s)) {
        inherited = std::max(inherited, bound_[value_slot(target)]);
        is_paid |= solution_.value[value_slot(target)] != 0;
      }
    }
    // Errors add up along a path through the components, so each takes its share of what is left.
    const double share = std::max(static_cast<double>(members.size()) / static_cast<double>(unsolved_), 1.0 / 256);
    const double budget = share * std::max(0.9 * tolerance_ - inherited, tolerance_ / 1024);
    const std::optional<double> own = is_paid ? solve_paid(members, budget) : solve_unpaid(members);
    if (!own) return false;
    for (const Index s : members) bound_[s] = *own + problem_.gamma * inherited;
    return true;
  }

  double solve_unpaid(View<Index> members) {
    for (const Index s : members) solution_.policy[s] = problem_.first_pair[s];
    return 0;
  }

  // Returns the limit on the error, if the values outside are taken as exact.
  std::optional<double> solve_paid(std::span<Index> members, double budget) {
    auto& [reader, proof, method, component, spare] = *tools_;
    reader.open(members);
    if (problem_.gamma == 1 && reader.reaches_best_exit(solution_.policy)) {
      for (const Index s : members) solution_.value[s] = reader.best_exit().worth;
      return reader.best_exit().error;
    }
    const bool has_loops = problem_.gamma == 1 && reader.has_loops();
    if (has_loops && solve_loops_) return solve_apart(members, reader.extract(), budget);
    reader.read(component, problem_.gamma == 1 && problem_.is_thin() && !has_loops);
    method.begin(component, has_loops);
    const double bound = proof.drive(method, members, budget);
    return std::ranges::all_of(members, [&](Index s) { return std::isfinite(solution_.value[s]); })
               ? std::optional(bound)
               : std::nullopt;
  }

  std::optional<double> solve_apart(View<Index> members, const Reduction& part, double budget) {
    const Solution own = solve_loops_(part.problem, budget);
    if (own.undefined != Undefined::no) return std::nullopt;
    for (Count i = 0; i < length(members); ++i) {
      if (!std::isfinite(own.value[i])) return std::nullopt;
      solution_.value[members[i]] = own.value[i];
      solution_.policy[members[i]] = own.policy[i] == no_pair ? no_pair : part.source[own.policy[i]];
    }
    return own.error_bound;
  }

  // Members in the problem's own order are read much faster.
  void sort(std::span<Index> members, Mask& is_member) const {
    if (length(members) < problem_.n_states() / 64) {
      std::ranges::sort(members);
      return;
    }
    is_member.assign(problem_.n_states(), 0);
    for (const Index s : members) is_member[s] = 1;
    for (Index s = 0, placed = 0; placed < length(members); ++s) {
      members[placed] = s;
      placed += is_member[s];
    }
  }

  // A model without cycles needs none of these.
  struct Tools {
    Tools(const Problem& problem, Solution& solution, const Context& context)
        : reader(problem, solution.value, context.team),
          proof(problem, solution, context.team),
          method(solution, context) {}

    ComponentReader reader;
    Proof proof;
    PolicySteps method;
    Component component;
    Mask spare;
  };

  const Problem& problem_;
  double tolerance_;
  const LoopSolver& solve_loops_;
  const Context& context_;
  Solution solution_;
  Values bound_;
  Count unsolved_;
  std::optional<Tools> tools_;
};

}  // namespace

std::optional<Solution> solve_by_components(const Problem& problem, double tolerance, const LoopSolver& solve_loops,
                                            const Context& context) {
  return ComponentSolver(problem, tolerance, solve_loops, context).solve();
}

Solution solve_finite(const Problem& problem, double tolerance, const Context& context) {
  if (auto solution = solve_by_components(problem, tolerance, nullptr, context)) return std::move(*solution);
  Solution overflowed(problem.n_states());
  for (Index s = 0; s < problem.n_states(); ++s) {
    if (problem.first_pair[s] < problem.first_pair[s + 1]) overflowed.policy[s] = problem.first_pair[s];
  }
  overflowed.error_bound = infinity;
  return overflowed;
}

}  // namespace prl
