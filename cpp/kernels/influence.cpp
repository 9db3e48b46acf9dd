#include "kernels/influence.hpp"

#include <cmath>

#include "core/batches.hpp"
#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

constexpr Count step_grain = 1 << 16;

// The split follows the size alone, so that no sum or vote depends on the number of threads.
Count parts_of(const Terms& terms) {
  return std::clamp<Count>(length(terms.bin) / std::max(step_grain / 2, 8 * terms.n_bins()), 1, 16);
}

// One state's running moments. An episode's sum is known to be complete only once another episode adds a term.
struct alignas(64) Tally {
  Count episode = -1;
  double sum = 0, second = 0, third = 0, fourth = 0;
  double leader = 0;
  Count episodes = 0, lead = 0;

  void close_episode() {
    const double square = sum * sum;
    second += square;
    third += square * sum;
    fourth += square * square;
    sum = 0;
  }

  void vote(double number, Count votes, double tolerance) {
    const bool agrees = std::abs(number - leader) <= tolerance;
    lead += agrees ? votes : -votes;
    leader = lead < 0 ? number : leader;
    lead = std::abs(lead);
  }
};

Vector<Tally> tally_episodes(const Terms& terms, Count begin, Count end, double tolerance, Team& team) {
  Vector<Tally> tallies(terms.n_bins());
  CancellationPoll poll(team);
  const Count last_step = length(terms.bin) - 1;
  for (Count episode = begin; episode < end; ++episode) {
    for (Count t = terms.offsets[episode], stop = terms.offsets[episode + 1]; t < stop; ++t) {
      prefetch(&tallies[terms.bin[std::min(t + 16, last_step)]]);
      const Index bin = terms.bin[t];
      Tally& tally = tallies[bin];
      if (tally.episode != episode) {
        tally.close_episode();
        tally.episode = episode;
        ++tally.episodes;
        tally.vote(terms.number[t], 1, tolerance);
      }
      tally.sum += terms.scale[bin] * (terms.number[t] - terms.centre[bin]);
    }
    poll(terms.offsets[episode + 1] - terms.offsets[episode]);
  }
  for (Tally& tally : tallies) tally.close_episode();
  return tallies;
}

// A group's episodes lie anywhere in the log, so their steps are fetched a few episodes ahead.
void prefetch_episode(const Terms& terms, Count episode) {
  const Count first = terms.offsets[episode];
  for (const Count ahead : {0, 8, 16, 24})
    prefetch(terms.number.data() + std::min(first + ahead, length(terms.bin) - 1));
  for (const Count ahead : {0, 16}) prefetch(terms.bin.data() + std::min(first + ahead, length(terms.bin) - 1));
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
    if (reweighting.stratum.empty()) {
      for (Count i = 0; i < size; ++i) error[i] = reward[i] + gamma * v[ahead[i]] - v[state[i]];
      return;
    }
    for (Count i = 0; i < size; ++i) {
      const Index stratum = reweighting.stratum[first + i];
      const double scale = reweighting.scale[stratum], paid = reweighting.scales_reward ? scale * reward[i] : reward[i];
      error[i] = paid + scale * gamma * v[ahead[i]] + reweighting.shift[stratum] - v[state[i]];
    }
  };
  team.ranges(steps.size(), step_grain,
              [&](Count begin, Count end) { for_each_batch(steps, begin, end, team, write, value_slot); });
  return errors;
}

Vector<double> sum_by_group(const Terms& terms, const Groups& groups, Team& team) {
  const Count n = terms.n_bins();
  Vector<double> sums(groups.size() * n);
  const Count grain = 1 + step_grain * groups.size() / (length(terms.bin) + length(sums) + 1);
  team.ranges(groups.size(), grain, [&](Count begin, Count end) {
    CancellationPoll poll(team);
    const Count last_member = length(groups.episode) - 1;
    for (Count group = begin; group < end; ++group) {
      double* sum = sums.data() + group * n;
      std::fill_n(sum, n, 0.0);
      for (Count member = groups.first[group]; member < groups.first[group + 1]; ++member) {
        prefetch(&terms.offsets[groups.episode[std::min(member + 16, last_member)]]);
        prefetch_episode(terms, groups.episode[std::min(member + 8, last_member)]);
        const Count episode = groups.episode[member], first = terms.offsets[episode], stop = terms.offsets[episode + 1];
        for (Count t = first; t < stop; ++t) sum[terms.bin[t]] += terms.number[t] - terms.centre[terms.bin[t]];
        poll(stop - first);
      }
      for (Count bin = 0; bin < n; ++bin) sum[bin] *= terms.scale[bin];
    }
  });
  return sums;
}

Vector<double> sum_squares(const Terms& terms, Team& team) {
  const Count parts = parts_of(terms), size = length(terms.bin);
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
  for (Count part = 1; part < parts; ++part) std::ranges::transform(sums[0], sums[part], sums[0].begin(), std::plus{});
  return std::move(sums[0]);
}

EpisodeMoments episode_moments(const Terms& terms, double tolerance, Team& team) {
  const Count parts = parts_of(terms), n = terms.n_bins();
  const auto part_begin = [&](Count part) {
    return std::ranges::lower_bound(terms.offsets, length(terms.bin) * part / parts) - terms.offsets.begin();
  };
  std::vector<Vector<Tally>> tallies(parts);
  team.run(parts, [&](Count part) {
    tallies[part] = tally_episodes(terms, part_begin(part), part_begin(part + 1), tolerance, team);
  });

  EpisodeMoments moments{Vector<double>(3 * n), Vector<Count>(n), Vector<Count>(n)};
  team.ranges(n, 1 << 14, [&](Count begin, Count end) {
    for (Count bin = begin; bin < end; ++bin) {
      Tally total;
      for (const Vector<Tally>& part : tallies) {
        total.second += part[bin].second;
        total.third += part[bin].third;
        total.fourth += part[bin].fourth;
        total.episodes += part[bin].episodes;
        total.vote(part[bin].leader, part[bin].lead, tolerance);
      }
      moments.powers[bin] = total.second;
      moments.powers[n + bin] = total.third;
      moments.powers[2 * n + bin] = total.fourth;
      moments.episodes[bin] = total.episodes;
      moments.lead[bin] = total.lead;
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
  team.ranges(RowBlock::blocks_in(rows), grain, [&](Count begin, Count end) {
    Vector<RowBlock::Column> from(sparse.n_rows), to;
    for (Count number = begin; number < end; ++number) {
      const RowBlock block(number, rows);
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
