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

namespace {

struct Change {
  double largest = 0, total = 0;
};

Change sweep(const Matrix& matrix, View<double> b, std::span<double> x) {
  Change change;
  for (Index i = 0; i < matrix.rows(); ++i) {
    const double after = matrix.ahead(i, x.data(), b[i]);
    const double step = std::abs(after - x[i]);
    x[i] = after;
    change.largest = std::max(change.largest, step);
    change.total += step;
  }
  return change;
}

// Once a single mode of the error is left, each change is a multiple of the last, and the rest of the series can be
// added at once (Aitken).
class Extrapolation {
 public:
  void advance(std::span<double> x) {
    Vector<double> change(earlier_.size());
    std::ranges::transform(x.first(change.size()), earlier_, change.begin(), std::minus{});
    if (!last_change_.empty()) {
      const double overlap = dot(change, last_change_), ratio = overlap / dot(last_change_, last_change_);
      if (ratio > 0 && ratio < 1 && ratio * overlap > 0.999 * dot(change, change)) {
        add_scaled(x, ratio / (1 - ratio), change);
        change.clear();
      }
    }
    last_change_ = std::move(change);
    earlier_.assign(x.begin(), x.end());
  }

 private:
  Vector<double> earlier_, last_change_;
};

}  // namespace

bool LinearSolver::relax(View<double> b, std::span<double> x, double goal) {
  constexpr int stretch = 4;
  const auto sweep_a_stretch = [&] {
    for (int sweeps = 1; sweeps < stretch; ++sweeps) {
      context_.team.check();
      for (Index i = 0; i < matrix_.rows(); ++i) x[i] = matrix_.ahead(i, x.data(), b[i]);
    }
    grace_ -= stretch;
    return sweep(matrix_, b, x);
  };
  const Change halfway = sweep_a_stretch();
  if (halfway.largest <= goal) return true;
  const Change last = sweep_a_stretch();
  if (last.largest <= std::max(goal, 2 * rounding_floor(x))) return true;
  slow_batches_ = grace_ > 0 || last.total < std::pow(0.98, stretch) * halfway.total ? 0 : slow_batches_ + 1;
  return false;
}

void LinearSolver::skip_needless_sweeps() {
  if (!sweeps_suffice()) return;
  if (!Elimination::suits(matrix_)) {
    core_.emplace(matrix_, context_.team);
    if (core_->matrix().rows() >= matrix_.rows() / 4) return;
  }
  slow_batches_ = patience;
}

bool LinearSolver::solve(View<double> b, std::span<double> x, double goal) {
  Extrapolation extrapolation;
  while (sweeps_suffice()) {
    if (relax(b, x, goal)) return true;
    extrapolation.advance(x);
  }
  if (!core_ && Elimination::suits(matrix_)) return solve_part(matrix_, b, x, goal);
  if (!core_) core_.emplace(matrix_, context_.team);
  return core_->solve(b, x, [&](View<double> core_b, std::span<double> core_x) {
    return solve_part(core_->matrix(), core_b, core_x, goal);
  });
}

bool LinearSolver::solve_part(const Matrix& matrix, View<double> b, std::span<double> x, double goal) {
  if (!is_eliminated_ && Elimination::suits(matrix)) {
    elimination_.factor(matrix, context_.team);
    is_eliminated_ = true;
  }
  if (is_eliminated_) {
    elimination_.solve(b, x);
    // Rounding piles up along a long chain, and solving once more for the residual takes it out.
    if (matrix.rows() > Elimination::largest) {
      Vector<double> change(x.size());
      for (Index i = 0; i < matrix.rows(); ++i) change[i] = b[i] + matrix.drift(i, x.data(), x[i]);
      if (largest_magnitude(change) > goal) {
        elimination_.solve(change, change);
        add_scaled(x, 1, change);
      }
    }
    return true;
  }
  // What is left after substitution may well be easy.
  for (double allowed = infinity; &matrix != &matrix_ && core_sweeps_pay_;) {
    context_.team.check();
    sweep(matrix, b, x);
    const Change change = sweep(matrix, b, x);
    if (change.largest <= std::max(goal, 2 * rounding_floor(x))) return true;
    core_sweeps_pay_ = change.total < allowed;
    allowed = change.total / 2;
  }
  const Vector<double> start(x.begin(), x.end());
  if (iterate(matrix, b, x, goal)) return true;

  // The last resort: sweeps always converge, so go on for as long as the end is in sight.
  std::ranges::copy(start, x.begin());
  double allowed = infinity;
  for (Count sweeps = 0;; ++sweeps) {
    context_.team.check();
    const Change change = sweep(matrix, b, x);
    if (change.largest <= goal) return true;
    if (sweeps % 512 != 0) continue;
    if (change.largest <= 2 * rounding_floor(x)) return true;
    if (!(change.total < allowed)) return false;
    allowed = 0.9 * change.total;
  }
}

bool LinearSolver::factorise(const Matrix& matrix) {
  if (factors_ || !may_factorise_ || !context_.factorise) return false;
  factors_ = context_.factorise(matrix);
  may_factorise_ = static_cast<bool>(factors_);
  return may_factorise_;
}

bool LinearSolver::iterate(const Matrix& matrix, View<double> b, std::span<double> x, double goal) {
  const Index n = matrix.rows();
  Vector<double> residual(n), correction(n);
  const auto inverse = [&](View<double> rhs, std::span<double> answer) {
    if (factors_) return factors_(rhs, answer);
    if (!multigrid_) multigrid_.emplace(matrix, context_.team);
    multigrid_->apply(rhs, answer);
  };
  for (double before = infinity;;) {
    for (Index i = 0; i < n; ++i) residual[i] = b[i] + matrix.drift(i, x.data(), x[i]);
    const double size = largest_magnitude(residual), floor = rounding_floor(x);
    if (size <= std::max(goal, floor)) return true;
    // Scaled to 1, so that squares neither overflow nor underflow.
    for (double& entry : residual) entry /= size;
    const double now = size * std::sqrt(dot(residual, residual));
    const bool stalled = !(now < before / 2);
    if (stalled && size <= 8 * floor) return true;
    stalls_ += stalled;
    const bool factorised = (stalled || stalls_ >= patience) && factorise(matrix);
    if (!factorised && !(now < 0.9 * before)) return false;
    before = now;
    std::ranges::fill(correction, 0.0);
    krylov_.restart();
    // Rounding spoils the running residual past a certain reduction, so it is then worked out anew.
    const double enough = std::max({goal, floor / 2, 1e-10 * size}) / size;
    for (int step = 0; step < (factors_ ? 4 : 24) && largest_magnitude(residual) > enough; ++step) {
      krylov_.step(matrix, inverse, correction, residual);
      context_.team.check();
    }
    add_scaled(x, size, correction);
  }
}

}  // namespace prl
