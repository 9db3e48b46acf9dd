#include "kernels/q_learning.hpp"

#include <limits>

#include "core/batches.hpp"

namespace prl {
namespace {

// Keeps each state's maximum beside its action values, so that looking ahead is one read.
class QTable {
 public:
  explicit QTable(View<Index> first_pair)
      : learned{Vector<double>(first_pair.back(), 0.0), Vector<Count>(first_pair.back(), 0)},
        first_(first_pair.data()),
        best_(length(first_pair) - 1) {}

  void update(Index state, Index pair, double reward, Index target, double gamma, double alpha) {
    double* q = learned.q.data();
    double best = q[pair] += alpha * td_error(q[pair], reward, gamma, best_[value_slot(target)]);
    for (Index other = first_[state]; other < first_[state + 1]; ++other) best = std::max(best, q[other]);
    best_[state] = best;
  }

  // Ties are broken at random, or an agent that knows nothing would repeat its first action.
  Index greedy(Index state, Random& random) const {
    Index ties = 0, chosen = first_[state];
    for (Index pair = first_[state + 1]; pair-- > first_[state];) {
      const bool is_best = learned.q[pair] == best_[state];
      ties += is_best;
      chosen = is_best ? pair : chosen;
    }
    if (ties <= 1) return chosen;
    for (Index skip = random.below(ties); skip > 0;) skip -= learned.q[++chosen] == best_[state];
    return chosen;
  }

  void fetch(Index state, Index pair) const {
    prefetch(&learned.q[pair]);
    prefetch(&best_[state]);
  }

  ActionValues learned;

 private:
  const Index* first_;
  Values best_;
};

// Calls `visit(state, pair, reward, target)` for the steps with a recorded outcome.
template <class Fetch, class Visit>
void for_each_pair(const Steps& steps, View<Index> first_pair, Count begin, Count end, Team& team, const Fetch& fetch,
                   const Visit& visit) {
  const bool fits_cache = first_pair.back() < 1 << 16;
  for_each_batch(steps, begin, end, team, [&](Count first, Count size, const Index* targets) {
    const Index* state = steps.state.data() + first;
    const Actions action = steps.action;
    Index pairs[batch_size];
    for (Count i = 0; i < size; ++i) pairs[i] = first_pair[state[i]] + action[first + i];
    for (Count i = 0; i < size && !fits_cache; ++i) fetch(state[i], pairs[i]);
    for (Count i = 0; i < size; ++i) {
      if (targets[i] != steps.n_states) visit(state[i], pairs[i], steps.reward[first + i], targets[i]);
    }
  });
}

Vector<Count> count_tries(const Steps& steps, View<Index> first_pair, Team& team) {
  const Count parts = team.parts(steps.size(), std::max<Count>(1 << 17, first_pair.back()));
  std::vector<Vector<Count>> tries(parts);
  team.run(parts, [&](Count part) {
    tries[part].assign(first_pair.back(), 0);
    for_each_pair(
        steps, first_pair, steps.size() * part / parts, steps.size() * (part + 1) / parts, team, [](Index, Index) {},
        [counts = tries[part].data()](Index, Index pair, double, Index) { ++counts[pair]; });
  });
  for (Count part = 1; part < parts; ++part)
    std::ranges::transform(tries[0], tries[part], tries[0].begin(), std::plus{});
  return std::move(tries[0]);
}

}  // namespace

ActionValues q_from_steps(const Steps& steps, View<Index> first_pair, const StepSize& alpha, double gamma, Count passes,
                          Team& team) {
  QTable table(first_pair);
  Vector<Count> tries = count_tries(steps, first_pair, team);
  for (Count pair = 0; pair < length(tries); ++pair) {
    table.learned.q[pair] = tries[pair] ? 0.0 : -std::numeric_limits<double>::infinity();
    tries[pair] *= passes;
  }
  const bool counts = !alpha.is_constant();
  Pulse pulse(team);
  for (Count pass = 0; pass < passes; ++pass, pulse(1 + steps.size())) {
    for_each_pair(
        steps, first_pair, 0, steps.size(), team, [&](Index state, Index pair) { table.fetch(state, pair); },
        [&](Index state, Index pair, double reward, Index target) {
          table.update(state, pair, reward, target, gamma,
                       counts ? alpha(++table.learned.visits[pair]) : alpha.constant);
        });
  }
  return {std::move(table.learned.q), std::move(tries)};
}

ActionValues q_by_acting(const World& world, View<Index> first_pair, const StepSize& alpha, double gamma,
                         double epsilon, Count episodes, Count patience, Team& team) {
  QTable table(first_pair);
  Pulse pulse(team);
  for (Count episode = 0; episode < episodes; ++episode) {
    Random random(world.seed, episode);
    Index state = world.first_state(random);
    for (Count step = 0; step < world.max_steps && !ends(state); ++step) {
      if (step == patience) throw std::length_error("an episode is not ending; give max_steps to cut episodes off");
      const Index n_actions = first_pair[state + 1] - first_pair[state];
      const Index pair =
          random.uniform() < epsilon ? first_pair[state] + random.below(n_actions) : table.greedy(state, random);
      const Dice::Face& face = world.moves[world.moves.roll(pair, random)];
      table.update(state, pair, face.reward, face.target, gamma, alpha(++table.learned.visits[pair]));
      state = face.target;
      pulse(n_actions);
    }
  }
  return std::move(table.learned);
}

}  // namespace prl
