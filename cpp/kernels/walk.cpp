#include "kernels/walk.hpp"

#include <bit>

#include "core/dispatch.hpp"

namespace prl {

// Returns a bit for each lane whose episode is over.
template <bool fits_cache, int n>
std::uint32_t Walker::take_stride(int first_round) {
  const int rounds = static_cast<int>(std::min<Count>(stride, world_.max_steps));
  for (int round = first_round; round < first_round + rounds; ++round) {
    Index drawn[n];
    world_.moves.draw_each<fits_cache>(row_, random_, drawn);
    for (int i = 0; i < n; ++i) recent_[i][round] = drawn[i];
  }
  std::uint32_t over = 0;
  for (int i = 0; i < lanes; ++i)
    over |= static_cast<std::uint32_t>((i < in_play_) & ((row_[i].size == 0) | (stop_[i] <= first_round + stride)))
            << i;
  return over;
}

void Walker::find_stop(int lane, int first_round) {
  const int rounds = static_cast<int>(std::min<Count>(stride, world_.max_steps));
  int stop = first_round;
  for (int i = 0; i < stride; ++i)
    stop += (i < rounds) & (recent_[lane][first_round + i] != world_.moves.ended().first);
  stop_[lane] = std::min(stop_[lane], stop);
}

void Walker::plan_stop(int lane) {
  const Count cut_off = plays_[lane].first_round + world_.max_steps - length(plays_[lane].earlier);
  stop_[lane] = static_cast<int>(std::min<Count>(cut_off, window + 1));
}

bool Walker::begin(int lane, int round, EpisodeSink& sink) {
  Play& play = plays_[lane];
  play.episode = sink.next_episode();
  if (play.episode < 0) return false;
  play.earlier.clear();
  play.first_round = round;
  Random random(world_.seed, play.episode);
  row_[lane] = world_.moves.row_of(world_.first_state(random));
  random_[lane] = random;
  plan_stop(lane);
  return true;
}

void Walker::finish(int lane, int round, EpisodeSink& sink) {
  Play& play = plays_[lane];
  const View<Index> recent(recent_[lane] + play.first_round, recent_[lane] + stop_[lane]);
  if (!play.earlier.empty()) play.earlier.insert(play.earlier.end(), recent.begin(), recent.end());
  sink.finished(play.episode, play.earlier.empty() ? recent : play.earlier);
  if (begin(lane, round, sink)) return;
  --in_play_;
  if (lane == in_play_) return;
  random_[lane] = random_[in_play_];
  row_[lane] = row_[in_play_];
  stop_[lane] = stop_[in_play_];
  std::swap(play, plays_[in_play_]);
  std::copy(recent_[in_play_] + play.first_round, recent_[in_play_] + round, recent_[lane] + play.first_round);
}

void Walker::play(EpisodeSink& sink) {
  const bool fits_cache = world_.moves.fit_cache();
  for (;;) {
    while (in_play_ < lanes && begin(in_play_, 0, sink)) ++in_play_;
    if (in_play_ == 0) return;
    Count steps = 0;
    for (int round = 0; round < window && in_play_ > 0; round += stride) {
      std::uint32_t over = 0;
      with_wide_vectors([&] {
        over = in_play_ <= 4 ? take_stride<true, 4>(round)
               : fits_cache  ? take_stride<true, lanes>(round)
                             : take_stride<false, lanes>(round);
      });
      steps += in_play_ * stride;
      // Last lane first, because an idle lane is filled from the end.
      for (; over; over -= std::bit_floor(over)) {
        const int lane = static_cast<int>(std::bit_width(over)) - 1;
        find_stop(lane, round);
        steps -= round + stride - stop_[lane];
        finish(lane, round + stride, sink);
      }
    }
    for (int lane = 0; lane < in_play_; ++lane) {
      Play& play = plays_[lane];
      play.earlier.insert(play.earlier.end(), recent_[lane] + play.first_round, recent_[lane] + window);
      play.first_round = 0;
      plan_stop(lane);
    }
    sink.walked(steps);
  }
}

}  // namespace prl
