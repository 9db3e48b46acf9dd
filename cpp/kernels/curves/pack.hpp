#pragma once

#include <algorithm>

namespace prl {

// Numbers that go through the same arithmetic side by side. Compilers turn the loops into vector instructions.
template <int Lanes>
struct alignas(8 * std::min(Lanes, 8)) Pack {
  double lane[Lanes];

  template <class OfLane>
  static Pack of(const OfLane& of_lane) {
    Pack pack;
    for (int i = 0; i < Lanes; ++i) pack.lane[i] = of_lane(i);
    return pack;
  }

  friend Pack operator+(const Pack& a, const Pack& b) {
    return of([&](int i) { return a.lane[i] + b.lane[i]; });
  }
  friend Pack operator-(const Pack& a, const Pack& b) {
    return of([&](int i) { return a.lane[i] - b.lane[i]; });
  }
  friend Pack operator*(const Pack& a, const Pack& b) {
    return of([&](int i) { return a.lane[i] * b.lane[i]; });
  }
  friend Pack operator+(double a, const Pack& b) {
    return of([&](int i) { return a + b.lane[i]; });
  }
  friend Pack operator*(double a, const Pack& b) {
    return of([&](int i) { return a * b.lane[i]; });
  }
};

}  // namespace prl
