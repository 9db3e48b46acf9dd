#include "kernels/solve/graph.hpp"

namespace prl {
namespace {

View<Index> successors(const Problem& problem, View<Index> target, Index state) {
  return {target.data() + problem.first_outcome[problem.first_pair[state]],
          target.data() + problem.first_outcome[problem.first_pair[state + 1]]};
}

}  // namespace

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

// Tarjan's algorithm, with a stack of its own because a model may be millions of states deep.
Components find_components(const Problem& problem, View<Index> target, Team& team) {
  struct Frame {
    const Index *edge, *end;
    Index state, low;
  };
  constexpr Index unseen = -1, done = std::numeric_limits<Index>::max();
  const Index n = problem.n_states();
  Components found{Vector<Index>(n), {}};
  Index count = 0;
  Vector<Index> place(n, unseen), open;
  Vector<Frame> frames;
  CancellationPoll poll(team);
  const auto enter = [&](Index state) {
    const View<Index> edges = successors(problem, target, state);
    place[state] = static_cast<Index>(open.size());
    frames.push_back({edges.data(), edges.data() + edges.size(), state, place[state]});
    open.push_back(state);
    poll(1 + length(edges));
  };
  for (Index root = 0; root < n; ++root) {
    if (place[root] == unseen) enter(root);
    while (!frames.empty()) {
      Frame& frame = frames.back();
      for (; frame.edge < frame.end; ++frame.edge) {
        if (ends(*frame.edge)) continue;
        if (place[*frame.edge] == unseen) break;
        frame.low = std::min(frame.low, place[*frame.edge]);
      }
      if (frame.edge < frame.end) {
        enter(*frame.edge++);
        continue;
      }
      const Index low = frame.low, own_place = place[frame.state];
      frames.pop_back();
      if (low < own_place) {
        frames.back().low = std::min(frames.back().low, low);
        continue;
      }
      for (; length(open) > own_place; open.pop_back()) {
        place[open.back()] = done;
        found.of[open.back()] = count;
      }
      ++count;
    }
  }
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
