#pragma once

#include <algorithm>

#include "core/team.hpp"

namespace prl {

// A stable sort of records whose `key`s differ only in their lowest `bits` bits.
template <class Record>
void radix_sort(std::span<Record> records, int bits, Vector<Record>& spare, Team& team) {
  if (records.size() < 256) return static_cast<void>(std::ranges::stable_sort(records, {}, &Record::key));
  const int passes = std::max(1, (bits + 11) / 12), width = (bits + passes - 1) / passes;
  const std::uint64_t mask = (std::uint64_t{1} << width) - 1;
  if (spare.size() < records.size()) spare = Vector<Record>(records.size());
  std::span<Record> from = records, to(spare.data(), records.size());
  for (int shift = 0; shift < bits; shift += width) {
    Vector<Count> next(mask + 2, 0);
    for (const Record& record : from) ++next[((record.key >> shift) & mask) + 1];
    accumulate(next);
    for (const Record& record : from) to[next[(record.key >> shift) & mask]++] = record;
    std::swap(from, to);
    team.check();
  }
  if (from.data() != records.data()) std::ranges::copy(from, records.begin());
}

}  // namespace prl
