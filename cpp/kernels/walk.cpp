#include "kernels/walk.hpp"

#include <bit>
#include <cstring>

#include "core/dispatch.hpp"

namespace prl {

// Returns the lanes whose episode is over.
template <int n>
Walker::LaneSet Walker::take_stride(int first_round) {
  constexpr int together = std::min(n, group);
  const int rounds = static_cast<int>(std::min<Count>(stride, world_.max_steps));
  const AliasTables& moves = world_.moves;
  const bool fetches_rows = n > 4 && !moves.fit_cache() && moves.have_short_rows();
  Index drawn[stride][n];
  for (int round = 0; round < rounds; ++round) {
    for (int first = 0; first < n; first += together) {
      AliasTables::Point points[together];
      AliasTables::pick_each<together>(row_ + first, random_ + first, points);
      moves.settle_each<together>(points, row_ + first, drawn[round] + first);
      if (fetches_rows) moves.prefetch_ends<together>(row_ + first);
    }
  }
  for (int round = rounds; round < stride; ++round) std::ranges::fill(drawn[round], moves.ended().first());
  for (int lane = 0; lane < n; ++lane) {
    for (int round = 0; round < stride; ++round) recent_[lane][first_round + round] = drawn[round][lane];
  }
  LaneSet over = {};
  for (int first = 0; first < n; first += together) {
    std::uint64_t bits = 0;
    for (std::uint64_t i = 0; i < together; ++i)
      bits |= static_cast<std::uint64_t>((row_[first + i].size() == 0) | (stop_[first + i] <= first_round + stride))
              << i;
    const int idle = std::max(first + group - in_play_, 0);
    over[first / group] = bits & ~std::uint64_t{0} >> idle;
  }
  return over;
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

// As `World::first_state` does, but many at once, so that their loads overlap.
void Walker::draw_starts(Count first_episode, Count end_episode) {
  const AliasTables& lottery = world_.start;
  starts_.resize(end_episode - first_episode);
  for (Count first = 0; first < length(starts_); first += group) {
    AliasTables::Row rows[group];
    Random randoms[group];
    AliasTables::Point points[group];
    Index drawn[group], states[group];
    std::ranges::fill(rows, lottery.row_of(0));
    for (int i = 0; i < group; ++i) randoms[i] = Random(world_.seed, first_episode + first + i);
    AliasTables::pick_each<group>(rows, randoms, points);
    lottery.settle_each<group>(points, rows, drawn);
    for (int i = 0; i < group; ++i) states[i] = lottery.targets[drawn[i]];
    const Count n = std::min<Count>(group, length(starts_) - first);
    for (int i = 0; i < n; ++i) starts_[first + i] = {randoms[i], world_.moves.row_of(states[i])};
  }
  first_episode_ = first_episode;
  begun_ = 0;
}

bool Walker::begin(int lane, int round) {
  if (begun_ == length(starts_)) return false;
  plays_[lane] = {first_episode_ + begun_, 0, round};
  const Start& start = starts_[begun_++];
  row_[lane] = start.row;
  random_[lane] = start.random;
  plan_stop(lane);
  return true;
}

// Copies whole cache lines, and cuts off what was too much.
void Walker::keep_piece(int lane, int stop, Draws& draws) {
  Play& play = plays_[lane];
  const Count first = length(draws.columns), size = stop - play.first_round;
  if (size == 0) return;
  draws.pieces.push_back({play.episode, play.earlier_steps, first, size});
  draws.columns.resize(first + size + cache_line);
  const Index* const from = recent_[lane] + play.first_round;
  Index* const to = draws.columns.data() + first;
  for (Count i = 0; i < size; i += cache_line) {
    prefetch_ahead(to + i);
    std::memcpy(to + i, from + i, cache_line * sizeof(Index));
  }
  draws.columns.resize(first + size);
  play.earlier_steps += size;
}

// With the next episode or, if none is left, with the last lane in play.
void Walker::replace(int lane, int round) {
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

void Walker::take_window(Draws& draws) {
  for (int round = 0; round < window && in_play_ > 0; round += stride) {
    const LaneSet over = in_play_ <= 4       ? take_stride<4>(round)
                         : in_play_ <= 16    ? take_stride<16>(round)
                         : in_play_ <= group ? take_stride<group>(round)
                                             : take_stride<lanes>(round);
    // Last lane first, because an idle lane is filled from the end.
    for (int first = lanes - group; first >= 0; first -= group) {
      for (std::uint64_t bits = over[first / group]; bits; bits -= std::bit_floor(bits)) {
        const int lane = first + static_cast<int>(std::bit_width(bits)) - 1;
        find_stop(lane, round);
        keep_piece(lane, stop_[lane], draws);
        replace(lane, round + stride);
      }
    }
  }
  for (int lane = 0; lane < in_play_; ++lane) {
    keep_piece(lane, window, draws);
    plays_[lane].first_round = 0;
    plan_stop(lane);
  }
}

void Walker::play(Count first_episode, Count end_episode, Draws& draws) {
  with_wide_vectors([&] { draw_starts(first_episode, end_episode); });
  draws.columns.clear();
  draws.pieces.clear();
  for (;;) {
    while (in_play_ < lanes && begin(in_play_, 0)) ++in_play_;
    if (in_play_ == 0) return;
    const Count kept = length(draws.columns);
    with_wide_vectors([&] { take_window(draws); });
    const Count left = allowance_ -= length(draws.columns) - kept;
    if (left < 0) throw TooManySteps{};
    team_.check();
  }
}

}  // namespace prl
