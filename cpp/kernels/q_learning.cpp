#include "kernels/q_learning.hpp"

#include <limits>

#include "core/batches.hpp"

namespace prl {
namespace {

constexpr double untried = -std::numeric_limits<double>::infinity();

// The best of some action values, or 0 if there is none.
double best_of(const double* q, Count n) {
  if (n == 0) return 0;
  double best = *q;
  for (Count i = 1; i < n; ++i) best = std::max(best, q[i]);
  if (best == untried) [[unlikely]] {
    return 0;
  }
  return best;
}

// Ties are broken at random, or an agent that knows nothing would repeat its first action.
Index greedy(const double* q, Index n_actions, Random& random) {
  const double best = best_of(q, n_actions);
  Index ties = 0, chosen = 0;
  for (Index action = n_actions; action-- > 0;) {
    ties += q[action] == best;
    chosen = q[action] == best ? action : chosen;
  }
  for (Index skip = ties > 1 ? random.below(ties) : 0; skip > 0;) {
    ++chosen;
    skip -= q[chosen] == best;
  }
  return chosen;
}

template <class FirstPair>
void update(double* q, const FirstPair& first_pair, Index pair, double reward, Index target, double gamma,
            double alpha) {
  const double ahead =
      ends(target) ? 0 : best_of(q + first_pair(target), first_pair(Count{target} + 1) - first_pair(target));
  q[pair] += alpha * td_error(q[pair], reward, gamma, ahead);
}

// Calls `visit(pair, step, target)` for the steps with a recorded outcome, after `fetch(pair)` well before.
template <class FirstPair, class Fetch, class Visit>
void for_each_pair(const Steps& steps, const FirstPair& first_pair, Count begin, Count end, Team& team,
                   const Fetch& fetch, const Visit& visit) {
  for_each_batch(steps, begin, end, team, [&](Count first, Count size, const Index* targets) {
    constexpr Count lead = 32;
    const Actions action = steps.action;
    const Index* state = steps.state.data();
    const Index missing = steps.n_states;
    Index pairs[batch_size + lead] = {};
    for (Count i = 0, known = std::min(size + lead, steps.size() - first); i < known; ++i) {
      pairs[i] = static_cast<Index>(first_pair(state[first + i]) + action[first + i]);
    }
    for (Count i = 0; i < size; ++i) {
      fetch(pairs[i + lead]);
      if (targets[i] != missing) visit(pairs[i], first + i, targets[i]);
    }
  });
}

template <class FirstPair>
ActionValues learn_from(const Steps& steps, const FirstPair& first_pair, const StepSize& alpha, double gamma,
                        Count passes, Team& team) {
  const Count n_pairs = first_pair(steps.n_states), parts = team.parts(steps.size());
  std::vector<Mask> tried(parts);
  team.run(parts, [&](Count part) {
    tried[part].assign(n_pairs, 0);
    for_each_pair(
        steps, first_pair, steps.size() * part / parts, steps.size() * (part + 1) / parts, team, [](Index) {},
        [marks = tried[part].data()](Index pair, Count, Index) { marks[pair] = 1; });
  });
  for (const Mask& marks : tried) std::ranges::transform(tried[0], marks, tried[0].begin(), std::bit_or{});
  Vector<double> values(n_pairs);
  std::ranges::transform(tried[0], values.begin(), [](bool is_tried) { return is_tried ? 0.0 : untried; });
  Vector<Count> visits(alpha.is_constant() ? 0 : n_pairs, 0);
  const auto learn = [&](const auto& alpha_of) {
    double* q = values.data();
    for_each_pair(
        steps, first_pair, 0, steps.size(), team, [q](Index pair) { prefetch(q + pair); },
        [=, reward = steps.reward.data()](Index pair, Count t, Index target) {
          update(q, first_pair, pair, reward[t], target, gamma, alpha_of(pair));
        });
  };
  CancellationPoll poll(team);
  for (Count pass = 0; pass < passes; ++pass) {
    poll(1 + steps.size());
    if (alpha.is_constant()) {
      learn([size = alpha.constant](Index) { return size; });
    } else {
      learn([&](Index pair) { return alpha(++visits[pair]); });
    }
  }
  return {std::move(values), {}, std::move(tried[0])};
}

}  // namespace

ActionValues q_from_steps(const Steps& steps, View<Index> first_pair, const StepSize& alpha, double gamma, Count passes,
                          Team& team) {
  const auto with_rows = [&](auto first) { return learn_from(steps, first, alpha, gamma, passes, team); };
  if (first_pair.back() != Count{steps.n_states} * steps.n_actions) {
    return with_rows([first = first_pair.data()](Count state) { return first[state]; });
  }
  // The usual numbers of actions are spelled out, so that the maximum needs no loop.
  if (steps.n_actions == 2) return with_rows([](Count state) { return 2 * state; });
  if (steps.n_actions == 3) return with_rows([](Count state) { return 3 * state; });
  if (steps.n_actions == 4) return with_rows([](Count state) { return 4 * state; });
  return with_rows([width = steps.n_actions](Count state) { return width * state; });
}

Vector<Index> best_pairs(View<Index> first_pair, View<double> q, Team& team) {
  Vector<Index> pairs(first_pair.size() - 1);
  team.ranges(length(pairs), 1 << 15, [&](Count begin, Count end) {
    for (Count s = begin; s < end; ++s) {
      double most = -std::numeric_limits<double>::infinity();
      Index best = -1;
      for (Index pair = first_pair[s]; pair < first_pair[s + 1]; ++pair) {
        best = q[pair] > most ? pair : best;
        most = std::max(most, q[pair]);
      }
      pairs[s] = best;
    }
  });
  return pairs;
}

ActionValues q_by_acting(const World& world, View<Index> first_pair, const StepSize& alpha, double gamma,
                         double epsilon, Count episodes, Count patience, Team& team) {
  ActionValues learned{Vector<double>(first_pair.back(), 0.0), Vector<Count>(first_pair.back(), 0), {}};
  const auto first = [first = first_pair.data()](Count state) { return first[state]; };
  CancellationPoll poll(team);
  for (Count episode = 0; episode < episodes; ++episode) {
    Random random(world.seed, episode);
    Index state = world.first_state(random);
    for (Count step = 0; step < world.max_steps && !ends(state); ++step) {
      if (step == patience) throw std::length_error("an episode is not ending; give max_steps to cut episodes off");
      const Index n_actions = first_pair[state + 1] - first_pair[state];
      const bool explores = random.uniform() < epsilon;
      const Index pair =
          first(state) + (explores ? random.below(n_actions) : greedy(&learned.q[first(state)], n_actions, random));
      const Index column = world.moves.draw(pair, random), target = world.moves.targets[column];
      update(learned.q.data(), first, pair, world.moves.outcomes[column].reward, target, gamma,
             alpha(++learned.visits[pair]));
      state = target;
      poll(n_actions);
    }
  }
  return learned;
}

}  // namespace prl
