#include "kernels/influence.hpp"

#include <bit>
#include <cmath>

#include "core/batches.hpp"
#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

constexpr Count step_grain = 1 << 16;

// Each part sums into `cells` of its own. The split follows the size alone, so that no sum or vote depends on the
// number of threads.
Count parts_of(const Terms& terms, Count cells) {
  const Count parts = std::clamp<Count>(length(terms.bin) / std::max(step_grain / 2, 8 * cells), 1, 16);
  return static_cast<Count>(std::bit_floor(static_cast<std::uint64_t>(parts)));
}

Count first_episode_of(const Terms& terms, Count part, Count parts) {
  return std::ranges::lower_bound(terms.offsets, length(terms.bin) * part / parts) - terms.offsets.begin();
}

Vector<double> add_up(std::vector<Vector<double>>& parts, Team& team) {
  team.ranges(parts.size() > 1 ? length(parts[0]) : 0, step_grain, [&](Count begin, Count end) {
    for (const Vector<double>& part : std::span(parts).subspan(1)) {
      for (Count i = begin; i < end; ++i) parts[0][i] += part[i];
    }
  });
  return std::move(parts[0]);
}

// One bin's running moments. An episode's sum is known to be complete only once another episode adds a term.
struct alignas(64) Tally {
  double second = 0, third = 0, fourth = 0, sum = 0;
  Count episode = -1, episodes = 0;
  double centre = 0, scale = 0;

  void close(double closed, double copies) {
    const double square = closed * closed, squares = copies * square;
    second += squares;
    third += squares * closed;
    fourth += squares * square;
    sum -= closed;
  }
};

// Boyer and Moore's majority vote. Each vote that cancels another shows one number that is not the commonest.
struct Vote {
  double leader = 0;
  Count lead = 0, cancelled = 0;

  void cast(double number, Count votes, double tolerance) {
    if (std::abs(number - leader) <= tolerance) {
      lead += votes;
      return;
    }
    cancelled += std::min(lead, votes);
    leader = votes > lead ? number : leader;
    lead = std::abs(lead - votes);
  }
};

struct Tallies {
  Vector<Tally> moments;
  Vector<Vote> votes;
};

template <class CopiesOf>
Tallies tally_episodes(const Terms& terms, const CopiesOf& copies_of, View<double> weights, Count begin, Count end,
                       double tolerance, Count enough, Team& team) {
  Tallies found{Vector<Tally>(terms.n_bins()), Vector<Vote>(terms.n_bins())};
  for (Count bin = 0; bin < terms.n_bins(); ++bin) {
    found.moments[bin].centre = terms.centre[bin];
    found.moments[bin].scale = terms.scale[bin];
  }
  Mask is_decided(terms.n_bins(), 0);
  Tally* tallies = found.moments.data();
  const Index* bins = terms.bin.data();
  const double* numbers = terms.number.data();
  const Count last_step = length(terms.bin) - 1;
  CancellationPoll poll(team);
  for (Count episode = begin; episode < end; ++episode) {
    const Count first = terms.offsets[episode], stop = terms.offsets[episode + 1], copies = copies_of(episode);
    const double weight = weights.empty() ? 1 : weights[episode];
    for (Count t = first; t < stop; ++t) {
      prefetch(tallies + bins[std::min(t + 16, last_step)]);
      Tally& tally = tallies[bins[t]];
      const bool is_new = tally.episode != episode;
      // A mask in place of a branch, which could not be predicted.
      tally.close(std::bit_cast<double>(std::bit_cast<Count>(tally.sum) & -Count{is_new}),
                  static_cast<double>(copies_of(tally.episode)));
      tally.episode = episode;
      tally.episodes += copies * is_new;
      tally.sum += weight * tally.scale * (numbers[t] - tally.centre);
      if (is_decided[bins[t]]) [[likely]] {
        continue;
      }
      Vote& vote = found.votes[bins[t]];
      vote.cast(numbers[t], copies * is_new, tolerance);
      is_decided[bins[t]] = vote.cancelled >= enough;
    }
    poll(stop - first);
  }
  for (Tally& tally : found.moments) tally.close(tally.sum, static_cast<double>(copies_of(tally.episode)));
  return found;
}

}  // namespace

Vector<double> td_errors(const Steps& steps, View<double> value, double gamma, const Reweighting& reweighting,
                         Team& team) {
  Values padded(length(value));
  std::ranges::copy(value, padded.data());
  Vector<double> errors(steps.size());
  const auto write = [&](Count first, Count size, const Index* ahead) {
    const double *v = padded.data(), *reward = steps.reward.data() + first;
    const Index* state = steps.state.data() + first;
    double* error = errors.data() + first;
    if (reweighting.stratum.empty() && steps.discount.empty()) {
      for (Count i = 0; i < size; ++i) error[i] = reward[i] + gamma * v[ahead[i]] - v[state[i]];
      return;
    }
    for (Count i = 0; i < size; ++i) {
      const bool is_reweighted = !reweighting.stratum.empty();
      const double scale = is_reweighted ? reweighting.scale[reweighting.stratum[first + i]] : 1;
      const double shift = is_reweighted ? reweighting.shift[reweighting.stratum[first + i]] : 0;
      const double discount = steps.discount.empty() ? gamma : steps.discount[first + i];
      const double paid = reweighting.scales_reward ? scale * reward[i] : reward[i];
      error[i] = paid + scale * discount * v[ahead[i]] + shift - v[state[i]];
    }
  };
  team.ranges(steps.size(), step_grain,
              [&](Count begin, Count end) { for_each_batch(steps, begin, end, team, write, value_slot); });
  return errors;
}

Vector<double> sum_by_group(const Terms& terms, const Groups& groups, Team& team) {
  // Where the sums are too large to keep twice, threads take some of the groups each instead.
  const Count n = terms.n_bins(), parts = parts_of(terms, groups.size * n);
  const Count slices = parts > 1 ? 1 : team.parts(length(terms.bin) + groups.size * n, step_grain / 2);
  std::vector<Vector<double>> sums(parts);
  for (Vector<double>& part : sums) part.resize(groups.size * n);
  team.run(parts * slices, [&](Count task) {
    const Count part = task / slices, slice = task % slices;
    const Count low = groups.size * slice / slices, high = groups.size * (slice + 1) / slices;
    double* all = sums[part].data();
    std::fill(all + low * n, all + high * n, 0.0);
    CancellationPoll poll(team);
    for (Count e = first_episode_of(terms, part, parts), end = first_episode_of(terms, part + 1, parts); e < end; ++e) {
      const Count first = terms.offsets[e], stop = terms.offsets[e + 1];
      const Count last_member = groups.first.empty() ? e : groups.first[e + 1] - 1;
      for (Count member = groups.first.empty() ? e : groups.first[e]; member <= last_member; ++member) {
        const Count group = groups.of_member[member];
        if (group < low || group >= high) continue;
        const double share = groups.share.empty() ? 1 : groups.share[member];
        double* sum = all + group * n;
        for (Count t = first; t < stop; ++t) {
          sum[terms.bin[t]] += share * (terms.number[t] - terms.centre[terms.bin[t]]);
        }
        poll(stop - first);
      }
    }
    for (Count group = low; group < high; ++group) {
      for (Count bin = 0; bin < n; ++bin) all[group * n + bin] *= terms.scale[bin];
    }
  });
  return add_up(sums, team);
}

Vector<double> sum_squares(const Terms& terms, Team& team) {
  const Count parts = parts_of(terms, terms.n_bins()), size = length(terms.bin);
  std::vector<Vector<double>> sums(parts);
  team.run(parts, [&](Count part) {
    sums[part].assign(terms.n_bins(), 0.0);
    double* sum = sums[part].data();
    for (Count t = size * part / parts, end = size * (part + 1) / parts; t < end; ++t) {
      const Index bin = terms.bin[t];
      const double term = terms.scale[bin] * (terms.number[t] - terms.centre[bin]);
      sum[bin] += term * term;
    }
  });
  return add_up(sums, team);
}

EpisodeMoments episode_moments(const Terms& terms, const EpisodeWeights& weights, double tolerance, Count enough,
                               Team& team) {
  const Count n = terms.n_bins(), parts = parts_of(terms, n);
  std::vector<Tallies> tallies(parts);
  team.run(parts, [&](Count part) {
    const auto tally = [&](const auto& copies_of) {
      return tally_episodes(terms, copies_of, weights.weight, first_episode_of(terms, part, parts),
                            first_episode_of(terms, part + 1, parts), tolerance, enough, team);
    };
    const auto counted = [&](Count episode) { return weights.copies[std::max<Count>(episode, 0)]; };
    tallies[part] = weights.copies.empty() ? tally([](Count) { return Count{1}; }) : tally(counted);
  });

  EpisodeMoments moments{Vector<double>(3 * n, 0.0), Vector<Count>(n, 0), Vector<Count>(n), Vector<double>(n)};
  team.ranges(n, 1 << 14, [&](Count begin, Count end) {
    for (Count bin = begin; bin < end; ++bin) {
      Vote vote;
      for (const Tallies& part : tallies) {
        moments.powers[bin] += part.moments[bin].second;
        moments.powers[n + bin] += part.moments[bin].third;
        moments.powers[2 * n + bin] += part.moments[bin].fourth;
        moments.episodes[bin] += part.moments[bin].episodes;
        vote.cancelled += part.votes[bin].cancelled;
        vote.cast(part.votes[bin].leader, part.votes[bin].lead, tolerance);
      }
      moments.differing[bin] = std::min(vote.cancelled, enough);
      moments.commonest[bin] = vote.leader;
    }
  });
  return moments;
}

Vector<double> power_sums(View<double> matrix, Count rows, Count columns, double scale, Team& team) {
  Vector<double> powers(3 * columns, 0.0);
  team.ranges(columns, 1 << 11, [&](Count begin, Count end) {
    double *second = powers.data(), *third = second + columns, *fourth = third + columns;
    for (Count row = 0; row < rows; ++row) {
      for (Count column = begin; column < end; ++column) {
        const double x = scale * matrix[row * columns + column], square = x * x;
        second[column] += square;
        third[column] += square * x;
        fourth[column] += square * square;
      }
    }
  });
  return powers;
}

Vector<double> sparse_product(View<double> dense, Count rows, const Entries& sparse, Team& team) {
  Vector<double> product(rows * sparse.n_columns);
  const Count grain = 1 + step_grain / (length(sparse.entry) + sparse.n_rows + sparse.n_columns + 1);
  team.ranges(RowBlock<>::blocks_in(rows), grain, [&](Count begin, Count end) {
    Vector<RowBlock<>::Column> from(sparse.n_rows), to;
    for (Count number = begin; number < end; ++number) {
      const RowBlock<> block(number, rows);
      for (Count i = 0; i < sparse.n_rows; ++i) from[i] = block.read(dense.data(), sparse.n_rows, i);
      to.assign(sparse.n_columns, {});
      with_wide_vectors([&] {
        for (Count k = 0; k < length(sparse.entry); ++k) {
          to[sparse.column[k]] = to[sparse.column[k]] + sparse.entry[k] * from[sparse.row[k]];
        }
      });
      for (Count j = 0; j < sparse.n_columns; ++j) block.write(to[j], product.data(), sparse.n_columns, j);
    }
  });
  return product;
}

}  // namespace prl
