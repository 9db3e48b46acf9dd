#include "kernels/solve/component.hpp"

namespace prl {

Vector<Index> Component::first_policy() const {
  Vector<Index> policy(first_pair.begin(), first_pair.end() - 1);
  for (Index s = 0; s < size() && has_choice(); ++s) {
    policy[s] = choose(first_pair[s], first_pair[s + 1], no_pair, 0, [&](Index pair) {
                  double onward = 0;
                  for (Index k = moves.first[pair]; k < moves.first[pair + 1]; ++k) {
                    onward += moves.column[k] < s ? moves.entry[k] : 0;
                  }
                  // Other ways out may be traps, so they count only where nothing leads onward.
                  return onward > 0 ? onward * leaving[pair] : moves.leak[pair] - 1;
                }).pair;
  }
  return policy;
}

Count Component::sweeps_to_cross(const Vector<Index>& policy) const {
  double back = 0, all = 0;
  for (Index s = 0; s < size(); ++s) {
    for (Index k = moves.first[policy[s]]; k < moves.first[policy[s] + 1]; ++k) {
      const double flow = moves.entry[k] * (moves.column[k] - s);
      back += std::max(flow, 0.0);
      all += std::abs(flow);
    }
  }
  const double backward = back / all;
  const double sweeps = depth * backward / (1 - 2 * backward);
  return backward < 0.35 && sweeps < 500 ? static_cast<Count>(sweeps) : 0;
}

ComponentReader::ComponentReader(const Problem& problem, const Predecessors& before, const Components& components,
                                 const Values& value, Team& team)
    : problem_(problem),
      before_(before),
      components_(components),
      value_(value),
      team_(team),
      place_(problem.n_states(), -1) {}

// Breadth first, backwards from the best ways out. Returns the number of levels.
Index ComponentReader::order(View<Index> members, Vector<Index>& states) {
  const Index id = components_.of[members[0]];
  double best = -infinity;
  states.assign(1, members[0]);
  for (const Index s : members) {
    for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
      const Exit exit = fold(s, pair, [](Index, double) {});
      const double worth = exit.pay / exit.leak;
      if (exit.leak == 0 || !(worth >= best)) continue;
      if (worth > best) states.clear();
      if (states.empty() || states.back() != s) states.push_back(s);
      best = worth;
    }
  }

  Index placed = 0, levels = 0, level_end = 0;
  for (const Index s : states) place_[s] = placed++;
  search(states, team_, [&](Index state, const auto& push) {
    if (place_[state] == level_end) {
      ++levels;
      level_end = placed;
    }
    for (const Index pair : before_.pairs[state]) {
      const Index s = before_.owner[pair];
      if (place_[s] < 0 && components_.of[s] == id) {
        place_[s] = placed++;
        push(s);
      }
    }
  });
  return levels;
}

void ComponentReader::read(Index id, Component& component) {
  const View<Index> members = components_.members[id];
  component.depth = order(members, component.states);
  const Index n = component.size();
  Vector<Index> first_entry(n + 1);
  component.first_pair.resize(n + 1);
  first_entry[0] = 0;
  component.first_pair[0] = 0;
  for (Index i = 0; i < n; ++i) {
    const Index first = problem_.first_pair[component.states[i]], end = problem_.first_pair[component.states[i] + 1];
    component.first_pair[i + 1] = component.first_pair[i] + (end - first);
    first_entry[i + 1] = first_entry[i] + (problem_.first_outcome[end] - problem_.first_outcome[first]);
  }
  Matrix& moves = component.moves;
  const Index pairs = component.first_pair[n];
  moves.resize(pairs, first_entry[n]);
  component.pay.resize(pairs);
  component.source.resize(pairs);
  component.leaving.resize(pairs);

  // Every outcome keeps a place, zero or not, so that the rows' places are known beforehand.
  const auto copy = [&](Count begin, Count end) {
    int pays = 0;
    for (const Index s : members.subspan(begin, end - begin)) {
      Index row = component.first_pair[place_[s]], stop = first_entry[place_[s]];
      for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair, ++row) {
        const Index first = stop;
        Index at = first;
        double leaving = 0;
        const Exit exit = fold(s, pair, [&](Index target, double probability) {
          moves.column[at] = place_[target];
          moves.entry[at] = probability;
          leaving += probability;
          ++at;
        });
        leaving += exit.leak;
        stop += static_cast<Index>(problem_.targets(pair).size());
        moves.first[row + 1] = stop;
        const double scale = leaving > 0 ? 1 / leaving : 0;
        for (Index k = first; k < at; ++k) moves.entry[k] *= scale;
        for (; at < stop; ++at) {
          moves.column[at] = place_[s];
          moves.entry[at] = 0;
        }
        moves.leak[row] = exit.leak * scale;
        // A pair that only stays put loses for ever.
        component.pay[row] = leaving > 0 ? exit.pay * scale : -infinity;
        component.source[row] = pair;
        component.leaving[row] = leaving;
        pays |= exit.pays;
      }
    }
    return pays;
  };
  component.pays = team_.reduce(n, component.grain(), 0, copy, std::bit_or{});
}

}  // namespace prl
