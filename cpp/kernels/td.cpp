#include "kernels/td.hpp"

#include "core/batches.hpp"

namespace prl {
namespace {

template <class AlphaOf>
void td_zero(const Steps& steps, double* value, double gamma, const AlphaOf& alpha_of, Team& team) {
  for_each_batch(steps, 0, steps.size(), team, [&](Count first, Count size, const Index* targets) {
    const Index* state = steps.state.data() + first;
    const double* reward = steps.reward.data() + first;
    const Index missing = steps.n_states;
    const double discount = gamma;
    const auto alpha = alpha_of;
    const auto update = [&](Count i) {
      if (targets[i] != missing) td_step(value, state[i], reward[i], targets[i], discount, alpha(state[i]));
    };
    Count i = 0;
    if (first + 3 * batch_size <= steps.size()) {
      const bool fits_cache = steps.n_states < 1 << 16;
      for (; i < batch_size; i += 8) {
        prefetch(reward + i + 2 * batch_size);
        prefetch(state + i + 2 * batch_size);
        if (!fits_cache) {
          for (Count j = i; j < i + 8; ++j) prefetch(value + state[j + 64]);
        }
        for (Count j = i; j < i + 8; ++j) update(j);
      }
    }
    for (; i < size; ++i) update(i);
  });
}

}  // namespace

void td(const Steps& steps, double* value, View<Count> earlier_visits, const StepSize& alpha, double gamma, double lam,
        Count passes, Team& team) {
  const bool counts = !alpha.is_constant();
  Vector<Count> visits(earlier_visits.begin(), counts ? earlier_visits.end() : earlier_visits.begin());
  Vector<double> latest_alpha(lam > 0 ? steps.n_states : 0, alpha.constant);
  Traces traces(length(latest_alpha));
  Pulse pulse(team);
  for (Count pass = 0; pass < passes; ++pass, pulse(1 + steps.size())) {
    if (lam > 0) {
      const auto step = [&](Count t, Index target) {
        const Index state = steps.state[t];
        if (counts) latest_alpha[state] = alpha(++visits[state]);
        td_step(value, state, steps.reward[t], target, gamma, latest_alpha.data(), lam, traces);
        pulse(1 + traces.live());
      };
      for_each_step(steps, step, [&] { traces.clear(); });
    } else if (counts) {
      td_zero(steps, value, gamma, [alpha, visit = visits.data()](Index state) { return alpha(++visit[state]); }, team);
    } else {
      td_zero(steps, value, gamma, [constant = alpha.constant](Index) { return constant; }, team);
    }
  }
}

}  // namespace prl
