#pragma once

#include "core/team.hpp"
#include "kernels/update.hpp"

namespace prl {

// Row s holds the `width` features of state s. `column` says which they are, or is empty if the row holds them all.
struct Features {
  View<double> value;
  View<Index> column;
  Count width, total;
};

// The weights after one pass of semi-gradient TD(lambda) from zero.
Vector<double> linear_td(const Steps& steps, const Features& features, double alpha, double gamma, double lam,
                         Team& team);

}  // namespace prl
