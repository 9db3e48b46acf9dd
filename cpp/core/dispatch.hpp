#pragma once

#include <algorithm>
#include <atomic>

namespace prl {

enum class Vectors { baseline, avx2, avx512 };

// Tests lower this, to run the code that older processors do.
inline std::atomic<Vectors> vector_limit{Vectors::avx512};

// `with_wide_vectors` calls `work`, compiled for the widest vectors that this processor has. Everything it calls is
// inlined into the wide copies, so no wide instruction reaches code that other processors run.
#if defined(__GNUC__) && defined(__x86_64__)
inline Vectors widest_vectors() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return Vectors::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return std::min(has_avx512 ? Vectors::avx512 : Vectors::avx2, vector_limit.load(std::memory_order_relaxed));
}

template <class Work>
__attribute__((target("avx512f,avx512dq,avx512vl,bmi2"), flatten)) void with_avx512(const Work& work) {
  work();
}

template <class Work>
__attribute__((target("avx2,bmi2"), flatten)) void with_avx2(const Work& work) {
  work();
}

template <class Work>
void with_wide_vectors(const Work& work) {
  const Vectors widest = widest_vectors();
  if (widest == Vectors::avx512) return with_avx512(work);
  if (widest == Vectors::avx2) return with_avx2(work);
  work();
}
#else
inline Vectors widest_vectors() { return Vectors::baseline; }

template <class Work>
void with_wide_vectors(const Work& work) {
  work();
}
#endif

}  // namespace prl
