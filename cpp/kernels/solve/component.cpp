#include "kernels/solve/component.hpp"

#include <ranges>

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

ComponentReader::ComponentReader(const Problem& problem, const Values& value, Team& team)
    : problem_(problem), value_(value), team_(team), number_(problem.n_states()) {}

template <class Inside>
ComponentReader::Exit ComponentReader::fold(Index pair, const Inside& inside) const {
  const double scale = problem_.gamma * problem_.norm[pair];
  double worth = 0, size = 0, weight = 0;
  for (Index k = problem_.first_outcome[pair]; k < problem_.first_outcome[pair + 1]; ++k) {
    const Index target = value_slot(problem_.target[k]);
    if (number_[target]) {
      inside(number_[target] - 1, scale * problem_.weight[k]);
    } else {
      weight += problem_.weight[k];
      worth += problem_.weight[k] * value_[target];
      size += problem_.weight[k] * std::abs(value_[target]);
    }
  }
  const Problem::Pay pay = problem_.pay[pair];
  return {pay.mean + scale * worth, pay.size + scale * size, 1 - problem_.gamma + scale * weight};
}

void ComponentReader::open(View<Index> members) {
  for (const Index s : members_) number_[s] = 0;
  members_.assign(members.begin(), members.end());
  const auto n = static_cast<Index>(members.size());
  first_pair_.resize(n + 1);
  first_pair_[0] = 0;
  for (Index i = 0; i < n; ++i) {
    number_[members[i]] = i + 1;
    first_pair_[i + 1] = first_pair_[i] + problem_.first_pair[members[i] + 1] - problem_.first_pair[members[i]];
  }
  exits_.resize(first_pair_[n]);
  owner_.resize(first_pair_[n]);
  team_.ranges(n, problem_.grain(), [&](Count begin, Count end) {
    for (auto i = static_cast<Index>(begin); i < end; ++i) {
      for (Index own = first_pair_[i], pair = problem_.first_pair[members[i]]; own < first_pair_[i + 1];
           ++own, ++pair) {
        exits_[own] = fold(pair, [](Index, double) {});
        owner_[own] = i;
      }
    }
  });
  predecessors_.reset();
  best_exit_ = {};
  pays_inside_ = false;
  for (const Exit& exit : exits_) {
    pays_inside_ |= exit.size != 0 && exit.leak == 0;
    if (exit.leak > 0 && exit.pay > best_exit_.worth * exit.leak) best_exit_.worth = exit.pay / exit.leak;
  }
}

bool ComponentReader::is_best(const Exit& exit) const {
  return exit.leak > 0 && exit.pay >= (best_exit_.worth - 16 * ulp * std::abs(best_exit_.worth)) * exit.leak;
}

// The pairs that lead to each member.
const Lists& ComponentReader::predecessors() {
  if (predecessors_) return *predecessors_;
  const auto n = static_cast<Index>(members_.size());
  return predecessors_.emplace(collect(n, [&](const auto& put) {
    CancellationPoll poll(team_);
    for (Index i = 0; i < n; ++i) {
      for (Index own = first_pair_[i], pair = problem_.first_pair[members_[i]]; own < first_pair_[i + 1];
           ++own, ++pair) {
        for (const Index target : problem_.targets(pair)) {
          if (const Index number = number_[value_slot(target)]) put(number - 1, own);
        }
        poll(length(problem_.targets(pair)));
      }
    }
  }));
}

bool ComponentReader::reaches_best_exit(std::span<Index> policy) {
  // Below 0, circling for ever might be better.
  if (pays_inside_ || !(best_exit_.worth >= 0 && best_exit_.worth < infinity)) return false;
  const auto source = [&](Index own) {
    return problem_.first_pair[members_[owner_[own]]] + own - first_pair_[owner_[own]];
  };
  const auto is_free = [&](Index own) { return exits_[own].leak == 0 || is_best(exits_[own]); };
  Vector<Index> arriving;
  arriving.reserve(members_.size());
  const auto take = [&](Index own) {
    if (policy[members_[owner_[own]]] != no_pair) return;
    policy[members_[owner_[own]]] = source(own);
    arriving.push_back(owner_[own]);
  };
  for (Index i = 0; i < length(members_); ++i) {
    if (std::ranges::none_of(std::views::iota(first_pair_[i], first_pair_[i + 1]), is_free)) return false;
  }
  for (Index own = 0; own < length(exits_); ++own) {
    const Exit& exit = exits_[own];
    if (exit.leak == 0) continue;
    if (is_best(exit)) take(own);
    const double error = 2 * problem_.rounding(source(own)) * exit.size / exit.leak;
    const double excess = exit.pay / exit.leak - best_exit_.worth;
    best_exit_.error = std::max(best_exit_.error, (is_best(exit) ? std::abs(excess) : excess) + error);
  }
  search(arriving, team_, [&](Index member, const auto&) {
    if (arriving.size() == members_.size()) return;
    for (const Index own : predecessors()[member]) {
      if (is_free(own)) take(own);
    }
  });
  return arriving.size() == members_.size();
}

// A state is forced out if each of its pairs may leave, or lead to a state that is forced out.
bool ComponentReader::has_loops() {
  Vector<Index> staying(members_.size(), 0), forced_out;
  Mask stays(exits_.size());
  for (Index own = 0; own < length(exits_); ++own) {
    stays[own] = exits_[own].leak == 0;
    staying[owner_[own]] += stays[own];
  }
  for (Index i = 0; i < length(members_); ++i) {
    if (staying[i] == 0) forced_out.push_back(i);
  }
  if (forced_out.empty() || exits_.size() == members_.size()) return forced_out.empty();
  const Lists& before = predecessors();
  search(forced_out, team_, [&](Index member, const auto& push) {
    for (const Index own : before[member]) {
      staying[owner_[own]] -= stays[own];
      if (std::exchange(stays[own], 0) && staying[owner_[own]] == 0) push(owner_[own]);
    }
  });
  return forced_out.size() < members_.size();
}

bool ComponentReader::mostly_leads_on(View<Index> order) const {
  Mask is_passed(members_.size() + 1, 0);
  is_passed[0] = 1;  // all that lies outside
  Count returned_to = 0;
  for (const Index member : order) {
    is_passed[member + 1] = 1;
    for (const Index target : successors(problem_, problem_.target, members_[member])) {
      returned_to += !std::exchange(is_passed[number_[value_slot(target)]], 1);
    }
  }
  return returned_to <= 1 + length(order) / 16;
}

// Breadth first, backwards from the best ways out. Returns the number of levels.
Index ComponentReader::order(Vector<Index>& order) {
  Mask is_placed(members_.size(), 0);
  order.clear();
  for (Index own = 0; own < length(exits_); ++own) {
    if (is_best(exits_[own]) && !std::exchange(is_placed[owner_[own]], 1)) order.push_back(owner_[own]);
  }
  if (order.empty()) {  // the values have overflowed
    order.push_back(0);
    is_placed[0] = 1;
  }
  const Lists& before = predecessors();
  Index levels = 0;
  Count visited = 0, level_end = 0;
  search(order, team_, [&](Index member, const auto& push) {
    if (visited++ == level_end) {
      ++levels;
      level_end = length(order);
    }
    for (const Index own : before[member]) {
      if (!std::exchange(is_placed[owner_[own]], 1)) push(owner_[own]);
    }
  });
  return levels;
}

void ComponentReader::read(Component& component, bool may_keep_order) {
  for (Index& s : component.states) s = number_[s] - 1;
  component.depth = may_keep_order && mostly_leads_on(component.states) ? 0 : order(component.states);
  const Index n = component.size();
  Vector<Index> first_entry(n + 1), place(n);
  component.first_pair.resize(n + 1);
  first_entry[0] = 0;
  component.first_pair[0] = 0;
  for (Index i = 0; i < n; ++i) {
    place[component.states[i]] = i;
    component.states[i] = members_[component.states[i]];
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
  team_.ranges(n, component.grain(), [&](Count begin, Count end) {
    for (Count member = begin; member < end; ++member) {
      const Index s = members_[member];
      Index row = component.first_pair[place[member]], stop = first_entry[place[member]];
      for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair, ++row) {
        const Index first = stop;
        Index at = first;
        double leaving = 0;
        const Exit exit = fold(pair, [&](Index target, double probability) {
          if (target == member) return;
          moves.column[at] = place[target];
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
          moves.column[at] = place[member];
          moves.entry[at] = 0;
        }
        moves.leak[row] = exit.leak * scale;
        // A pair that only stays put loses for ever.
        component.pay[row] = leaving > 0 ? exit.pay * scale : -infinity;
        component.source[row] = pair;
        component.leaving[row] = leaving;
      }
    }
  });
}

Reduction ComponentReader::extract() const {
  Reduction part;
  part.source.reserve(exits_.size());
  for (const Index s : members_) {
    for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) part.source.push_back(pair);
  }
  part.copy_pairs(problem_, first_pair_, [&](Index target) { return number_[value_slot(target)] - 1; });
  for (Count own = 0; own < length(exits_); ++own) part.problem.pay[own] = {exits_[own].pay, exits_[own].size};
  return part;
}

}  // namespace prl
