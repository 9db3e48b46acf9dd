#pragma once

namespace prl {

// Calls `work`, compiled for the widest vectors that this processor has. Everything it calls is inlined
// into the wide copies, so no wide instruction reaches code that other processors run.
#if defined(__GNUC__) && defined(__x86_64__)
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
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return work();
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return with_avx512(work);
  with_avx2(work);
}
#else
template <class Work>
void with_wide_vectors(const Work& work) {
  work();
}
#endif

}  // namespace prl
