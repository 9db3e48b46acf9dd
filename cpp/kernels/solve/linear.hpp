#pragma once

#include <optional>

#include "kernels/solve/core_states.hpp"
#include "kernels/solve/multigrid.hpp"
#include "kernels/solve/solution.hpp"

namespace prl {

// Solves the equations of one policy after another. Small and thin ones are eliminated. Others get in-place sweeps,
// then multigrid, then sparse LU, moving on when progress is too slow.
class LinearSolver {
 public:
  explicit LinearSolver(const Context& context) : context_(context) {}

  // For the first `grace` sweeps, value is still on its way and slow progress means nothing.
  void begin_component(Index size, Count grace) {
    grace_ = grace;
    slow_batches_ = size > Elimination::largest ? 0 : patience;
    may_factorise_ = true;
    core_sweeps_pay_ = true;
  }

  // The equations, for the caller to rewrite.
  Matrix& rewrite() {
    is_eliminated_ = false;
    stalls_ = 0;
    multigrid_.reset();
    core_.reset();
    factors_ = nullptr;
    return matrix_;
  }

  // Sweeps are not worth trying on a chain that is thin, or most of which follows by substitution.
  void skip_needless_sweeps();

  bool sweeps_suffice() const { return slow_batches_ < patience; }

  // A few sweeps in place, which never overshoot. True if the residual is within `goal` or down to rounding.
  bool relax(View<double> b, std::span<double> x, double goal);

  // Improves x until its residual is within `goal` or down to rounding. False if it got stuck.
  bool solve(View<double> b, std::span<double> x, double goal);

 private:
  static constexpr int patience = 2;

  bool solve_part(const Matrix& matrix, View<double> b, std::span<double> x, double goal);
  bool iterate(const Matrix& matrix, View<double> b, std::span<double> x, double goal);
  bool factorise(const Matrix& matrix);

  const Context& context_;
  Matrix matrix_;
  Count grace_ = 0;
  int slow_batches_ = 0, stalls_ = 0;
  bool is_eliminated_ = false, may_factorise_ = true, core_sweeps_pay_ = true;
  std::optional<CoreStates> core_;
  Elimination elimination_;
  std::optional<Multigrid> multigrid_;
  Inverse factors_;
  Krylov krylov_;
};

double largest_magnitude(View<double> x);

// No residual can be told from rounding below this.
inline double rounding_floor(View<double> x) { return ulp * largest_magnitude(x); }

}  // namespace prl
