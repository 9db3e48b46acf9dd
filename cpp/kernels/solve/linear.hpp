#pragma once

#include <optional>

#include "kernels/solve/multigrid.hpp"
#include "kernels/solve/solution.hpp"

namespace prl {

// Solves the equations of one policy after another. Small ones are eliminated. Large ones get in-place sweeps,
// then multigrid, then sparse LU, moving on when progress is too slow and never moving back.
class LinearSolver {
 public:
  explicit LinearSolver(const Context& context) : context_(context) {}

  void begin_component() { rung_ = Rung::sweeps, may_factorise_ = true; }

  // The equations, for the caller to rewrite.
  Matrix& rewrite() {
    is_eliminated_ = false, multigrid_.reset(), factors_ = nullptr;
    return matrix_;
  }
  const Matrix& matrix() const { return matrix_; }

  // Improves x until its residual is within `goal` or down to rounding. False if it got stuck.
  bool solve(View<double> b, std::span<double> x, double goal);

 private:
  enum class Rung { sweeps, multigrid, factors };

  bool sweep(View<double> b, std::span<double> x, double goal);
  bool iterate(View<double> b, std::span<double> x, double goal);
  void invert(View<double> b, std::span<double> x);

  const Context& context_;
  Matrix matrix_;
  Rung rung_ = Rung::sweeps;
  bool is_eliminated_ = false, may_factorise_ = true;
  Elimination elimination_;
  std::optional<Multigrid> multigrid_;
  Inverse factors_;
  Krylov krylov_;
};

double largest_magnitude(View<double> x);

// No residual can be told from rounding below this.
inline double rounding_floor(View<double> x) { return ulp * largest_magnitude(x); }

}  // namespace prl
