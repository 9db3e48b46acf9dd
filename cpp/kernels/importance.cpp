#include "kernels/importance.hpp"

#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

constexpr int lanes = 8;
using Lanes = Pack<lanes>;

// What lies ahead of a visit, by lag. The arrays are to be multiplied by their scales.
struct Ahead {
  Count visit, cell, size;
  const double *weight, *paid;
  double weight_scale, paid_scale;
  double last_weight;  // 0 unless the episode ends within the lags
  Count end_cell, episode, lags_left, live;
};

// A visit's weights are those of the next one times its own ratio. Going backwards, that factor is kept apart, as a
// scale, so the arrays change only when it grows extreme.
class Lookahead {
 public:
  Lookahead(const Steps& steps, const Lags& lags, double gamma) : steps_(steps), lags_(lags), gamma_(gamma) {}

  template <class Visit>
  void through(Count episode, CancellationPoll& poll, const Visit& visit) {
    first_ = steps_.offsets[episode];
    const Count n = steps_.offsets[episode + 1] - first_;
    if (length(weight_) < n + lanes) {
      weight_.resize(n + lanes);
      paid_.resize(n + lanes);
    }
    stop_at(n);
    for (Count end = n; end > 0;) {
      const Count begin = fill(end);
      with_wide_vectors([&] {
        for (Count i = begin; i < end; ++i) {
          if (lags_.share[first_ + i] != 0) visit(ahead_of(episode, i, n, scales_[end - 1 - i]));
        }
      });
      poll((end - begin) * std::min(n, lags_.most));
      end = begin;
    }
  }

 private:
  struct Scales {
    double weight = 1, paid = 1;
  };
  static constexpr Count block = 256;

  void stop_at(Count end) {
    live_end_ = end;
    scale_ = {};
    Lanes{}.store(&weight_[end]);
    Lanes{}.store(&paid_[end]);
  }

  // Writes a block of the steps before `end`, and returns the first of them.
  Count fill(Count end) {
    const auto is_moderate = [](double scale) { return scale > 1e-60 && scale < 1e60; };
    Scales scale = scale_;
    for (Count i = end - 1; i >= std::max<Count>(end - block, 0); --i) {
      const Count t = first_ + i;
      const double ratio = lags_.ratio[t], discount = steps_.discount.empty() ? gamma_ : steps_.discount[t];
      scale = {scale.weight * ratio, scale.paid * (ratio * discount)};
      if (!is_moderate(scale.weight) || !is_moderate(scale.paid)) {
        if (i + 1 < end) return i + 1;
        if (ratio == 0) stop_at(i + 1);
        for (Count j = i + 1; j < std::min(live_end_, i + lags_.most); ++j) {
          weight_[j] *= scale.weight;
          paid_[j] *= scale.paid;
        }
        scale = {};
      }
      const double over_both = ratio / (scale.weight * scale.paid);
      weight_[i] = over_both * scale.paid;
      paid_[i] = over_both * scale.weight * steps_.reward[t];
      scales_[end - 1 - i] = scale_ = scale;
    }
    return std::max<Count>(end - block, 0);
  }

  Ahead ahead_of(Count episode, Count i, Count n, Scales scale) const {
    const Count cell = lags_.first[lags_.cohort[first_ + i]], live = live_end_ - i;
    // Zeros follow the live steps, so these can be taken in whole packs.
    const Count size = live <= lags_.most ? (live + lanes - 1) / lanes * lanes : lags_.most;
    const double last_weight = live_end_ == n && live <= lags_.most ? scale.weight * weight_[n - 1] : 0;
    return {first_ + i,  cell,        size,
            &weight_[i], &paid_[i],   scale.weight,
            scale.paid,  last_weight, cell + std::min(n - i, lags_.most),
            episode,     n - i,       live};
  }

  const Steps& steps_;
  const Lags& lags_;
  double gamma_;
  Vector<double> weight_, paid_;
  Count first_ = 0, live_end_ = 0;
  Scales scale_, scales_[block];
};

template <class Visit>
void look_ahead(const Steps& steps, const Lags& lags, double gamma, Count part, Count parts, Team& team,
                const Visit& visit) {
  Lookahead lookahead(steps, lags, gamma);
  CancellationPoll poll(team);
  for (Count e = steps.part_begin(part, parts), end = steps.part_begin(part + 1, parts); e < end; ++e)
    lookahead.through(e, poll, visit);
}

void add_multiple(double* total, double factor, const double* terms, Count n) {
  Count k = 0;
  for (; k + lanes <= n; k += lanes) (Lanes::load(total + k) + factor * Lanes::load(terms + k)).store(total + k);
  for (; k < n; ++k) total[k] += factor * terms[k];
}

}  // namespace

LagSums sum_by_lag(const Steps& steps, const Lags& lags, double gamma, const WholeWeights& whole, Team& team) {
  // The split follows the size alone, so that no sum depends on the number of threads.
  const Count cells = lags.first.back(),
              parts = std::clamp<Count>(steps.size() / std::max<Count>(1 << 15, 2 * cells) / 2 * 2, 1, 8);
  std::vector<LagSums> sums(parts);
  team.run(parts, [&](Count part) {
    LagSums& own = sums[part];
    for (Vector<double>* each : {&own.alive, &own.paid, &own.ended}) each->assign(cells + lanes, 0.0);
    own.whole.assign(4 * (lags.first.size() - 1), 0.0);
    look_ahead(steps, lags, gamma, part, parts, team, [&](const Ahead& ahead) {
      const double share = lags.share[ahead.visit];
      add_multiple(&own.alive[ahead.cell], share * ahead.weight_scale, ahead.weight, ahead.size);
      add_multiple(&own.paid[ahead.cell], share * ahead.paid_scale, ahead.paid, ahead.size);
      own.ended[ahead.end_cell] += share * ahead.last_weight;
      const Count lag = std::min(ahead.lags_left, whole.reach) - 1;
      const double counted = whole.is_first[ahead.visit],
                   copies = whole.copies.empty() ? 1 : static_cast<double>(whole.copies[ahead.episode]);
      const double weight = lag < ahead.live ? counted * share * ahead.weight_scale * ahead.weight[lag] : 0;
      const double terms[] = {counted * copies, counted * share, weight, weight * weight / copies};
      for (int k = 0; k < 4; ++k) own.whole[4 * Count{lags.cohort[ahead.visit]} + k] += terms[k];
    });
  });
  for (const auto column : {&LagSums::alive, &LagSums::paid, &LagSums::ended, &LagSums::whole}) {
    Vector<double>& total = sums[0].*column;
    if (column != &LagSums::whole) total.resize(cells);
    for (const LagSums& part : std::span(sums).subspan(1))
      std::ranges::transform(total, part.*column, total.begin(), std::plus{});
  }
  return std::move(sums[0]);
}

Vector<double> weigh_by_lag(const Steps& steps, const Lags& lags, double gamma, View<double> per_reward,
                            View<double> per_weight, View<double> once_ended, Team& team) {
  const auto padded = [](View<double> factors) {
    Vector<double> copy(factors.size() + lanes, 0.0);
    std::ranges::copy(factors, copy.begin());
    return copy;
  };
  const Vector<double> of_reward = padded(per_reward), of_weight = padded(per_weight);
  Vector<double> sums(steps.size(), 0.0);
  const Count parts = team.parts(steps.size(), 1 << 14);
  team.run(parts, [&](Count part) {
    look_ahead(steps, lags, gamma, part, parts, team, [&](const Ahead& ahead) {
      const double *per_paid = &of_reward[ahead.cell], *per_alive = &of_weight[ahead.cell];
      const auto term = [&](auto load) {
        return ahead.paid_scale * (load(per_paid) * load(ahead.paid)) +
               ahead.weight_scale * (load(per_alive) * load(ahead.weight));
      };
      Lanes packs{};
      Count k = 0;
      for (; k + lanes <= ahead.size; k += lanes)
        packs = packs + term([&](const double* from) { return Lanes::load(from + k); });
      double sum = packs.sum() + once_ended[ahead.end_cell] * ahead.last_weight;
      for (; k < ahead.size; ++k) sum += term([&](const double* from) { return from[k]; });
      sums[ahead.visit] = lags.share[ahead.visit] * sum;
    });
  });
  return sums;
}

}  // namespace prl
