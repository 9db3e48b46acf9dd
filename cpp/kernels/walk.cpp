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
  const Count cut_off = plays_[lane].first_round + world_.max_steps - plays_[lane].earlier_steps;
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
  plays_[lane] = {start.episode, 0, round};
  row_[lane] = start.row;
  random_[lane] = start.random;
  plan_stop(lane);
  return true;
}

void Walker::keep_piece(int lane, int stop) {
  Play& play = plays_[lane];
  const Count first = length(columns_), size = stop - play.first_round;
  if (size == 0) return;
  pieces_.push_back({play.episode, play.earlier_steps, size});
  columns_.resize(first + size);
  std::copy_n(recent_[lane] + play.first_round, size, columns_.data() + first);
  play.earlier_steps += size;
}

void Walker::finish(int lane, int round) {
  keep_piece(lane, stop_[lane]);
  if (begin(lane, round)) return;
  --in_play_;
  if (lane == in_play_) return;
  random_[lane] = random_[in_play_];
  row_[lane] = row_[in_play_];
  stop_[lane] = stop_[in_play_];
  plays_[lane] = plays_[in_play_];
  const int first = plays_[lane].first_round;
  std::copy(recent_[in_play_] + first, recent_[in_play_] + round, recent_[lane] + first);
}

void Walker::play(Count first_episode, Count end_episode) {
  draw_starts(first_episode, end_episode);
  columns_.clear();
  pieces_.clear();
  for (;;) {
    while (in_play_ < lanes && begin(in_play_, 0)) ++in_play_;
    if (in_play_ == 0) return;
    const Count kept = length(columns_);
    for (int round = 0; round < window && in_play_ > 0; round += stride) {
      std::uint64_t over = 0;
      with_wide_vectors([&] {
        over = in_play_ <= 4    ? take_stride<4>(round)
               : in_play_ <= 16 ? take_stride<16>(round)
                                : take_stride<lanes>(round);
      });
      // Last lane first, because an idle lane is filled from the end.
      for (; over; over -= std::bit_floor(over)) {
        const int lane = static_cast<int>(std::bit_width(over)) - 1;
        find_stop(lane, round);
        finish(lane, round + stride);
      }
    }
    for (int lane = 0; lane < in_play_; ++lane) {
      keep_piece(lane, window);
      plays_[lane].first_round = 0;
      plan_stop(lane);
    }
    const Count left = allowance_ -= length(columns_) - kept;
    if (left < 0) throw TooManySteps{};
    team_.check();
  }
}

}  // namespace prl
