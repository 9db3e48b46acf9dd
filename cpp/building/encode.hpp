#pragma once

#include "core/team.hpp"

namespace prl {

// Sorted distinct values, how often each occurs, and each input's place among them.
// The places are in `narrow` if that was allowed and they fit, or else in `wide`.
struct Encoding {
  Vector<Count> distinct, counts;
  Vector<std::uint8_t> narrow;
  Vector<Index> wide;
};

template <class Integer>
Encoding encode(View<Integer> values, bool allow_narrow, Team& team);

// How often each of 0 to n - 1 occurs.
Vector<Count> histogram(View<Index> codes, Count n, Team& team);

}  // namespace prl
