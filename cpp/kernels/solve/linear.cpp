#include "kernels/solve/linear.hpp"

namespace prl {

double largest_magnitude(View<double> x) {
  double most[4] = {};
  std::size_t i = 0;
  for (; i + 4 <= x.size(); i += 4) {
    for (int lane = 0; lane < 4; ++lane) most[lane] = std::max(most[lane], std::abs(x[i + lane]));
  }
  for (; i < x.size(); ++i) most[0] = std::max(most[0], std::abs(x[i]));
  return std::ranges::max(most);
}

bool LinearSolver::solve(View<double> b, std::span<double> x, double goal) {
  if (matrix_.rows() <= Elimination::largest) {
    if (!std::exchange(is_eliminated_, true)) elimination_.factor(matrix_);
    elimination_.solve(b, x);
    return true;
  }
  if (rung_ == Rung::sweeps) {
    if (sweep(b, x, goal)) return true;
    rung_ = Rung::multigrid;
  }
  return iterate(b, x, goal);
}

bool LinearSolver::sweep(View<double> b, std::span<double> x, double goal) {
  double allowed = infinity;
  for (int sweeps = 0;; ++sweeps, context_.team.check()) {
    double largest = 0, total = 0;
    for (Index i = 0; i < matrix_.rows(); ++i) {
      const double change = std::abs(std::exchange(x[i], matrix_.ahead(i, x.data(), b[i])) - x[i]);
      largest = std::max(largest, change);
      total += change;
    }
    if (largest <= goal) return true;
    if (sweeps % 8 != 0) continue;
    if (largest <= 2 * rounding_floor(x)) return true;
    if (!(total < allowed)) return false;
    allowed = total / 2;
  }
}

void LinearSolver::invert(View<double> b, std::span<double> x) {
  if (rung_ == Rung::factors && !factors_) {
    factors_ = context_.factorise(matrix_);
    if (!factors_) rung_ = Rung::multigrid, may_factorise_ = false;
  }
  if (factors_) return factors_(b, x);
  if (!multigrid_) multigrid_.emplace(matrix_, context_.team);
  multigrid_->apply(b, x);
}

bool LinearSolver::iterate(View<double> b, std::span<double> x, double goal) {
  const Index n = matrix_.rows();
  Vector<double> residual(n), correction(n);
  const auto inverse = [&](View<double> rhs, std::span<double> answer) { invert(rhs, answer); };
  for (double before = infinity;;) {
    for (Index i = 0; i < n; ++i) residual[i] = b[i] + matrix_.drift(i, x.data(), x[i]);
    const double size = largest_magnitude(residual), floor = rounding_floor(x);
    if (size <= std::max(goal, floor)) return true;
    // Scaled to 1, so that squares neither overflow nor underflow.
    for (double& entry : residual) entry /= size;
    const double now = size * std::sqrt(dot(residual, residual));
    if (!(now < before / 3)) {
      if (size <= 8 * floor) return true;
      if (rung_ == Rung::multigrid && may_factorise_ && context_.factorise) {
        rung_ = Rung::factors;
      } else if (!(now < 0.97 * before)) {
        return false;
      }
    }
    before = now;
    std::ranges::fill(correction, 0.0);
    krylov_.restart();
    for (int step = 0; step < 8 && size * largest_magnitude(residual) > std::max(goal, floor / 2); ++step) {
      krylov_.step(matrix_, inverse, correction, residual);
      context_.team.check();
    }
    add_scaled(x, size, correction);
  }
}

}  // namespace prl
