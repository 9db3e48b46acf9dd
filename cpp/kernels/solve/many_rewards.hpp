#pragma once

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

// A chain's values, to about three digits and with no proof, for each of `rows` vectors of rewards by state. Each
// state mixes its pairs by their weights, and must be discounted or have a way to an end. A row that fails is NaN.
Vector<double> solve_many(const Table& table, double gamma, View<double> rewards, Count rows, Team& team);

}  // namespace prl
