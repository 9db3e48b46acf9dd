#pragma once

#include "kernels/solve/matrix.hpp"

namespace prl {

// Dense elimination without subtraction (Grassmann, Taksar and Heyman), accurate however slowly the states leak.
class Elimination {
 public:
  static constexpr Index largest = 96;

  void factor(const Matrix& matrix) {
    const Index n = n_ = matrix.rows();
    cells_.assign(Count{n} * (n + 1), 0.0);
    for (Index i = 0; i < n; ++i) {
      double* current = row(i);
      for (Index k = matrix.first[i]; k < matrix.first[i + 1]; ++k) current[matrix.column[k]] += matrix.entry[k];
      current[n] = matrix.leak[i];
      for (Index earlier = 0; earlier < i; ++earlier) {
        if (current[earlier] == 0) continue;
        const double* source = row(earlier);
        const double share = current[earlier] *= source[earlier];
        for (Index j = earlier + 1; j <= n; ++j) current[j] += share * source[j];
      }
      double leaving = 0;
      for (Index j = i + 1; j <= n; ++j) leaving += current[j];
      current[i] = 1 / leaving;
    }
  }

  void solve(View<double> b, std::span<double> x) {
    for (Index i = 0; i < n_; ++i) x[i] = sum(i, 0, i, x, b[i]);
    for (Index i = n_; i-- > 0;) x[i] = sum(i, i + 1, n_, x, x[i]) * row(i)[i];
  }

 private:
  // A row's leak follows its entries.
  double* row(Index i) { return cells_.data() + i * (n_ + 1); }

  double sum(Index i, Index begin, Index end, View<double> x, double total) {
    double other = 0;
    for (; begin + 1 < end; begin += 2) total += row(i)[begin] * x[begin], other += row(i)[begin + 1] * x[begin + 1];
    return total + other + (begin < end ? row(i)[begin] * x[begin] : 0);
  }

  Index n_ = 0;
  Vector<double> cells_;
};

}  // namespace prl
