#include "kernels/td.hpp"

#include <bit>

#include "core/batches.hpp"

namespace prl {
namespace {

std::pair<Index, Index> two_at(const Index* at) {
  static_assert(std::endian::native == std::endian::little);
  std::int64_t both;
  std::memcpy(&both, at, sizeof both);
  return {static_cast<Index>(both), static_cast<Index>(both >> 32)};
}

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
    const auto update = [=, alpha = alpha_of](Index here, Count i, Index there) {
      td_step(values, here, reward[i], there, gamma, alpha(here));
    };
    if (std::exchange(has_missing, false) || first + 3 * batch_size > steps.size()) {
      for (Count i = 0; i < size; ++i) {
        prefetch(values + steps.state[std::min(first + i + 64, steps.size() - 1)]);
        if (ahead[i] != missing) update(state[i], i, ahead[i]);
      }
      return;
    }
    const auto run = [=](auto fits_cache) {
      for (Count i = 0; i < batch_size; i += 8) {
        prefetch(reward + i + 2 * batch_size);
        prefetch(state + i + 2 * batch_size);

        for (Count j = i; j < i + 8; j += 2) {
          if (!fits_cache) {
            prefetch(values + state[j + 96]);
            prefetch(values + state[j + 97]);
          }
          // Loads are what limits this loop, so states are read two at a time.
          const auto [here, next] = two_at(state + j);
          const auto [there, beyond] = two_at(ahead + j);
          update(here, j, there);
          update(next, j + 1, beyond);
        }
      }
    };
    if (missing < 1 << 16) {
      run(std::true_type());
    } else {
      run(std::false_type());
    }
  };
  for_each_batch(steps, 0, steps.size(), team, learn, slot_of);
}

template <class Visit, class AlphaOf>
void td_lambda(const Steps& steps, double* values, double gamma, double lam, const Visit& visit,
               const AlphaOf& alpha_of, Traces& traces, Team& team) {
  CancellationPoll poll(team);
  const auto step = [&](Count t, Index target) {
    const Index state = steps.state[t], soon = steps.state[std::min(t + 8, steps.size() - 1)];
    prefetch(values + soon);
    traces.fetch(soon);
    visit(state);
    const double discount = steps.discount.empty() ? gamma : steps.discount[t];
    td_step(values, state, steps.reward[t], value_slot(target), discount, alpha_of, lam, traces);
    poll(1 + traces.live());
  };
  for_each_step(steps, step, [&] { traces.clear(); });
}

}  // namespace

void td(const Steps& steps, double* values, View<Count> earlier_visits, const StepSize& alpha, double gamma, double lam,
        Count passes, Team& team) {
  const bool counts = !alpha.is_constant(), is_plain = lam == 0 && steps.discount.empty();
  Vector<Count> visits(earlier_visits.begin(), counts ? earlier_visits.end() : earlier_visits.begin());
  Vector<double> latest(!is_plain && counts ? steps.n_states : 0);
  Traces traces(!is_plain ? steps.n_states : 0);
  const auto constant = [size = alpha.constant](Index) { return size; };
  const auto counted = [alpha, visit = visits.data()](Index state) { return alpha(++visit[state]); };
  CancellationPoll poll(team);
  for (Count pass = 0; pass < passes; ++pass) {
    poll(1 + steps.size());
    if (is_plain && counts) {
      td_zero(steps, values, gamma, counted, team);
    } else if (is_plain) {
      td_zero(steps, values, gamma, constant, team);
    } else if (counts) {
      const auto visit = [&](Index state) { latest[state] = counted(state); };
      td_lambda(steps, values, gamma, lam, visit, [size = latest.data()](Index s) { return size[s]; }, traces, team);
    } else {
      td_lambda(steps, values, gamma, lam, constant, constant, traces, team);
    }
  }
}

}  // namespace prl
