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

inline View<Index> successors(const Problem& problem, View<Index> target, Index state) {
  return {target.data() + problem.first_outcome[problem.first_pair[state]],
          target.data() + problem.first_outcome[problem.first_pair[state + 1]]};
}

// Calls `visit(members)` for each strongly connected component, after all those it leads to, while that returns true.
// The members are in the order in which the search left them.
// `target` stands in for the problem's own targets; its negative entries are no edges. This is Tarjan's algorithm,
// with a stack of its own because a model may be millions of states deep.
// The `settled` states, if any are marked, are passed over.
template <class Visit>
bool visit_components(const Problem& problem, View<Index> target, const Mask& settled, Team& team, const Visit& visit) {
  struct Frame {
    const Index *edge, *end;
    Index state, low;
  };
  constexpr Index unseen = -1, done = std::numeric_limits<Index>::max();
  Vector<Index> places(problem.n_states() + 1, unseen), finished(problem.n_states());
  places[0] = done;  // for endings
  Index* place = places.data() + 1;
  for (Count s = 0; s < length(settled); ++s) place[s] = settled[s] ? done : unseen;
  Index n_open = 0, n_finished = 0;
  Vector<Frame> frames;
  CancellationPoll poll(team);
  const auto enter = [&](Index state) {
    const View<Index> edges = successors(problem, target, state);
    place[state] = n_open;
    poll(1 + length(edges));
    return Frame{edges.data(), edges.data() + edges.size(), state, n_open++};
  };
  // States are often numbered as they were discovered, and the last ones then need no search.
  for (Index root = problem.n_states() - 1; root >= 0; --root) {
    if (place[root] != unseen) continue;
    for (Frame frame = enter(root);;) {
      while (frame.edge < frame.end) {
        const Index next = value_slot(*frame.edge++);
        if (place[next] == unseen) {
          frames.push_back(frame);
          frame = enter(next);
        } else {
          frame.low = std::min(frame.low, place[next]);
        }
      }
      const Index low = frame.low;
      finished[n_finished++] = frame.state;
      if (low == place[frame.state]) {
        n_finished -= n_open - low;
        const std::span<Index> members(finished.data() + n_finished, n_open - low);
        for (const Index s : members) place[s] = done;
        if (!visit(members)) return false;
        n_open = low;
      }
      if (frames.empty()) break;
      frame = frames.back();
      frames.pop_back();
      frame.low = std::min(frame.low, low);
    }
  }
  return true;
}

// Strongly connected components, numbered so that edges never lead to a later one.
struct Components {
  Vector<Index> of;
  Lists members;
};

Components find_components(const Problem& problem, View<Index> target, Team& team);

Vector<Index> marked_states(const Mask& marked);

// The states from which nothing is ever paid, if they are most and a few passes find them. Otherwise empty.
Mask never_paid(const Problem& problem, Team& team);

// Whether each state has a way to an ending step.
Mask can_end(const Problem& problem, Team& team);

// Marks all that can follow the marked states.
void mark_reachable(const Problem& problem, Mask& marked, Team& team);

}  // namespace prl
