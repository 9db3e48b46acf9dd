#include "kernels/walk.hpp"

#include <bit>

#include "core/dispatch.hpp"

namespace prl {

// Returns a bit for each lane whose episode is over.
template <int n>
std::uint64_t Walker::take_stride(int first_round) {
  const int rounds = static_cast<int>(std::min<Count>(stride, world_.max_steps));
  const AliasTables& moves = world_.moves;
  const bool fetches_rows = n > 4 && !moves.fit_cache() && moves.have_short_rows();
  Index drawn[stride][n];
  for (int round = 0; round < rounds; ++round) {
    AliasTables::Point points[n];
    AliasTables::pick_each<n>(row_, random_, points);
    moves.settle_each<n>(points, row_, drawn[round]);
    for (int lane = 0; lane < n && fetches_rows; ++lane) moves.prefetch_ends(row_[lane]);
  }
  for (int round = rounds; round < stride; ++round) std::ranges::fill(drawn[round], moves.ended().first());
  for (int lane = 0; lane < n; ++lane) {
    for (int round = 0; round < stride; ++round) recent_[lane][first_round + round] = drawn[round][lane];
  }
  std::uint64_t over = 0;
  for (std::uint64_t i = 0; i < n; ++i)
    over |= static_cast<std::uint64_t>((row_[i].size() == 0) | (stop_[i] <= first_round + stride)) << i;
  return over & ~std::uint64_t{0} >> (lanes - in_play_);
}

void Walker::find_stop(int lane, int first_round) {
  int stop = first_round;
  for (int i = 0; i < stride; ++i) stop += recent_[lane][first_round + i] != world_.moves.ended().first();
  stop_[lane] = std::min(stop_[lane], stop);
}

void Walker::plan_stop(int lane) {
  const Count cut_off = plays_[lane].first_round + world_.max_steps - length(plays_[lane].earlier);
  stop_[lane] = static_cast<int>(std::min<Count>(cut_off, window + 1));
}

void Walker::draw_starts(Count first_episode, Count end_episode) {
  starts_.resize(end_episode - first_episode);
  for (Count i = 0; i < length(starts_); ++i) {
    Random random(world_.seed, first_episode + i);
    const Index state = world_.first_state(random);
    starts_[i] = {first_episode + i, random, world_.moves.row_of(state)};
  }
  begun_ = 0;
}

bool Walker::begin(int lane, int round) {
  if (begun_ == length(starts_)) return false;
  const Start& start = starts_[begun_++];
  Play& play = plays_[lane];
  play.episode = start.episode;
  play.earlier.clear();
  play.first_round = round;
  row_[lane] = start.row;
  random_[lane] = start.random;
  plan_stop(lane);
  return true;
}

void Walker::finish(int lane, int round) {
  Play& play = plays_[lane];
  const View<Index> recent(recent_[lane] + play.first_round, recent_[lane] + stop_[lane]);
  const Count first = length(columns_), size = length(play.earlier) + length(recent);
  finished_.push_back({play.episode, size});
  columns_.resize(first + size);
  std::ranges::copy(recent, std::ranges::copy(play.earlier, columns_.begin() + first).out);
  if (begin(lane, round)) return;
  --in_play_;
  if (lane == in_play_) return;
  random_[lane] = random_[in_play_];
  row_[lane] = row_[in_play_];
  stop_[lane] = stop_[in_play_];
  std::swap(play, plays_[in_play_]);
  std::copy(recent_[in_play_] + play.first_round, recent_[in_play_] + round, recent_[lane] + play.first_round);
}

void Walker::play(Count first_episode, Count end_episode) {
  draw_starts(first_episode, end_episode);
  columns_.clear();
  finished_.clear();
  for (;;) {
    while (in_play_ < lanes && begin(in_play_, 0)) ++in_play_;
    if (in_play_ == 0) break;
    Count steps = 0;
    for (int round = 0; round < window && in_play_ > 0; round += stride) {
      std::uint64_t over = 0;
      with_wide_vectors([&] {
        over = in_play_ <= 4    ? take_stride<4>(round)
               : in_play_ <= 16 ? take_stride<16>(round)
                                : take_stride<lanes>(round);
      });
      steps += in_play_ * stride;
      // Last lane first, because an idle lane is filled from the end.
      for (; over; over -= std::bit_floor(over)) {
        const int lane = static_cast<int>(std::bit_width(over)) - 1;
        find_stop(lane, round);
        steps -= round + stride - stop_[lane];
        finish(lane, round + stride);
      }
    }
    for (int lane = 0; lane < in_play_; ++lane) {
      Play& play = plays_[lane];
      play.earlier.insert(play.earlier.end(), recent_[lane] + play.first_round, recent_[lane] + window);
      play.first_round = 0;
      plan_stop(lane);
    }
    const Count left = allowance_ -= steps;
    if (left < 0) throw TooManySteps{};
    team_.check();
  }
  for (Play& idle : plays_) idle = {};  // frees the copies of long episodes
}

}  // namespace prl
