#include "kernels/td.hpp"

#include "core/batches.hpp"

namespace prl {
namespace {

template <class AlphaOf>
void td_zero(const Steps& steps, double* values, double gamma, const AlphaOf& alpha_of, Team& team) {
  const Index missing = steps.n_states;
  bool has_missing = false;
  const auto slot_of = [&](Index target) {
    has_missing |= target == missing;
    return value_slot(target);
  };
  const auto learn = [&](Count first, Count size, const Index* ahead) {
    const Index* state = steps.state.data() + first;
    const double* reward = steps.reward.data() + first;
    const auto update = [=, alpha = alpha_of](Count i) {
      td_step(values, state[i], reward[i], ahead[i], gamma, alpha(state[i]));
    };
    const auto run = [&](const auto& step) {
      Count i = 0;
      const bool fits_cache = missing < 1 << 16;
      for (; i < batch_size && first + 3 * batch_size <= steps.size(); i += 8) {
        prefetch(reward + i + 2 * batch_size);
        prefetch(state + i + 2 * batch_size);
        for (Count j = 0; j < 8 && !fits_cache; ++j) prefetch(values + state[i + j + 64]);
        for (Count j = 0; j < 8; ++j) step(i + j);
      }
      for (; i < size; ++i) step(i);
    };
    if (!std::exchange(has_missing, false)) return run(update);
    run([&](Count i) {
      if (ahead[i] != missing) update(i);
    });
  };
  for_each_batch(steps, 0, steps.size(), team, learn, slot_of);
}

template <class Visit, class AlphaOf>
void td_lambda(const Steps& steps, double* values, double gamma, double lam, const Visit& visit,
               const AlphaOf& alpha_of, Traces& traces, Team& team) {
  Pulse pulse(team);
  const auto step = [&](Count t, Index target) {
    const Index state = steps.state[t], soon = steps.state[std::min(t + 8, steps.size() - 1)];
    prefetch(values + soon), traces.fetch(soon);
    visit(state);
    td_step(values, state, steps.reward[t], value_slot(target), gamma, alpha_of, lam, traces);
    pulse(1 + traces.live());
  };
  for_each_step(steps, step, [&] { traces.clear(); });
}

}  // namespace

void td(const Steps& steps, double* values, View<Count> earlier_visits, const StepSize& alpha, double gamma, double lam,
        Count passes, Team& team) {
  const bool counts = !alpha.is_constant();
  Vector<Count> visits(earlier_visits.begin(), counts ? earlier_visits.end() : earlier_visits.begin());
  Vector<double> latest(lam > 0 && counts ? steps.n_states : 0);
  Traces traces(lam > 0 ? steps.n_states : 0);
  const auto constant = [size = alpha.constant](Index) { return size; };
  const auto counted = [alpha, visit = visits.data()](Index state) { return alpha(++visit[state]); };
  Pulse pulse(team);
  for (Count pass = 0; pass < passes; ++pass, pulse(1 + steps.size())) {
    if (lam == 0) {
      counts ? td_zero(steps, values, gamma, counted, team) : td_zero(steps, values, gamma, constant, team);
    } else if (counts) {
      const auto visit = [&](Index state) { latest[state] = counted(state); };
      td_lambda(steps, values, gamma, lam, visit, [size = latest.data()](Index s) { return size[s]; }, traces, team);
    } else {
      td_lambda(steps, values, gamma, lam, constant, constant, traces, team);
    }
  }
}

}  // namespace prl
