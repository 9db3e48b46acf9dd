#pragma once

#include "kernels/solve/matrix.hpp"

namespace prl {

// Elimination without subtraction (Grassmann, Taksar and Heyman), accurate however slowly the states leak.
// It fills only the band that the moves span, so it suits small chains, and long ones that are thin.
class Elimination {
 public:
  static constexpr Index largest = 96;

  static bool suits(const Matrix& matrix) {
    return matrix.rows() <= largest || band_of(matrix, thinnest).width() <= thinnest;
  }

  void factor(const Matrix& matrix, Team& team) {
    n_ = matrix.rows();
    band_ = band_of(matrix, 2 * Count{n_});
    cells_.assign(Count{n_} * band_.width(), 0.0);
    leak_.resize(n_);
    CancellationPoll poll(team);
    for (Index i = 0; i < n_; ++i) {
      poll(band_.width());
      double* current = row(i);
      for (Index k = matrix.first[i]; k < matrix.first[i + 1]; ++k) current[matrix.column[k]] += matrix.entry[k];
      double leak = matrix.leak[i];
      for (Index earlier = begin(i); earlier < i; ++earlier) {
        if (current[earlier] == 0) continue;
        const double* source = row(earlier);
        current[earlier] *= source[earlier];
        const double share = current[earlier];
        for (Index j = earlier + 1, stop = end(earlier); j < stop; ++j) current[j] += share * source[j];
        leak += share * leak_[earlier];
      }
      leak_[i] = leak;
      double leaving = leak;
      for (Index j = i + 1; j < end(i); ++j) leaving += current[j];
      current[i] = 1 / leaving;
    }
  }

  void solve(View<double> b, std::span<double> x) {
    for (Index i = 0; i < n_; ++i) x[i] = sum(i, begin(i), i, x, b[i]);
    for (Index i = n_; i-- > 0;) x[i] = sum(i, i + 1, end(i), x, x[i]) * row(i)[i];
  }

 private:
  static constexpr Index thinnest = 24;

  struct Band {
    Index before = 0, after = 0;
    Count width() const { return Count{before} + after + 1; }
  };

  // Stops looking once the band is wider than `enough`.
  static Band band_of(const Matrix& matrix, Count enough) {
    Band band;
    for (Index i = 0; i < matrix.rows() && band.width() <= enough; ++i) {
      for (Index k = matrix.first[i]; k < matrix.first[i + 1]; ++k) {
        band = {std::max(band.before, i - matrix.column[k]), std::max(band.after, matrix.column[k] - i)};
      }
    }
    return band;
  }

  // Indexed by column, from `begin(i)` to `end(i)`.
  double* row(Index i) { return cells_.data() + i * (band_.width() - 1) + band_.before; }
  Index begin(Index i) const { return std::max(0, i - band_.before); }
  Index end(Index i) const { return i + 1 + std::min(band_.after, n_ - 1 - i); }

  double sum(Index i, Index from, Index to, View<double> x, double total) {
    const double* cell = row(i);
    double other = 0;
    for (; from + 1 < to; from += 2) {
      total += cell[from] * x[from];
      other += cell[from + 1] * x[from + 1];
    }
    return total + other + (from < to ? cell[from] * x[from] : 0);
  }

  Index n_ = 0;
  Band band_;
  Vector<double> cells_, leak_;
};

}  // namespace prl
