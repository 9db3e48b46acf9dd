#pragma once

#include <bit>

#include "core/memory.hpp"
#include "core/random.hpp"

namespace prl {

// An open-addressing hash table of entries that have a 64-bit `key` and a `count`, which is 0 in a vacant slot.
template <class Entry>
class KeyTable {
 public:
  Count size() const { return size_; }

  // Makes sure that `extra` more keys fit, so that `find` never has to grow the table.
  void reserve(Count extra) {
    const Count slots_per_key = size_ < 1 << 18 ? 4 : 2;
    if (slots_per_key * (size_ + extra) <= length(slots_)) return;
    Vector<Entry> old(std::bit_ceil(static_cast<std::uint64_t>(slots_per_key * (size_ + extra))), Entry{});
    old.swap(slots_);
    shift_ = 64 - std::countr_zero(slots_.size());
    size_ = 0;
    for (const Entry& entry : old) {
      if (entry.count != 0) find(entry.key, home(entry.key)) = entry;
    }
  }

  // The slot where the search for a key starts, already on its way into the cache.
  std::size_t home(std::uint64_t key) const {
    const std::size_t slot = ((key ^ (key >> 29)) * Random::increment) >> shift_;
    prefetch(&slots_[slot]);
    return slot;
  }

  // The key's entry. A new one has a count of 0, which the caller must raise.
  Entry& find(std::uint64_t key, std::size_t slot) {
    for (;; slot = (slot + 1) & (slots_.size() - 1)) {
      Entry& entry = slots_[slot];
      if (entry.key == key && entry.count != 0) [[likely]] {
        return entry;
      }
      if (entry.count == 0) {
        entry.key = key;
        ++size_;
        return entry;
      }
    }
  }

  void append_to(Vector<Entry>& entries) const {
    for (const Entry& entry : slots_) {
      if (entry.count != 0) entries.push_back(entry);
    }
  }

 private:
  Vector<Entry> slots_;
  Count size_ = 0;
  int shift_ = 0;
};

}  // namespace prl
