#pragma once

#include <cstdint>

namespace prl {

// SplitMix64 (Steele, Lea and Flood, 2014). Stream i starts from the seed's i-th output.
class Random {
 public:
  Random() = default;
  Random(std::uint64_t seed, std::uint64_t stream) : state_(mix(seed + (stream + 1) * increment)) {}

  // In [0, 1).
  double uniform() { return static_cast<double>(static_cast<std::int64_t>(next() >> 11)) * 0x1p-53; }

  std::int32_t below(std::int32_t n) { return static_cast<std::int32_t>(uniform() * n); }

  std::uint64_t next() { return mix(state_ += increment); }

  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;

 private:
  std::uint64_t state_ = 0;
};

}  // namespace prl
