#pragma once

#include "kernels/dice.hpp"

namespace prl {

// All that decides the episodes: episode i is drawn from random stream i.
struct World {
  Dice moves, start;
  std::uint64_t seed;
  Count max_steps;

  Index first_state(Random& random) const { return start[start.roll(0, random)].target; }
};

inline constexpr int episodes_in_flight = 16;

// Plays many episodes at once, because each step of one episode has to wait for the step before.
// The visitor has a `Cursor` for each episode in flight, and three calls:
//   begin(cursor) gives the number of the next episode to play, or -1;
//   step(cursor, face) takes a step;
//   finish(cursor, length, target) ends the episode.
template <class Visitor>
void walk(const World& world, Visitor& visitor, Team& team) {
  struct Lane {
    Random random;
    Count left;
    double toss;
    Index state, face;
    typename Visitor::Cursor cursor{};
  };
  const Dice& moves = world.moves;
  Lane lanes[episodes_in_flight];
  const auto begin = [&](Lane& lane) {
    const Count episode = visitor.begin(lane.cursor);
    if (episode < 0) return false;
    lane.random = Random(world.seed, episode);
    lane.state = world.first_state(lane.random);
    lane.left = world.max_steps;
    return true;
  };
  Lane* idle = lanes;
  while (idle < std::end(lanes) && begin(*idle)) ++idle;

  const auto advance = [&](const auto& face_of) {
    for (Lane* lane = idle; lane-- > lanes;) {
      const Index face = face_of(*lane);
      lane->state = moves[face].target;
      visitor.step(lane->cursor, face);
      if (--lane->left > 0 && !ends(lane->state)) [[likely]] {
        continue;
      }
      visitor.finish(lane->cursor, world.max_steps - lane->left, lane->state);
      if (!begin(*lane)) std::swap(*lane, *--idle);
    }
  };
  const bool fits_cache = moves.size() < 1 << 15;
  for (Pulse pulse(team); idle > lanes; pulse(episodes_in_flight)) {
    if (fits_cache) {
      advance([&](Lane& lane) { return moves.roll(lane.state, lane.random); });
      continue;
    }
    for (Lane* lane = idle; lane-- > lanes;) {
      lane->toss = moves.toss(lane->state, lane->random);
      prefetch(&moves[lane->face = moves.landing(lane->state, lane->toss)]);
    }
    for (Lane* lane = idle; lane-- > lanes;) prefetch(&moves[lane->face = moves.settle(lane->face, lane->toss)]);
    advance([&](Lane& lane) {
      prefetch(&moves.first()[std::max(moves[lane.face].target, 0)]);
      return lane.face;
    });
  }
}

}  // namespace prl
