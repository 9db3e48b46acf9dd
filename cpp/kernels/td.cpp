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

template <class Learner, class AlphaOf>
void td_lambda(const Steps& steps, double* values, const TdRule& rule, const AlphaOf& alpha_of, Vector<double>* history,
               Team& team) {
  Learner learner(values, steps.n_states, rule.lam, rule.traces);
  CancellationPoll poll(team);
  const auto step = [&](Count t, Index target) {
    const Index state = steps.state[t], ahead = value_slot(target);
    learner.fetch(steps.state[std::min(t + 8, steps.size() - 1)]);
    const double discount = steps.discount.empty() ? rule.gamma : steps.discount[t], alpha = alpha_of(state);
    if (history) history->insert(history->end(), {alpha, learner[state], steps.reward[t] + discount * learner[ahead]});
    learner.step(state, steps.reward[t], ahead, discount, alpha);
    if (history) history->push_back(learner[state]);
    poll(learner.work());
  };
  for_each_step(steps, step, [&] { learner.end_episode(); });
}

}  // namespace

void td(const Steps& steps, double* values, View<Count> earlier_visits, const TdRule& rule, Count passes,
        Vector<double>* history, Team& team) {
  const StepSize alpha = rule.alpha;
  const bool counts = !alpha.is_constant(), is_plain = rule.lam == 0 && steps.discount.empty() && !history;
  Vector<Count> visits(earlier_visits.begin(), counts ? earlier_visits.end() : earlier_visits.begin());
  const auto learn = [&](const auto& alpha_of) {
    CancellationPoll poll(team);
    for (Count pass = 0; pass < passes; ++pass) {
      poll(1 + steps.size());
      if (is_plain) {
        td_zero(steps, values, rule.gamma, alpha_of, team);
      } else if (rule.traces == TraceKind::dutch && rule.lam > 0) {
        td_lambda<TrueOnlineTd<double>>(steps, values, rule, alpha_of, history, team);
      } else {
        td_lambda<ClassicTd<double>>(steps, values, rule, alpha_of, history, team);
      }
    }
  };
  if (counts) return learn([alpha, visit = visits.data()](Index state) { return alpha(++visit[state]); });
  learn([size = alpha.constant](Index) { return size; });
}

}  // namespace prl
