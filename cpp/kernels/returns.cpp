#include "kernels/returns.hpp"

#include <cmath>

namespace prl {
namespace {

// Calls `visit(episode, step, state, reward-to-go)` for the steps of some episodes, last step first.
template <class Visit>
void for_each_return(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma, Team& team,
                     const Visit& visit) {
  const Index* state = steps.state.data();
  const double* reward = steps.reward.data();
  const bool completed = !completion.stop.empty();
  Pulse pulse(team);
  for (Count episode = end; episode-- > begin;) {
    const Count first = steps.offsets[episode];
    Count t = completed ? completion.stop[episode] : steps.offsets[episode + 1];
    double later = completed ? completion.tail[episode] : 0.0;
    while (t > first) {
      const Count pause = std::max(first, t - (1 << 16));
      pulse(t - pause);
      while (t-- > pause) {
        const double total = reward[t] + later;
        visit(episode, t, state[t], total);
        later = gamma * total;
      }
      t = pause;
    }
  }
}

Sums sum_every_visit(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma,
                     Team& team) {
  Vector<double> sums(steps.n_states, 0.0);
  double* total = sums.data();
  const auto add = [total](Count, Count, Index state, double value) { total[state] += value; };
  const auto fetch_and_add = [total, states = steps.state.data()](Count, Count t, Index state, double value) {
    prefetch(total + states[std::max<Count>(t - 48, 0)]);
    total[state] += value;
  };
  if (steps.n_states < 1 << 16) {
    for_each_return(steps, completion, begin, end, gamma, team, add);
  } else {
    for_each_return(steps, completion, begin, end, gamma, team, fetch_and_add);
  }
  return {std::move(sums), {}};
}

Sums sum_first_visits(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma,
                      Team& team) {
  // Going backwards, a return is known to be an episode's first only once another episode visits the state.
  struct Tally {
    Count episode, episodes;
    double earliest, total;
  };
  Vector<Tally> tallies(steps.n_states, {-1, 0, 0.0, 0.0});
  for_each_return(steps, completion, begin, end, gamma, team, [&](Count episode, Count, Index state, double value) {
    Tally& tally = tallies[state];
    const bool is_new = tally.episode != episode;
    tally = {episode, tally.episodes + is_new, value, tally.total + is_new * tally.earliest};
  });
  Sums sums{Vector<double>(steps.n_states), Vector<Count>(steps.n_states)};
  for (Index s = 0; s < steps.n_states; ++s) {
    sums.total[s] = tallies[s].total + tallies[s].earliest;
    sums.episodes[s] = tallies[s].episodes;
  }
  return sums;
}

}  // namespace

Sums sum_returns(const Steps& steps, const Completion& completion, double gamma, bool first_visit, Team& team) {
  const Count parts = team.parts(steps.size(), std::max<Count>(1 << 17, 2 * Count{steps.n_states}));
  const auto sum = first_visit ? sum_first_visits : sum_every_visit;
  const auto boundary = [&](Count part) { return steps.episode_of(steps.size() * part / parts); };
  std::vector<Sums> sums(parts);
  team.run(parts,
           [&](Count part) { sums[part] = sum(steps, completion, boundary(part), boundary(part + 1), gamma, team); });
  team.ranges(parts > 1 ? steps.n_states : 0, 1 << 16, [&](Count begin, Count end) {
    for (const Sums& part : std::span(sums).subspan(1)) {
      for (Count s = begin; s < end; ++s) sums[0].total[s] += part.total[s];
      for (Count s = begin; s < end && first_visit; ++s) sums[0].episodes[s] += part.episodes[s];
    }
  });
  return std::move(sums[0]);
}

void recurrence(std::span<double> rows, View<double> factor, Team& team) {
  const Count width = factor.empty() ? 0 : length(rows) / length(factor);
  Pulse pulse(team);
  for (Count i = 1; i < length(factor); ++i, pulse(width)) {
    if (factor[i] == 0) continue;
    for (Count j = i * width; j < (i + 1) * width; ++j) rows[j] += factor[i] * rows[j - width];
  }
}

Agreement agreement(const Steps& steps, View<double> returns, double tolerance, Team& team) {
  Agreement found{Vector<Count>(steps.n_states, 0), Vector<Count>(steps.n_states, 0)};
  Vector<Count> seen_in(steps.n_states, -1);
  Vector<double> leader(steps.n_states, 0.0);
  Pulse pulse(team);
  for (Count episode = 0; episode < steps.episodes(); ++episode) {
    for (Count t = steps.offsets[episode]; t < steps.offsets[episode + 1]; ++t, pulse()) {
      const Index s = steps.state[t];
      if (std::exchange(seen_in[s], episode) == episode) continue;
      ++found.episodes[s];
      if (found.lead[s] == 0) leader[s] = returns[t];
      found.lead[s] += std::abs(returns[t] - leader[s]) <= tolerance ? 1 : -1;
    }
  }
  return found;
}

}  // namespace prl
