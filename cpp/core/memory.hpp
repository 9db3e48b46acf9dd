#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace prl {

using Index = std::int32_t;  // a state, an action, a state-action pair or an outcome
using Count = std::int64_t;  // a position in a log, or a number of steps or episodes

template <class T>
using View = std::span<const T>;

// Leaves new elements uninitialised and asks for huge pages: first touches are the main cost of a large array.
template <class T>
struct Allocator {
  using value_type = T;
  static constexpr std::size_t huge_page = std::size_t{1} << 21;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>&) {}

  static bool is_large(std::size_t n) { return n * sizeof(T) >= huge_page / 4; }

  T* allocate(std::size_t n) {
    if (!is_large(n)) return std::allocator<T>().allocate(n);
    const std::size_t bytes = (n * sizeof(T) + huge_page - 1) / huge_page * huge_page;
    void* memory = ::operator new(bytes, std::align_val_t{huge_page});
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, std::size_t n) {
    if (is_large(n)) {
      ::operator delete(memory, std::align_val_t{huge_page});
    } else {
      std::allocator<T>().deallocate(memory, n);
    }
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

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

}  // namespace prl
