#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/memory.hpp"

namespace prl {

// Numbers that go through the same arithmetic column by column.
template <int Lanes>
struct alignas(8 * std::min(Lanes, 8)) Pack {
  double lane[Lanes];

  template <class OfLane>
  static Pack of(const OfLane& of_lane) {
    Pack pack;
    for (int i = 0; i < Lanes; ++i) pack.lane[i] = of_lane(i);
    return pack;
  }

  static Pack load(const double* from) {
    Pack pack;
    std::memcpy(pack.lane, from, sizeof pack.lane);
    return pack;
  }

  void store(double* to) const { std::memcpy(to, lane, sizeof lane); }

  double sum() const {
    if constexpr (Lanes == 1) {
      return lane[0];
    } else {
      return Pack<Lanes / 2>::of([&](int i) { return lane[i] + lane[i + Lanes / 2]; }).sum();
    }
  }

  Pack magnitudes() const {
#ifdef __GNUC__
    typedef std::int64_t Bits __attribute__((vector_size(8 * Lanes)));
    return std::bit_cast<Pack>(std::bit_cast<Bits>(*this) & INT64_MAX);
#else
    return of([&](int i) { return std::abs(lane[i]); });
#endif
  }

  friend Pack operator+(const Pack& a, const Pack& b) { return combine(a, b, std::plus{}); }
  friend Pack operator-(const Pack& a, const Pack& b) { return combine(a, b, std::minus{}); }
  friend Pack operator*(const Pack& a, const Pack& b) { return combine(a, b, std::multiplies{}); }
  friend Pack operator+(double a, const Pack& b) { return filled(a) + b; }
  friend Pack operator*(double a, const Pack& b) { return filled(a) * b; }

 private:
  static Pack filled(double number) {
    return of([&](int) { return number; });
  }

  // Left with plain loops, GCC may vectorise across packs instead, at half the speed.
  template <class Operation>
  static Pack combine(const Pack& a, const Pack& b, Operation operation) {
#ifdef __GNUC__
    typedef double Native __attribute__((vector_size(8 * Lanes)));
    return std::bit_cast<Pack>(operation(std::bit_cast<Native>(a), std::bit_cast<Native>(b)));
#else
    return of([&](int i) { return operation(a.lane[i], b.lane[i]); });
#endif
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
