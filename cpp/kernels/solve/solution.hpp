#pragma once

#include "kernels/solve/matrix.hpp"
#include "kernels/solve/problem.hpp"

namespace prl {

// Why the total reward of some states has no limit.
enum class Undefined { no, balanced_loop, both_infinities };

struct Solution {
  explicit Solution(Index n_states) : value(n_states), policy(n_states, no_pair) {}

  Values value;
  Vector<Index> policy;  // a pair for each state that has one
  double error_bound = 0;
  Undefined undefined = Undefined::no;
  Vector<Index> undefined_states;
};

struct Context {
  Team& team;
  Factorise factorise;
};

}  // namespace prl
