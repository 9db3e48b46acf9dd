#pragma once

#include "core/arrays.hpp"
#include "core/random.hpp"
#include "core/team.hpp"

namespace prl {

// One loaded die for each row of `Choices`, thrown in constant time by Walker's alias method.
class Dice {
 public:
  struct Face {
    double threshold;
    double reward;
    Index alias;
    Index target;
    Index action;
    Index row;
  };

  Dice(const Table& table, const Choices& choices, Team& team);

  // A throw has two halves, so that a caller can fetch memory between them.
  double toss(Index row, Random& random) const { return random.uniform() * (first_[row + 1] - first_[row]); }
  Index landing(Index row, double toss) const { return first_[row] + static_cast<Index>(toss); }
  Index settle(Index landing, double toss) const {
    const Face& face = faces_[landing];
    return landing + (face.alias & -static_cast<Index>(toss >= face.threshold));
  }

  Index roll(Index row, Random& random) const {
    const double thrown = toss(row, random);
    return settle(landing(row, thrown), thrown);
  }

  const Face& operator[](Index face) const { return faces_[face]; }
  const Vector<Index>& first() const { return first_; }
  Count size() const { return length(faces_); }

 private:
  Vector<Index> first_;
  Vector<Face> faces_;
};

// A die for each state-action pair. A start distribution is a table of one pair.
Dice dice_of_pairs(const Table& table, Team& team);

}  // namespace prl
