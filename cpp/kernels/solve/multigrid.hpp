#pragma once

#include <deque>

#include "kernels/solve/elimination.hpp"
#include "kernels/solve/krylov.hpp"

namespace prl {

// An approximate inverse for slowly mixing chains (aggregation multigrid, after Notay, 2010). Sweeps remove the
// error that differs between neighbours; what remains is solved on a chain of merged states, in the same way.
class Multigrid {
 public:
  Multigrid(const Matrix& matrix, Team& team);

  void apply(View<double> b, std::span<double> x) { cycle(0, b, x); }

 private:
  // A chain of merged states, and how the states of the finer chain map to it.
  struct Level {
    Matrix matrix;
    Vector<Index> group;
    Vector<double> share;  // of each finer state in its group's equation
    Vector<double> b, x;
    Krylov krylov;
  };

  const Matrix& matrix_at(std::size_t depth) const { return depth == 0 ? finest_ : levels_[depth - 1].matrix; }
  void cycle(std::size_t depth, View<double> b, std::span<double> x);

  const Matrix& finest_;
  Team& team_;
  std::deque<Level> levels_;
  Elimination coarsest_;
};

}  // namespace prl
