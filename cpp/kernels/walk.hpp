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

class EpisodeSink {
 public:
  virtual ~EpisodeSink() = default;

  // The number of the next episode to play, or -1 if there is none for now.
  virtual Count next_episode() = 0;

  // The columns of the alias tables that an episode drew. Episodes finish in any order.
  virtual void finished(Count episode, View<Index> columns) = 0;

  // Called now and then with the steps taken since the last call.
  virtual void walked(Count steps) = 0;
};

// Plays many episodes at once, because each step of one episode has to wait for the step before.
class Walker {
 public:
  explicit Walker(const World& world) : world_(world) {}

  // Returns when no episode is left in play.
  void play(EpisodeSink& sink);

 private:
  // Lanes step in lockstep, a stride at a time. What follows an episode's end within a stride is thrown away.
  static constexpr int lanes = 32, stride = 8, window = 256;

  struct Play {
    Count episode = 0;
    std::vector<Index> earlier;  // columns from earlier windows
    int first_round = 0;         // in this window
  };

  template <bool fits_cache, int n>
  std::uint32_t take_stride(int first_round);
  void find_stop(int lane, int first_round);
  bool begin(int lane, int round, EpisodeSink& sink);
  void finish(int lane, int round, EpisodeSink& sink);
  void plan_stop(int lane);

  const World& world_;
  int in_play_ = 0;
  Random random_[lanes];
  AliasTables::Row row_[lanes] = {};
  int stop_[lanes] = {};                   // the round before which the episode is over, as far as is known
  Index recent_[lanes][window + 16] = {};  // padded, or the lanes would compete for the same cache sets
  Play plays_[lanes];
};

}  // namespace prl
