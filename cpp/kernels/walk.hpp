#pragma once

#include <array>

#include "kernels/alias_tables.hpp"

namespace prl {

// All that decides the episodes: episode i is drawn from random stream i.
struct World {
  AliasTables moves, start;
  std::uint64_t seed;
  Count max_steps;

  Index first_state(Random& random) const { return start.targets[start.draw(0, random)]; }
};

struct TooManySteps {};

// Episodes as the columns of the alias tables that they drew.
struct alignas(128) Draws {  // so that threads share no cache line
  // Some steps of an episode, at least one. An episode's pieces come in their order.
  struct Piece {
    Count episode, first_step, first_column, size;
  };

  Vector<Piece> pieces;
  Vector<Index> columns;
};

// Plays many episodes at once, because each step of one episode has to wait for the step before.
class Walker {
 public:
  // Steps are taken from `allowance`, which several walkers may share. If it runs out, they throw `TooManySteps`.
  Walker(const World& world, std::atomic<Count>& allowance, Team& team)
      : world_(world), allowance_(allowance), team_(team) {}

  // Replaces what `draws` held.
  void play(Count first_episode, Count end_episode, Draws& draws);

 private:
  // Lanes step in lockstep, a stride at a time. What follows an episode's end within a stride is thrown away.
  // Two groups take turns, so that the rows of one arrive from memory while the other draws.
  static constexpr int group = 64, lanes = 2 * group, stride = 8, window = 512;
  static constexpr int cache_line = 64 / sizeof(Index);

  // A bit for each lane, group by group.
  using LaneSet = std::array<std::uint64_t, lanes / group>;

  struct Play {
    Count episode, earlier_steps;
    int first_round;  // in this window
  };
  struct Start {
    Random random;
    AliasTables::Row row;
  };

  template <int n>
  LaneSet take_stride(int first_round);
  void take_window(Draws& draws);
  void find_stop(int lane, int first_round);
  void draw_starts(Count first_episode, Count end_episode);
  bool begin(int lane, int round);
  void keep_piece(int lane, int stop, Draws& draws);
  void replace(int lane, int round);
  void plan_stop(int lane);

  const World& world_;
  std::atomic<Count>& allowance_;
  Team& team_;
  Vector<Start> starts_;
  Count first_episode_ = 0, begun_ = 0;
  int in_play_ = 0;
  Random random_[lanes];
  AliasTables::Row row_[lanes] = {};
  int stop_[lanes] = {};                      // the round before which the episode is over, as far as is known
  Index recent_[lanes][window + cache_line];  // padded for `keep_piece`, and to spread the lanes over the cache
  Play plays_[lanes] = {};
};

}  // namespace prl
