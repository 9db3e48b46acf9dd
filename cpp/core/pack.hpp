#pragma once

#include <algorithm>

#include "core/memory.hpp"

namespace prl {

// Numbers that go through the same arithmetic column by column. Compilers turn the loops into vector instructions.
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

// Rows of a matrix that are worked on side by side: the same column of each lies in one pack.
template <int Lanes = 8>
class RowBlock {
 public:
  static constexpr int lanes = Lanes;
  using Column = Pack<lanes>;

  static Count blocks_in(Count rows) { return (rows + lanes - 1) / lanes; }

  RowBlock(Count block, Count rows) : first_(block * lanes), size_(std::min<Count>(lanes, rows - first_)) {}

  Count first() const { return first_; }
  Count size() const { return size_; }

  // Lanes past the last row are 0.
  Column read(const double* matrix, Count width, Count column) const {
    return Column::of([&](int lane) { return lane < size_ ? matrix[(first_ + lane) * width + column] : 0; });
  }

  void write(const Column& pack, double* matrix, Count width, Count column) const {
    for (int lane = 0; lane < size_; ++lane) matrix[(first_ + lane) * width + column] = pack.lane[lane];
  }

 private:
  Count first_, size_;
};

}  // namespace prl
