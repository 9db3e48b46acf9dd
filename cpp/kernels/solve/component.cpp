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

ComponentReader::ComponentReader(const Problem& problem, const Components& components, const Values& value, Team& team)
    : problem_(problem), components_(components), value_(value), team_(team), place_(problem.n_states(), -1) {}

// Breadth first, backwards from the best ways out.
void ComponentReader::order(Index id, Vector<Index>& states) {
  double best = -infinity;
  states.assign(1, components_.members[id][0]);
  for (const Index s : components_.members[id]) {
    for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
      const Exit exit = fold(s, pair, [](Index, double) {});
      const double worth = exit.pay / exit.leak;
      if (exit.leak == 0 || !(worth >= best)) continue;
      if (worth > best) states.clear();
      if (states.empty() || states.back() != s) states.push_back(s);
      best = worth;
    }
  }
  if (!before_) before_.emplace(problem_, team_);
  Index placed = 0;
  for (const Index s : states) place_[s] = placed++;
  search(states, team_, [&](Index state, const auto& push) {
    for (const Index pair : before_->pairs[state]) {
      const Index s = before_->owner[pair];
      if (place_[s] < 0 && components_.of[s] == id) place_[s] = placed++, push(s);
    }
  });
}

void ComponentReader::read(Index id, Component& component) {
  order(id, component.states);
  Count pairs = 0, outcomes = 0;
  for (const Index s : components_.members[id]) {
    pairs += problem_.first_pair[s + 1] - problem_.first_pair[s];
    outcomes += problem_.first_outcome[problem_.first_pair[s + 1]] - problem_.first_outcome[problem_.first_pair[s]];
  }
  Matrix& moves = component.moves;
  moves.clear(), component.pay.clear(), component.source.clear(), component.leaving.clear();
  moves.reserve(pairs, outcomes), component.pay.reserve(pairs), component.source.reserve(pairs),
      component.leaving.reserve(pairs);
  component.first_pair.assign(1, 0);
  component.pays = false;
  Pulse pulse(team_);
  for (const Index s : component.states) {
    for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
      const Exit exit = fold(s, pair, [&](Index target, double probability) {
        moves.column.push_back(place_[target]);
        moves.entry.push_back(probability);
      });
      // A pair that only stays put loses for ever, so it is never chosen.
      if (exit.leak == 0 && length(moves.entry) == moves.first.back()) continue;
      const double leaving = moves.finish_row(exit.leak);
      component.pay.push_back(exit.pay / leaving);
      component.source.push_back(pair);
      component.leaving.push_back(leaving);
      component.pays |= exit.pays;
      pulse(length(problem_.targets(pair)));
    }
    component.first_pair.push_back(moves.rows());
  }
}

}  // namespace prl
