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
  // Vectors of the compiler's own stay in registers, where arrays are copied through the stack.
#ifdef __GNUC__
  static constexpr int width = std::min(Lanes, 8);
  typedef double Part __attribute__((vector_size(8 * width)));
#else
  static constexpr int width = 1;
  using Part = double;
#endif
  static constexpr int parts = Lanes / width;
  Part part[parts];

  template <class OfLane>
  static Pack of(const OfLane& of_lane) {
    double numbers[Lanes];
    for (int i = 0; i < Lanes; ++i) numbers[i] = of_lane(i);
    return load(numbers);
  }

  static Pack load(const double* from) {
    Pack pack;
    for (int i = 0; i < parts; ++i) std::memcpy(&pack.part[i], from + i * width, sizeof(Part));
    return pack;
  }

  void store(double* to) const {
    for (int i = 0; i < parts; ++i) std::memcpy(to + i * width, &part[i], sizeof(Part));
  }

  double& operator[](int lane) { return reinterpret_cast<double*>(part)[lane]; }
  double operator[](int lane) const { return reinterpret_cast<const double*>(part)[lane]; }

  double sum() const {
    if constexpr (Lanes == 1) {
      return (*this)[0];
    } else {
      const double* numbers = reinterpret_cast<const double*>(part);
      return (Pack<Lanes / 2>::load(numbers) + Pack<Lanes / 2>::load(numbers + Lanes / 2)).sum();
    }
  }

  Pack magnitudes() const {
    Pack pack;
    for (int i = 0; i < parts; ++i) {
#ifdef __GNUC__
      typedef std::int64_t Bits __attribute__((vector_size(8 * width)));
      pack.part[i] = reinterpret_cast<Part>(reinterpret_cast<Bits>(part[i]) & INT64_MAX);
#else
      pack.part[i] = std::abs(part[i]);
#endif
    }
    return pack;
  }

  friend Pack operator+(const Pack& a, const Pack& b) {
    return by_part([&](Part& sum, int i) { sum = a.part[i] + b.part[i]; });
  }
  friend Pack operator-(const Pack& a, const Pack& b) {
    return by_part([&](Part& difference, int i) { difference = a.part[i] - b.part[i]; });
  }
  friend Pack operator*(const Pack& a, const Pack& b) {
    return by_part([&](Part& product, int i) { product = a.part[i] * b.part[i]; });
  }
  friend Pack operator+(double a, const Pack& b) {
    return by_part([&](Part& sum, int i) { sum = a + b.part[i]; });
  }
  friend Pack operator*(double a, const Pack& b) {
    return by_part([&](Part& product, int i) { product = a * b.part[i]; });
  }

 private:
  template <class Set>
  static Pack by_part(const Set& set) {
    Pack pack;
    for (int i = 0; i < parts; ++i) set(pack.part[i], i);
    return pack;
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
    for (int lane = 0; lane < size_; ++lane) matrix[(first_ + lane) * width + column] = pack[lane];
  }

 private:
  Count first_, size_;
};

}  // namespace prl
