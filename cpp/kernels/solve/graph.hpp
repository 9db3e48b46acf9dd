#pragma once

#include "kernels/solve/problem.hpp"

namespace prl {

// Lists of nodes, stored end to end.
struct Lists {
  Vector<Index> first, node;

  Index size() const { return static_cast<Index>(first.size() - 1); }
  View<Index> operator[](Count list) const { return {node.data() + first[list], node.data() + first[list + 1]}; }
};

// `for_each_entry(put)` calls `put(list, node)` for every entry, the same way each time.
template <class ForEachEntry>
Lists collect(Index lists, const ForEachEntry& for_each_entry) {
  Lists all{Vector<Index>(lists + 2, 0), {}};
  for_each_entry([&](Index list, Index) { ++all.first[list + 2]; });
  accumulate(all.first);
  all.node.resize(all.first.back());
  for_each_entry([&](Index list, Index node) { all.node[all.first[list + 1]++] = node; });
  all.first.pop_back();
  return all;
}

// Breadth-first search: `expand(node, push)` is called for each node of the queue as it grows.
template <class Expand>
void search(Vector<Index>& queue, Team& team, const Expand& expand) {
  CancellationPoll poll(team);
  const auto push = [&](Index node) { queue.push_back(node); };
  for (std::size_t i = 0; i < queue.size(); ++i) {
    poll(16);
    expand(Index{queue[i]}, push);
  }
}

// The pairs that lead into each state without ending the episode, and the state that owns each pair.
struct Predecessors {
  Lists pairs;
  Vector<Index> owner;

  Predecessors(const Problem& problem, Team& team);

  // Marks the states from which some pair leads, in any number of steps, to a marked state.
  void mark_ancestors(Mask& marked, Team& team) const;
};

// Strongly connected components, numbered so that edges never lead to a later one.
struct Components {
  Vector<Index> of;
  Lists members;
};

// `target` stands in for the problem's own targets; its negative entries are no edges.
Components find_components(const Problem& problem, View<Index> target, Team& team);

Vector<Index> marked_states(const Mask& marked);

// Whether each state has a way to an ending step.
Mask can_end(const Problem& problem, Team& team);

// Marks all that can follow the marked states.
void mark_reachable(const Problem& problem, Mask& marked, Team& team);

}  // namespace prl
