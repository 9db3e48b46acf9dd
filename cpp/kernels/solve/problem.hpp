#pragma once

#include <cmath>
#include <limits>

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double ulp = std::numeric_limits<double>::epsilon();
inline constexpr Index no_pair = -1;

// A model as the solver sees it: one expected reward for each state-action pair.
struct Problem {
  struct Pay {
    double mean;
    double size;  // the mean of the rewards' magnitudes: 0 only if nothing is paid
  };

  double gamma = 1;
  View<Index> first_pair, first_outcome, target;
  View<double> weight;
  Vector<double> norm;  // what turns a pair's weights into probabilities
  Vector<Pay> pay;
  Vector<Index> run;  // how many of a long pair's first outcomes lead to consecutive states; may be empty

  // What the views point to, unless they borrow from a table.
  struct Storage {
    Vector<Index> first_pair, first_outcome, target;
    Vector<double> weight;
  };
  Storage own;

  Problem() = default;
  Problem(Problem&&) = default;
  Problem& operator=(Problem&&) = default;

  void view_own() {
    first_pair = own.first_pair;
    first_outcome = own.first_outcome;
    target = own.target;
    weight = own.weight;
  }

  Index n_states() const { return static_cast<Index>(first_pair.size() - 1); }
  Index n_pairs() const { return static_cast<Index>(first_outcome.size() - 1); }
  View<Index> targets(Index pair) const {
    return {target.data() + first_outcome[pair], target.data() + first_outcome[pair + 1]};
  }

  void fetch(Index pair) const {
    for (const Index k : {first_outcome[pair], first_outcome[pair + 1] - 1}) {
      prefetch(&target[k]);
      prefetch(&weight[k]);
    }
  }

  // Whether a pair has fewer than three outcomes on the whole, as in protocols and plans.
  bool is_thin() const { return length(target) < 3 * Count{n_pairs()}; }

  // How many states make a task of useful size.
  Count grain() const { return 1 + (Count{1} << 15) * n_states() / (length(target) + 1); }

  // A limit on the relative rounding error of any sum over a pair's outcomes.
  double rounding(Index pair) const { return (2 * static_cast<double>(targets(pair).size()) + 8) * ulp; }
};

Problem problem_of(const Table& table, double gamma, Team& team);

// The Markov chain of a policy: each state's choices mixed into one pair.
Problem chain_of(const Table& table, const Choices& choices, double gamma, Team& team);

// Rows this long are summed in vector lanes.
inline constexpr Index long_row = 32;

// The weighted sum of v(next) - here over a pair's outcomes, and that of its terms' magnitudes.
struct LongSum {
  double change, magnitude;
};
LongSum sum_long_row(const Problem& problem, Index pair, const double* value, double here);

struct Advantage {
  double value;
  double error;  // a limit on its rounding error, if asked for
};

// The Bellman operator, as pay + gamma E[v(next)] - v(state). Summing differences keeps the
// rounding error in proportion to how much the values differ, not to how large they are.
template <bool with_error = false>
inline Advantage advantage(const Problem& problem, Index pair, Problem::Pay pay, const double* value, double here) {
  double change = 0, magnitude = 0;
  Index k = problem.first_outcome[pair];
  const Index end = problem.first_outcome[pair + 1];
  if (end - k >= long_row) {
    const LongSum sum = sum_long_row(problem, pair, value, here);
    change = sum.change;
    magnitude = sum.magnitude;
    k = end;
  }
  for (; k < end; ++k) {
    const double term = problem.weight[k] * (value[value_slot(problem.target[k])] - here);
    change += term;
    if constexpr (with_error) magnitude += std::abs(term);
  }
  const double scale = problem.gamma * problem.norm[pair], decay = (1 - problem.gamma) * here;
  Advantage result{pay.mean + scale * change - decay, 0};
  if constexpr (with_error) result.error = problem.rounding(pair) * (pay.size + scale * magnitude + std::abs(decay));
  return result;
}

struct Choice {
  Index pair = no_pair;
  double advantage = 0;
};

// The best of the pairs in [first, end), but `current` unless another beats it by more than `margin`.
template <class AdvantageOf>
Choice choose(Index first, Index end, Index current, double margin, const AdvantageOf& advantage_of) {
  if (first == end) return {};
  Choice best{first, -infinity};
  double of_current = -infinity;
  for (Index pair = first; pair < end; ++pair) {
    const double gain = advantage_of(pair);
    best.pair = gain > best.advantage ? pair : best.pair;
    best.advantage = std::max(best.advantage, gain);
    of_current = pair == current ? gain : of_current;
  }
  return of_current + margin >= best.advantage && current != no_pair ? Choice{current, of_current} : best;
}

}  // namespace prl
