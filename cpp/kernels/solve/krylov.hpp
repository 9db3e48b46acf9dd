#pragma once

#include <cmath>

#include "core/dispatch.hpp"
#include "kernels/solve/matrix.hpp"

namespace prl {

inline double dot(View<double> a, View<double> b) {
  double sums[8] = {};
  std::size_t i = 0;
  for (; i + 8 <= a.size(); i += 8) {
    for (int lane = 0; lane < 8; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

inline void add_scaled(std::span<double> to, double factor, View<double> from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

// Generalised conjugate residuals. The residual never grows, and the inverse may differ from step to step.
class Krylov {
 public:
  void restart() { used_ = 0; }

  // Improves x, and updates its residual to match.
  template <class AnyInverse>
  void step(const Matrix& matrix, const AnyInverse& inverse, std::span<double> x, std::span<double> residual) {
    const auto apply = [&](View<double> move, std::span<double> effect) {
      for (Index i = 0; i < matrix.rows(); ++i) effect[i] = -matrix.drift(i, move.data(), move[i]);
    };
    step_with(apply, inverse, x, residual);
  }

  // `apply(move, effect)` says how much a move takes from the residual.
  template <class Apply, class AnyInverse>
  void step_with(const Apply& apply, const AnyInverse& inverse, std::span<double> x, std::span<double> residual) {
    if (used_ == directions_.size()) directions_.emplace_back();
    Direction& next = directions_[used_];
    next.move.resize(x.size());
    next.effect.resize(x.size());
    inverse(residual, next.move);
    apply(next.move, next.effect);
    double distance = 0;
    with_wide_vectors([&] {
      for (const Direction& earlier : std::span(directions_).first(used_)) {
        const double overlap = dot(earlier.effect, next.effect) / earlier.square;
        add_scaled(next.effect, -overlap, earlier.effect);
        add_scaled(next.move, -overlap, earlier.move);
      }
      next.square = dot(next.effect, next.effect);
      distance = dot(next.effect, residual) / next.square;
      if (!std::isfinite(distance)) return;
      add_scaled(x, distance, next.move);
      add_scaled(residual, -distance, next.effect);
    });
    used_ += std::isfinite(distance);
  }

 private:
  struct Direction {
    Vector<double> move, effect;
    double square = 0;
  };
  std::vector<Direction> directions_;
  std::size_t used_ = 0;
};

}  // namespace prl
