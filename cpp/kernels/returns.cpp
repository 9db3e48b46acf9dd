#include "kernels/returns.hpp"

#include <limits>

namespace prl {
namespace {

// Calls `visit(step, reward-to-go, is_last)` for the steps of some episodes, last step first, and notes each episode's
// whole return if `of_episodes` is given. The episodes' ends are marked a batch at a time, which keeps them out of the
// loop. Steps past an episode's stop get arbitrary returns.
template <class Visit>
void for_each_return(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma,
                     double* of_episodes, Team& team, const Visit& visit) {
  constexpr Count batch = 256;
  const bool completed = !completion.stop.empty();
  const Count* stops = completed ? completion.stop.data() : steps.offsets.data() + 1;
  double fade[batch], paid[batch], to_go[batch], later = 0;
  bool is_last[batch];
  CancellationPoll poll(team);
  Count episode = end, unnoted = end;
  for (Count top = steps.offsets[end]; top > steps.offsets[begin]; top -= batch) {
    poll(batch);
    const Count size = std::min(batch, top - steps.offsets[begin]), first = top - size;
    const double* reward = steps.reward.data() + first;
    if (steps.discount.empty()) {
      std::ranges::fill(fade, gamma);
    } else {
      std::copy_n(steps.discount.data() + first, size, fade);
    }
    std::ranges::fill(is_last, false);
    if (completed) {
      std::copy_n(reward, size, paid);
      reward = paid;
    }
    for (; episode > begin && stops[episode - 1] > first; --episode) {
      const Count i = stops[episode - 1] - 1 - first;
      fade[i] = 0;
      is_last[i] = true;
      if (completed) paid[i] += completion.tail[episode - 1];
    }
    // Two steps at a time halve the chain of operations that wait for each other.
    Count i = size - 1;
    for (; i > 0; i -= 2) {
      prefetch(steps.reward.data() + std::max<Count>(first + i - 2 * batch, 0));
      to_go[i] = reward[i] + fade[i] * later;
      later = (reward[i - 1] + fade[i - 1] * reward[i]) + (fade[i - 1] * fade[i]) * later;
      to_go[i - 1] = later;
      visit(first + i, to_go[i], is_last[i]);
      visit(first + i - 1, later, is_last[i - 1]);
    }
    if (i == 0) {
      later = reward[0] + fade[0] * later;
      to_go[0] = later;
      visit(first, later, is_last[0]);
    }
    for (; of_episodes && unnoted > begin && steps.offsets[unnoted - 1] >= first; --unnoted) {
      of_episodes[unnoted - 1] = to_go[steps.offsets[unnoted - 1] - first];
    }
  }
}

Sums sum_every_visit(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma,
                     double* of_episodes, Team& team) {
  Vector<double> sums(steps.n_states, 0.0);
  const auto add = [total = sums.data(), state = steps.state.data()](Count t, double value, bool) {
    total[state[t]] += value;
  };
  const auto fetch_and_add = [add, total = sums.data(), state = steps.state.data()](Count t, double value, bool) {
    prefetch(total + state[std::max<Count>(t - 64, 0)]);
    add(t, value, false);
  };
  if (steps.n_states < 1 << 16) {
    for_each_return(steps, completion, begin, end, gamma, of_episodes, team, add);
  } else {
    for_each_return(steps, completion, begin, end, gamma, of_episodes, team, fetch_and_add);
  }
  return {std::move(sums), {}, {}};
}

Sums sum_first_visits(const Steps& steps, const Completion& completion, Count begin, Count end, double gamma,
                      double* of_episodes, Team& team) {
  // Going backwards, a return is known to be an episode's first only once another episode visits the state.
  struct Tally {
    Count episode, episodes;
    double earliest, total;
  };
  Vector<Tally> tallies(steps.n_states, {-1, 0, 0.0, 0.0});
  Count episode = 0;
  for_each_return(steps, completion, begin, end, gamma, of_episodes, team, [&](Count t, double value, bool is_last) {
    prefetch(&tallies[steps.state[std::max<Count>(t - 32, 0)]]);
    episode += is_last;
    Tally& tally = tallies[steps.state[t]];
    const bool is_new = tally.episode != episode;
    tally = {episode, tally.episodes + is_new, value, tally.total + is_new * tally.earliest};
  });
  Sums sums{Vector<double>(steps.n_states), Vector<Count>(steps.n_states), {}};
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
  std::vector<Sums> sums(parts);
  Vector<double> of_episodes(steps.episodes());
  team.run(parts, [&](Count part) {
    sums[part] = sum(steps, completion, steps.part_begin(part, parts), steps.part_begin(part + 1, parts), gamma,
                     of_episodes.data(), team);
  });
  team.ranges(parts > 1 ? steps.n_states : 0, 1 << 16, [&](Count begin, Count end) {
    for (const Sums& part : std::span(sums).subspan(1)) {
      for (Count s = begin; s < end; ++s) sums[0].total[s] += part.total[s];
      for (Count s = begin; s < end && first_visit; ++s) sums[0].episodes[s] += part.episodes[s];
    }
  });
  sums[0].of_episodes = std::move(of_episodes);
  return std::move(sums[0]);
}

Returns returns(const Steps& steps, const Completion& completion, double gamma, Team& team) {
  const Count parts = team.parts(steps.size());
  Returns found{Vector<double>(steps.size()), 0, 0};
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> lowest(parts), highest(parts);
  team.run(parts, [&](Count part) {
    double low = infinity, high = -infinity;
    const auto store = [&low, &high, of_step = found.of_step.data()](Count t, double value, bool) {
      of_step[t] = value;
      if (value < low || value > high) [[unlikely]] {
        low = std::min(low, value);
        high = std::max(high, value);
      }
    };
    for_each_return(steps, completion, steps.part_begin(part, parts), steps.part_begin(part + 1, parts), gamma, nullptr,
                    team, store);
    lowest[part] = low;
    highest[part] = high;
  });
  if (steps.size() > 0) {
    found.lowest = std::ranges::min(lowest);
    found.highest = std::ranges::max(highest);
  }
  return found;
}

Mask first_visits(const Steps& steps, Team& team) {
  const Count parts = team.parts(steps.size(), std::max<Count>(1 << 17, steps.n_states));
  Mask is_first(steps.size());
  team.run(parts, [&](Count part) {
    Vector<Count> seen_in(steps.n_states, -1);
    CancellationPoll poll(team);
    for (Count e = steps.part_begin(part, parts), end = steps.part_begin(part + 1, parts); e < end; ++e) {
      for (Count t = steps.offsets[e]; t < steps.offsets[e + 1]; ++t) {
        const Index s = steps.state[t];
        is_first[t] = seen_in[s] != e;
        seen_in[s] = e;
        poll();
      }
    }
  });
  return is_first;
}

void recurrence(std::span<double> rows, View<double> factor, Team& team) {
  const Count width = factor.empty() ? 0 : length(rows) / length(factor);
  CancellationPoll poll(team);
  for (Count i = 1; i < length(factor); ++i) {
    poll(width);
    if (factor[i] == 0) continue;
    for (Count j = i * width; j < (i + 1) * width; ++j) rows[j] += factor[i] * rows[j - width];
  }
}

}  // namespace prl
