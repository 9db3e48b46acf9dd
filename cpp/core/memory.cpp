#include "core/memory.hpp"

#include <atomic>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace prl {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t most_kept_pages = 0;
#else
constexpr std::size_t most_kept_pages = 48;
#endif
constexpr std::size_t largest_kept_block = 8, slots_for_a_size = 32;

// By size in pages. There is no lock, which a fork could leave held.
std::atomic<void*> kept[largest_kept_block + 1][slots_for_a_size];
std::atomic<std::size_t> kept_pages{0};

std::size_t pages_for(std::size_t bytes) { return (bytes + huge_page - 1) / huge_page; }

bool keep(void* memory, std::size_t pages) {
  if (kept_pages.fetch_add(pages) + pages <= most_kept_pages) {
    for (auto& slot : kept[pages]) {
      void* empty = nullptr;
      if (slot.compare_exchange_strong(empty, memory)) return true;
    }
  }
  kept_pages -= pages;
  return false;
}

void* take(std::size_t pages) {
  for (auto& slot : kept[pages]) {
    if (void* memory = slot.load() ? slot.exchange(nullptr) : nullptr) {
      kept_pages -= pages;
      return memory;
    }
  }
  return nullptr;
}

#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
// Aligned blocks would leave holes in the heap, which a long scan never gives back.
void* acquire(std::size_t pages) {
  const std::size_t bytes = pages * huge_page;
  void* const mapped = mmap(nullptr, bytes + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
  char* const memory = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(memory + bytes, huge_page - before);
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void release(void* memory, std::size_t pages) { munmap(memory, pages * huge_page); }
#else
void* acquire(std::size_t pages) { return ::operator new(pages * huge_page, std::align_val_t{huge_page}); }

void release(void* memory, std::size_t) { ::operator delete(memory, std::align_val_t{huge_page}); }
#endif

}  // namespace

void* allocate_pages(std::size_t bytes) {
  const std::size_t pages = pages_for(bytes);
  if (void* memory = pages <= largest_kept_block ? take(pages) : nullptr) return memory;
  return acquire(pages);
}

void free_pages(void* memory, std::size_t bytes) {
  const std::size_t pages = pages_for(bytes);
  if (pages > largest_kept_block) return release(memory, pages);
  if (keep(memory, pages)) return;
  // Blocks of other sizes make way, or those of one call would keep the room for good.
  for (std::size_t other = 1; other <= largest_kept_block; ++other) {
    if (void* unused = other == pages ? nullptr : take(other)) release(unused, other);
  }
  if (!keep(memory, pages)) release(memory, pages);
}

}  // namespace prl
