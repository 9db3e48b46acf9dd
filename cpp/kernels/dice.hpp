#pragma once

#include "core/arrays.hpp"
#include "core/random.hpp"
#include "core/team.hpp"

namespace prl {

// One loaded die for each row of `Choices`, thrown in constant time by Walker's alias method.
class Dice {
 public:
  struct Die {
    Index first, sides;
  };

  // What a throw needs is kept apart from what it yields, so that more of it stays in cache.
  struct Side {
    std::uint32_t threshold;
    Index alias;  // relative to this side
    Die next;     // no sides if the step ends the episode
  };
  struct Face {
    double reward;
    Index row, action;
  };

  // Sides lead to their target's die only if the rows are the table's states.
  Dice(const Table& table, const Choices& choices, Team& team);

  Die die(Index row) const { return {first_[row], first_[row + 1] - first_[row]}; }

  // A throw has two halves, so that a caller can fetch memory between them.
  static Random::Draw toss(Die die, std::uint64_t bits) {
    const Random::Draw draw = Random::scale(bits, die.sides);
    return {die.first + draw.whole, draw.fraction};
  }
  static Index settle(const Side* sides, Random::Draw toss) {
    const Side& side = sides[toss.whole];
    return toss.whole + (side.alias & -static_cast<Index>(toss.fraction >= side.threshold));
  }
  Index roll(Index row, Random& random) const { return settle(sides.data(), toss(die(row), random.next())); }

  Count size() const { return length(faces); }
  bool fit_cache() const { return size() < 1 << 19; }

 private:
  Vector<Index> first_;

 public:
  Vector<Side> sides;
  Vector<Face> faces;
  Vector<Index> targets;
};

// A die for each state-action pair. A start distribution is a table of one pair.
Dice dice_of_pairs(const Table& table, Team& team);

}  // namespace prl
