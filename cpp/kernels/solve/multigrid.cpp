#include "kernels/solve/multigrid.hpp"

#include "kernels/solve/graph.hpp"

namespace prl {
namespace {

constexpr Index no_group = -1;

// Pairs each state with its likeliest free successor, or adds it to its likeliest successor's group.
// States that mostly leak get no group: sweeps alone solve them. Returns the number of groups.
Index pair_up(const Matrix& matrix, Vector<Index>& group) {
  group.assign(matrix.rows(), no_group);
  Index groups = 0;
  const auto is_leaky = [&](Index i) { return matrix.leak[i] > 0.5; };
  for (Index i = matrix.rows(); i-- > 0;) {
    if (group[i] != no_group || is_leaky(i)) continue;
    Index likeliest = i, likeliest_free = i;
    double most = 0, most_free = 0;
    for (Index k = matrix.first[i]; k < matrix.first[i + 1]; ++k) {
      const Index j = matrix.column[k];
      if (is_leaky(j)) continue;
      if (matrix.entry[k] > most) {
        most = matrix.entry[k];
        likeliest = j;
      }
      if (matrix.entry[k] > most_free && group[j] == no_group) {
        most_free = matrix.entry[k];
        likeliest_free = j;
      }
    }
    if (most_free >= most / 4) {
      group[i] = groups;
      group[likeliest_free] = groups;
      ++groups;
    } else {
      group[i] = group[likeliest];
    }
  }
  // Groups keep the order of their states, which suits the sweeps.
  for (Index& g : group) g = g == no_group ? g : groups - 1 - g;
  return groups;
}

// Adds up the equations of each group, weighted by `mass`, which becomes the groups' own.
Matrix merge(const Matrix& fine, const Vector<Index>& group, Index groups, Vector<double>& mass, Team& team) {
  const Lists members = collect(groups, [&](const auto& put) {
    for (Index i = 0; i < fine.rows(); ++i) {
      if (group[i] != no_group) put(group[i], i);
    }
  });
  Matrix coarse;
  coarse.reserve(groups, length(fine.entry));
  Vector<double> coarse_mass(groups);
  Vector<Index> place(groups, -1);
  CancellationPoll poll(team);
  for (Index g = 0; g < groups; ++g) {
    double leak = 0;
    for (const Index i : members[g]) {
      leak += mass[i] * fine.leak[i];
      for (Index k = fine.first[i]; k < fine.first[i + 1]; ++k) {
        const Index to = group[fine.column[k]];
        const double flow = mass[i] * fine.entry[k];
        if (to == g || flow == 0) continue;
        if (to == no_group) {
          leak += flow;
        } else if (place[to] >= coarse.first.back()) {
          coarse.entry[place[to]] += flow;
        } else {
          place[to] = static_cast<Index>(coarse.entry.size());
          coarse.column.push_back(to);
          coarse.entry.push_back(flow);
        }
      }
      poll(1 + fine.first[i + 1] - fine.first[i]);
    }
    coarse_mass[g] = coarse.finish_row(leak);
  }
  mass = std::move(coarse_mass);
  return coarse;
}

}  // namespace

Multigrid::Multigrid(const Matrix& matrix, Team& team) : finest_(matrix), team_(team) {
  Vector<double> mass(matrix.rows(), 1.0);
  while (matrix_at(levels_.size()).rows() > Elimination::largest) {
    const Matrix& fine = matrix_at(levels_.size());
    Level level;
    level.share = mass;
    Vector<Index> again;
    const Matrix halved = merge(fine, level.group, pair_up(fine, level.group), mass, team);
    level.matrix = merge(halved, again, pair_up(halved, again), mass, team);
    if (level.matrix.rows() > 0.9 * fine.rows()) return;
    for (Index i = 0; i < fine.rows(); ++i) {
      if (level.group[i] != no_group) level.group[i] = again[level.group[i]];
      if (level.group[i] != no_group) level.share[i] /= mass[level.group[i]];
    }
    levels_.push_back(std::move(level));
  }
  coarsest_.factor(matrix_at(levels_.size()), team);
}

void Multigrid::cycle(std::size_t depth, View<double> b, std::span<double> x) {
  const Matrix& matrix = matrix_at(depth);
  const Index n = matrix.rows();
  if (n <= Elimination::largest) return coarsest_.solve(b, x);
  if (n > 1 << 14) team_.check();
  std::ranges::fill(x, 0.0);
  for (Index i = 0; i < n; ++i) x[i] = matrix.ahead(i, x.data(), b[i]);
  if (depth < levels_.size()) {
    Level& level = levels_[depth];
    level.b.assign(level.matrix.rows(), 0.0);
    level.x.assign(level.matrix.rows(), 0.0);
    for (Index i = 0; i < n; ++i) {
      if (level.group[i] != no_group)
        level.b[level.group[i]] += level.share[i] * matrix.ahead(i, x.data(), b[i] - x[i]);
    }
    // A second step is affordable only where merging shrank the chain well.
    const bool is_cheap = length(level.matrix.entry) < 0.45 * static_cast<double>(matrix.entry.size());
    const int steps = is_cheap && level.matrix.rows() > Elimination::largest ? 2 : 1;
    const auto inverse = [&](View<double> rhs, std::span<double> answer) { cycle(depth + 1, rhs, answer); };
    if (steps == 1) inverse(level.b, level.x);
    level.krylov.restart();
    for (int step = 0; steps == 2 && step < steps; ++step) level.krylov.step(level.matrix, inverse, level.x, level.b);
    for (Index i = 0; i < n; ++i) x[i] += level.group[i] == no_group ? 0 : level.x[level.group[i]];
  }
  for (Index i = n; i-- > 0;) x[i] = matrix.ahead(i, x.data(), b[i]);
}

}  // namespace prl
