// The passes over a log that intervals need. A matrix has a row for each group of episodes.
#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// How much of what follows a step counts, and what is added, for the step's stratum. Empty if nothing is censored.
struct Reweighting {
  View<Index> stratum;
  View<double> scale, shift;
  bool scales_reward;
};

// r + gamma V(s') - V(s) for each step. `value` has one more entry, for a missing next state.
Vector<double> td_errors(const Steps& steps, View<double> value, double gamma, const Reweighting& reweighting,
                         Team& team);

// A number for each step, which counts toward its bin as `scale[bin] * (number - centre[bin])`.
struct Terms {
  View<Count> offsets;
  View<Index> bin;
  View<double> number, centre, scale;

  Count n_bins() const { return length(scale); }
};

// Episode e is member e, unless `first` lists several for each. A member counts `share` times, if that is given.
struct Groups {
  View<Index> of_member;
  Count size;
  View<Count> first;
  View<double> share;
};

Vector<double> sum_by_group(const Terms& terms, const Groups& groups, Team& team);

Vector<double> sum_squares(const Terms& terms, Team& team);

// For each bin: the second, third and fourth powers of the episodes' sums, in three rows; the episodes that have a
// term in it; and roughly how many of their first numbers differ from the commonest, counting up to `enough`.
struct EpisodeMoments {
  Vector<double> powers;
  Vector<Count> episodes, differing;
  Vector<double> commonest;
};

// Each episode counts `copies` times, and its sum is multiplied by its `weight`. Either may be empty.
struct EpisodeWeights {
  View<Count> copies;
  View<double> weight;
};

EpisodeMoments episode_moments(const Terms& terms, const EpisodeWeights& weights, double tolerance, Count enough,
                               Team& team);

// The sums of the second, third and fourth powers of each column, once it is scaled.
Vector<double> power_sums(View<double> matrix, Count rows, Count columns, double scale, Team& team);

// A sparse matrix as a list of entries, which may repeat.
struct Entries {
  View<Index> row, column;
  View<double> entry;
  Count n_rows, n_columns;
};

// `dense`, which has `rows` rows, times `sparse`.
Vector<double> sparse_product(View<double> dense, Count rows, const Entries& sparse, Team& team);

}  // namespace prl
