#pragma once

#include "kernels/solve/problem.hpp"

namespace prl {

// A pair that trails the best of its state cannot catch up until the values have moved apart by as much, so it needs no
// look until then (Hastings and van Nunen, 1977).
class ActionElimination {
 public:
  ActionElimination(const Problem& problem, const Values& value, Team& team)
      : problem_(problem),
        block_(length(problem.target) / problem.n_pairs() < long_row ? 4 : 1),
        earlier_(value),
        due_(problem.n_pairs() / block_ + problem.n_states() + 1, 0.0) {
    const auto any_ends = [&](Count begin, Count end) {
      Index bits = 0;
      for (Count pair = begin; pair < end; ++pair) {
        const View<Index> targets = problem.targets(static_cast<Index>(pair));
        for (const Index target : targets.subspan(problem.run.empty() ? 0 : problem.run[pair])) bits |= target;
      }
      return Index{ends(bits)};
    };
    first_slot_ = -team.reduce(problem.n_pairs(), 1 << 14, Index{0}, any_ends, std::bit_or{});
  }

  // To be called whenever the values have changed.
  void follow(const Values& value) {
    double least = infinity, most = -infinity;
    for (Count s = first_slot_; s < length(earlier_.states()); ++s) {
      least = std::min(least, value[s] - earlier_[s]);
      most = std::max(most, value[s] - earlier_[s]);
      earlier_[s] = value[s];
    }
    moved_ += most - least;
  }

  // As `choose`, among the pairs that are due. They are taken in blocks, as neighbours tend to be due together.
  template <class AdvantageOf>
  Choice choose(Index state, Index current, double margin, const AdvantageOf& advantage_of) {
    const Index first = problem_.first_pair[state], end = problem_.first_pair[state + 1];
    if (first == end) return {};
    const double of_current = current == no_pair ? -infinity : advantage_of(current);
    Choice best{current == no_pair ? first : current, of_current};
    double* due = due_.data() + first / block_ + state;
    for (Index from = first; from < end; from += block_, ++due) {
      if (*due > moved_) continue;
      double most = -infinity;
      for (Index pair = from, stop = std::min(end, from + block_); pair < stop; ++pair) {
        const double gain = pair == current ? of_current : advantage_of(pair);
        best.pair = gain > best.advantage ? pair : best.pair;
        best.advantage = std::max(best.advantage, gain);
        most = std::max(most, gain);
      }
      *due = moved_ + (best.advantage - most);
    }
    return current != no_pair && of_current + margin >= best.advantage ? Choice{current, of_current} : best;
  }

 private:
  const Problem& problem_;
  Index block_;
  Values earlier_;
  Vector<double> due_;
  double moved_ = 0;
  Count first_slot_;  // -1 if some step ends, as the 0 after it then counts among the values
};

}  // namespace prl
