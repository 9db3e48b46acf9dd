#include "kernels/solve/graph.hpp"

namespace prl {

Predecessors::Predecessors(const Problem& problem, Team& team) : owner(problem.n_pairs()) {
  for (Index s = 0; s < problem.n_states(); ++s) {
    std::fill(owner.begin() + problem.first_pair[s], owner.begin() + problem.first_pair[s + 1], s);
  }
  pairs = collect(problem.n_states(), [&](const auto& put) {
    CancellationPoll poll(team);
    for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
      poll(length(problem.targets(pair)));
      for (const Index target : problem.targets(pair)) {
        if (!ends(target)) put(target, pair);
      }
    }
  });
}

void Predecessors::mark_ancestors(Mask& marked, Team& team) const {
  Vector<Index> queue = marked_states(marked);
  search(queue, team, [&](Index state, const auto& push) {
    for (const Index pair : pairs[state]) {
      if (!std::exchange(marked[owner[pair]], 1)) push(owner[pair]);
    }
  });
}

Components find_components(const Problem& problem, View<Index> target, Team& team) {
  const Index n = problem.n_states();
  Components found{Vector<Index>(n), {}};
  Index count = 0;
  visit_components(problem, target, {}, team, [&](std::span<Index> members) {
    for (const Index s : members) found.of[s] = count;
    ++count;
    return true;
  });
  // Members in the problem's own order are read much faster.
  found.members = collect(count, [&](const auto& put) {
    for (Index s = 0; s < n; ++s) put(found.of[s], s);
  });
  return found;
}

Vector<Index> marked_states(const Mask& marked) {
  Vector<Index> states;
  for (Index s = 0; s < length(marked); ++s) {
    if (marked[s]) states.push_back(s);
  }
  return states;
}

// The passes have no branch to mispredict, which makes each about ten times as fast as a search.
Mask never_paid(const Problem& problem, Team& team) {
  const Index n = problem.n_states();
  Index paying = 0;
  for (Index pair = 0; pair < problem.n_pairs(); pair += 16) paying += problem.pay[pair].size != 0;
  if (16 * Count{paying} > problem.n_pairs() / 16) return {};

  // From the last outcome to the first, as states tend to lead to later ones.
  Vector<Index> source(problem.target.size() + 1, 0);
  for (Index s = 1; s < n; ++s) ++source[problem.first_outcome[problem.first_pair[s]]];
  accumulate(source);
  PaddedValues<std::uint8_t> is_paid(n);
  for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
    if (problem.pay[pair].size != 0) is_paid[source[problem.first_outcome[pair]]] = 1;
  }
  for (Count passes = 0, before = -1; passes < 10; ++passes) {
    team.check();
    std::uint8_t* paid = is_paid.data();
    const Index *from = source.data(), *to = problem.target.data();
    for (Count k = length(problem.target); k-- > 0;) paid[from[k]] |= paid[value_slot(to[k])];
    const Count now = std::ranges::count(is_paid.states(), 1);
    if (now > n / 2 || (passes > 0 && now - before > n / 16)) break;
    if (std::exchange(before, now) < now) continue;
    Mask unpaid(n);
    for (Index s = 0; s < n; ++s) unpaid[s] = !paid[s];
    return unpaid;
  }
  return {};
}

Mask can_end(const Problem& problem, Team& team) {
  Mask marked(problem.n_states());
  for (Index s = 0; s < problem.n_states(); ++s) {
    marked[s] = std::ranges::any_of(successors(problem, problem.target, s), ends);
  }
  if (std::ranges::count(marked, 1) > 0) Predecessors(problem, team).mark_ancestors(marked, team);
  return marked;
}

void mark_reachable(const Problem& problem, Mask& marked, Team& team) {
  Vector<Index> queue = marked_states(marked);
  search(queue, team, [&](Index state, const auto& push) {
    for (const Index target : successors(problem, problem.target, state)) {
      if (!ends(target) && !std::exchange(marked[target], 1)) push(target);
    }
  });
}

}  // namespace prl
