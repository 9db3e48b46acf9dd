// Pairs that leave their strongly connected component are cut until none is left. Between rounds, pairs
// into small closed sets are cut as well; otherwise a long chain would lose only its tip in each round.
#include "kernels/solve/loops.hpp"

#include <numeric>

namespace prl {
namespace {

class Pruner {
 public:
  Pruner(const Problem& problem, const Predecessors& before, const Mask& allowed, Team& team)
      : inside(allowed),
        edges(problem.target.begin(), problem.target.end()),
        problem_(problem),
        before_(before),
        team_(team),
        ways_out_(problem.n_states(), 0),
        in_set_(problem.n_states(), 0),
        queued_(problem.n_states(), 1),
        queue_(problem.n_states()) {
    std::iota(queue_.begin(), queue_.end(), 0);
    for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
      const Index state = before.owner[pair];
      if (!inside[pair] || std::ranges::any_of(problem.targets(pair), ends)) {
        erase(pair);
      } else if (std::ranges::any_of(problem.targets(pair), [&](Index target) { return target != state; })) {
        ++ways_out_[state];
        ++moving;
      }
    }
  }

  void cut(Index pair) {
    const Index state = before_.owner[pair];
    erase(pair);
    --ways_out_[state];
    --moving;
    if (!std::exchange(queued_[state], 1)) queue_.push_back(state);
  }

  // Looks at up to `budget` edges around each state that lost a pair.
  void cut_into_closed_sets(Count budget) {
    Vector<Index> set;
    CancellationPoll poll(team_);
    while (!queue_.empty()) {
      poll(16 + budget);
      set.assign(1, queue_.back());
      queue_.pop_back();
      queued_[set[0]] = 0;
      if (close(set, budget)) {
        for (const Index state : set) {
          for (const Index pair : before_.pairs[state]) {
            if (inside[pair] && !in_set_[before_.owner[pair]]) cut(pair);
          }
        }
      }
      for (const Index state : set) in_set_[state] = 0;
    }
  }

  Mask inside;
  Vector<Index> edges;
  Count moving = 0;  // pairs left that can change the state

 private:
  void erase(Index pair) {
    inside[pair] = 0;
    std::fill(edges.begin() + problem_.first_outcome[pair], edges.begin() + problem_.first_outcome[pair + 1], -1);
  }

  bool close(Vector<Index>& set, Count budget) {
    in_set_[set[0]] = 1;
    for (std::size_t i = 0; i < set.size(); ++i) {
      if (ways_out_[set[i]] == 0) continue;
      const Index first = problem_.first_outcome[problem_.first_pair[set[i]]];
      const Index end = problem_.first_outcome[problem_.first_pair[set[i] + 1]];
      budget -= end - first;
      if (budget < 0) return false;
      for (Index k = first; k < end; ++k) {
        if (edges[k] >= 0 && !std::exchange(in_set_[edges[k]], 1)) set.push_back(edges[k]);
      }
    }
    return true;
  }

  const Problem& problem_;
  const Predecessors& before_;
  Team& team_;
  Vector<Index> ways_out_;
  Mask in_set_, queued_;
  Vector<Index> queue_;
};

}  // namespace

Loops find_loops(const Problem& problem, const Predecessors& before, const Mask& allowed, Team& team) {
  Vector<Index> loop_of(problem.n_states());
  std::iota(loop_of.begin(), loop_of.end(), 0);
  if (std::ranges::count(allowed, 1) == 0) return {allowed, loop_of};
  Pruner pruner(problem, before, allowed, team);
  for (Count round = 0;; ++round) {
    pruner.cut_into_closed_sets(4 * round * round);
    const Count moving = pruner.moving;
    if (moving == 0) break;
    const Components components = find_components(problem, pruner.edges, team);
    for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
      const auto leaves = [&](Index target) { return components.of[target] != components.of[before.owner[pair]]; };
      if (pruner.inside[pair] && std::ranges::any_of(problem.targets(pair), leaves)) pruner.cut(pair);
    }
    if (pruner.moving < moving) continue;
    for (Index s = 0; s < problem.n_states(); ++s) loop_of[s] = components.members[components.of[s]][0];
    break;
  }
  return {std::move(pruner.inside), std::move(loop_of)};
}

}  // namespace prl
