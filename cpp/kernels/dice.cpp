#include "kernels/dice.hpp"

#include <numeric>

namespace prl {
namespace {

// Vose's pairing of light faces with heavy ones. Thresholds come in as probabilities.
void balance(std::span<Dice::Face> faces, Vector<Index>& light, Vector<Index>& heavy) {
  const auto n = static_cast<Index>(faces.size());
  if (length(light) <= n) light.resize(n + 1), heavy.resize(n + 1);
  Index n_light = 0, n_heavy = 0;
  const auto classify = [&](Index k) {
    const bool is_light = faces[k].threshold < 1;
    light[n_light] = heavy[n_heavy] = k;
    n_light += is_light;
    n_heavy += !is_light;
  };
  for (Index k = 0; k < n; ++k) {
    faces[k].threshold *= n;
    classify(k);
  }
  while (n_light > 0 && n_heavy > 0) {
    const Index taker = light[--n_light], giver = heavy[--n_heavy];
    faces[taker].alias = giver - taker;
    faces[giver].threshold -= 1 - faces[taker].threshold;
    classify(giver);
  }
  for (Index k = 0; k < n; ++k) faces[k].threshold += k;
}

}  // namespace

Dice::Dice(const Table& table, const Choices& choices, Team& team)
    : first_(mixed_rows(table, choices)), faces_(first_.back()) {
  team.ranges(choices.size(), 1 + (Count{1} << 15) * choices.size() / (size() + 1), [&](Count begin, Count end) {
    Vector<Index> light, heavy;
    for (Count row = begin; row < end; ++row) {
      Face* face = faces_.data() + first_[row];
      for_each_outcome(table, choices, row, [&](Index pair, Index k, double probability) {
        *face++ = {probability, table.reward[k], 0, table.target[k], table.action[pair], static_cast<Index>(row)};
      });
      balance({faces_.data() + first_[row], face}, light, heavy);
    }
  });
}

Dice dice_of_pairs(const Table& table, Team& team) {
  Vector<Index> pairs(table.n_pairs() + 1);
  std::iota(pairs.begin(), pairs.end(), 0);
  const Vector<double> certain(table.n_pairs(), 1.0);
  return {table, {pairs, pairs, certain}, team};
}

}  // namespace prl
