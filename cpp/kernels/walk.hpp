#pragma once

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

// Plays many episodes at once, because each step of one episode has to wait for the step before.
class Walker {
 public:
  // Steps are taken from `allowance`, which several walkers may share. If it runs out, they throw `TooManySteps`.
  Walker(const World& world, std::atomic<Count>& allowance, Team& team)
      : world_(world), allowance_(allowance), team_(team) {}

  void play(Count first_episode, Count end_episode);

  // Some steps of an episode, at least one. An episode's pieces come in their order.
  struct Piece {
    Count episode, first_step, size;
  };

  // What the last `play` drew: columns of the alias tables, piece after piece.
  View<Piece> pieces() const { return pieces_; }
  View<Index> columns() const { return columns_; }

 private:
  // Lanes step in lockstep, a stride at a time. What follows an episode's end within a stride is thrown away.
  static constexpr int lanes = 64, stride = 8, window = 1024;

  struct Play {
    Count episode, earlier_steps;
    int first_round;  // in this window
  };
  struct Start {
    Count episode;
    Random random;
    AliasTables::Row row;
  };

  template <int n>
  std::uint64_t take_stride(int first_round);
  void find_stop(int lane, int first_round);
  void draw_starts(Count first_episode, Count end_episode);
  bool begin(int lane, int round);
  void keep_piece(int lane, int stop);
  void finish(int lane, int round);
  void plan_stop(int lane);

  const World& world_;
  std::atomic<Count>& allowance_;
  Team& team_;
  Vector<Start> starts_;
  Count begun_ = 0;
  Vector<Piece> pieces_;
  Vector<Index> columns_;
  int in_play_ = 0;
  Random random_[lanes];
  AliasTables::Row row_[lanes] = {};
  int stop_[lanes] = {};              // the round before which the episode is over, as far as is known
  Index recent_[lanes][window + 16];  // padded, or the lanes would compete for the same cache sets
  Play plays_[lanes] = {};
};

}  // namespace prl
