#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace prl {

using Index = std::int32_t;  // a state, an action, a state-action pair or an outcome
using Count = std::int64_t;  // a position in a log, or a number of steps or episodes

template <class T>
using View = std::span<const T>;

inline constexpr std::size_t huge_page = std::size_t{1} << 21;

// First touches are the main cost of a large array, so it gets huge pages, and some that are freed are kept for reuse.
void* allocate_pages(std::size_t bytes);
void free_pages(void* memory, std::size_t bytes);

// Leaves new elements uninitialised.
template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>&) {}

  static bool is_large(std::size_t n) { return n * sizeof(T) >= huge_page / 4; }

  T* allocate(std::size_t n) {
    return is_large(n) ? static_cast<T*>(allocate_pages(n * sizeof(T))) : std::allocator<T>().allocate(n);
  }

  void deallocate(T* memory, std::size_t n) {
    if (is_large(n)) return free_pages(memory, n * sizeof(T));
    std::allocator<T>().deallocate(memory, n);
  }

  template <class U>
  void construct(U* at) {
    ::new (static_cast<void*>(at)) U;
  }

  friend bool operator==(const Allocator&, const Allocator&) { return true; }
};

// `Vector<T>(n)` is uninitialised; `Vector<T>(n, value)` is filled.
template <class T>
using Vector = std::vector<T, Allocator<T>>;

using Mask = Vector<std::uint8_t>;

template <class Range>
Count length(const Range& range) {
  return static_cast<Count>(range.size());
}

// Turns counts, stored one place to the right of their owner, into offsets.
template <class T>
void accumulate(Vector<T>& counts) {
  for (std::size_t i = 1; i < counts.size(); ++i) counts[i] += counts[i - 1];
}

// Calls `body` on 0 to n - 1 without a loop, whose counting would cost as much as a small body.
template <int n, class Body>
void unrolled(const Body& body) {
  [&]<int... i>(std::integer_sequence<int, i...>) { (body(i), ...); }(std::make_integer_sequence<int, n>{});
}

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// For a loop that runs through an array. The address need not lie within it.
inline void prefetch_ahead(const void* here) {
  prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(here) + 2048));
}

}  // namespace prl
