// Passes over the rows of a log or a model while it is being built.
#pragma once

#include <bit>

#include "core/arrays.hpp"
#include "core/radix_sort.hpp"

namespace prl {

inline constexpr Count row_grain = 1 << 17;

// A column in the chunks that a reader made of it.
template <class T>
class Chunks {
 public:
  void add(View<T> chunk) {
    chunks_.push_back(chunk);
    first_.push_back(first_.back() + length(chunk));
  }

  Count size() const { return first_.back(); }
  T operator[](Count row) const { return chunks_[chunk_of(row)][row - first_[chunk_of(row)]]; }

  // Calls `body(first_row, items)` on pieces that cover the column. None is empty or crosses a multiple of `row_grain`.
  template <class Body>
  void for_each_piece(Team& team, const Body& body) const {
    team.ranges(size(), row_grain, [&](Count begin, Count end) {
      for (Count chunk = chunk_of(begin); begin < end; chunk = chunk_of(begin)) {
        const Count stop = std::min(end, first_[chunk + 1]);
        body(begin, chunks_[chunk].subspan(begin - first_[chunk], stop - begin));
        begin = stop;
      }
    });
  }

 private:
  Count chunk_of(Count row) const { return std::ranges::upper_bound(first_, row) - first_.begin() - 1; }

  std::vector<View<T>> chunks_;
  std::vector<Count> first_{0};
};

// Copies numbers, and returns whether all are finite.
inline bool copy_finite(const Chunks<double>& column, std::span<double> copy, Team& team) {
  std::atomic<bool> all_finite = true;
  column.for_each_piece(team, [&](Count first, View<double> numbers) {
    // One more in the largest exponent, that of infinity and NaN, carries into the sign.
    constexpr std::uint64_t exponent = std::uint64_t{0x7ff} << 52, one = std::uint64_t{1} << 52;
    std::uint64_t carries = 0;
    for (Count i = 0; i < length(numbers); ++i) {
      const double number = numbers[i];
      copy[first + i] = number;
      carries |= (std::bit_cast<std::uint64_t>(number) & exponent) + one;
    }
    if (carries >> 63) all_finite = false;
  });
  return all_finite;
}

template <class Integer>
struct Runs {
  Vector<Count> offsets;
  Vector<Integer> keys;
};

// Where each run of equal integers begins and the last one ends, and each run's integer.
template <class Integer>
Runs<Integer> find_runs(const Chunks<Integer>& column, Team& team) {
  constexpr Count batch = 1024;
  std::vector<Runs<Integer>> parts((column.size() + row_grain - 1) / row_grain);
  column.for_each_piece(team, [&](Count first_row, View<Integer> keys) {
    Runs<Integer>& part = parts[first_row / row_grain];
    Integer above = first_row > 0 ? column[first_row - 1] : ~keys[0];
    for (Count first = 0; first < length(keys); first += batch) {
      Count rows[batch], n = 0;
      Integer found[batch];
      for (Count t = first, stop = std::min(length(keys), first + batch); t < stop; ++t) {
        rows[n] = t;
        n += keys[t] != above;
        above = keys[t];
      }
      for (Count i = 0; i < n; ++i) {
        found[i] = keys[rows[i]];
        rows[i] += first_row;
      }
      part.offsets.insert(part.offsets.end(), rows, rows + n);
      part.keys.insert(part.keys.end(), found, found + n);
    }
  });
  Vector<Count> first(parts.size() + 1, 0);
  for (std::size_t i = 0; i < parts.size(); ++i) first[i + 1] = first[i] + length(parts[i].keys);
  Runs<Integer> runs{Vector<Count>(first.back() + 1), Vector<Integer>(first.back())};
  runs.offsets.back() = column.size();
  team.run(length(parts), [&](Count i) {
    std::ranges::copy(parts[i].offsets, runs.offsets.begin() + first[i]);
    std::ranges::copy(parts[i].keys, runs.keys.begin() + first[i]);
  });
  return runs;
}

// The first step, but for an episode's last, that `is_linked` refuses; or the number of steps.
template <class IsLinked>
Count first_unlinked(View<Count> offsets, const IsLinked& is_linked, Team& team) {
  const Count size = offsets.back();
  const auto search = [&](Count begin, Count end) {
    const IsLinked linked = is_linked;
    const auto ends_from = std::ranges::upper_bound(offsets, begin), ends_to = std::ranges::upper_bound(offsets, end);
    // Counting has no branch at the episodes' ends, which could not be predicted.
    Count unlinked = 0;
    for (Count step = begin; step < end; ++step) unlinked += !linked(step);
    for (auto episode_end = ends_from; episode_end < ends_to; ++episode_end) unlinked -= !linked(*episode_end - 1);
    for (Count step = begin; step < end && unlinked > 0; ++step) {
      if (!linked(step) && !std::binary_search(ends_from, ends_to, step + 1)) return step;
    }
    return size;
  };
  return team.reduce(size - 1, row_grain, size, search, smaller);
}

// `table[code]` for each code. Negative codes stay as they are.
template <class Code>
Vector<Code> look_up(View<Code> table, const Chunks<Index>& column, Team& team) {
  Vector<Code> found(column.size());
  column.for_each_piece(team, [&](Count first, View<Index> codes) {
    const Code* from = table.data();
    Code* to = found.data() + first;
    for (const Index code : codes) *to++ = code < 0 ? static_cast<Code>(code) : from[code];
  });
  return found;
}

template <class Item, class Row>
Vector<Item> gather(View<Item> column, View<Row> rows, Team& team) {
  Vector<Item> found(rows.size());
  team.ranges(length(rows), row_grain, [&](Count begin, Count end) {
    for (Count i = begin; i < end; ++i) found[i] = column[rows[i]];
  });
  return found;
}

// The first row that has each of the codes 0 to n - 1, or -1.
inline Vector<Count> first_rows(View<Index> codes, Count n, Team& team) {
  Vector<Count> rows(n, -1);
  CancellationPoll poll(team);
  for (Count row = 0; row < length(codes) && n > 0; ++row) {
    poll();
    if (codes[row] >= 0 && rows[codes[row]] < 0) {
      rows[codes[row]] = row;
      --n;
    }
  }
  return rows;
}

// Each group's rows in order, from its place in `offsets` on.
inline Vector<Count> group_rows(View<Index> group, View<Count> offsets, Team& team) {
  Vector<Count> next(offsets.begin(), offsets.end()), rows(group.size());
  CancellationPoll poll(team);
  for (Count row = 0; row < length(group); ++row) {
    poll();
    rows[next[group[row]]++] = row;
  }
  return rows;
}

// Sorts each group's rows by `key[row]`, keeping the order of ties.
inline void sort_groups(std::span<Count> rows, View<Count> offsets, View<Count> key, Team& team) {
  struct Keyed {
    std::uint64_t key;
    Count row;
  };
  const Count groups = length(offsets) - 1;
  team.ranges(groups, 1 + row_grain * groups / (length(rows) + 1), [&](Count begin, Count end) {
    Vector<Keyed> keyed, spare;
    for (Count group = begin; group < end; ++group) {
      const std::span<Count> members = rows.subspan(offsets[group], offsets[group + 1] - offsets[group]);
      keyed.clear();
      for (const Count row : members) keyed.push_back({static_cast<std::uint64_t>(key[row]) ^ (1ULL << 63), row});
      if (std::ranges::is_sorted(keyed, {}, &Keyed::key)) continue;
      std::uint64_t varying = 0;
      for (const Keyed& member : keyed) varying |= member.key ^ keyed[0].key;
      radix_sort<Keyed>(keyed, static_cast<int>(std::bit_width(varying)), spare, team);
      std::ranges::transform(keyed, members.begin(), &Keyed::row);
    }
  });
}

// A binary search with no branch on the comparison, which could not be predicted.
template <class IsBefore>
Index first_not(Index begin, Index end, const IsBefore& is_before) {
  for (Index size = end - begin; size > 0;) {
    const Index half = size / 2;
    begin += (size - half) & -static_cast<Index>(is_before(begin + half));
    size = half;
  }
  return begin;
}

// For each value, how many entries of `sorted` come before it: all of earlier groups, and the smaller of its own.
inline Vector<Index> search_groups(View<Index> first, View<double> sorted, View<Index> group, View<double> value,
                                   Team& team) {
  Vector<Index> places(group.size());
  team.ranges(length(group), 1 << 15, [&](Count begin, Count end) {
    for (Count i = begin; i < end; ++i) {
      places[i] = first_not(first[group[i]], first[group[i] + 1], [&](Index k) { return sorted[k] < value[i]; });
    }
  });
  return places;
}

// The pair of each (state, action), or -1 where the state lacks the action.
inline Vector<Index> find_pairs(const Table& table, View<Index> state, View<Index> action, Team& team) {
  Vector<Index> pairs(state.size());
  team.ranges(length(state), 1 << 15, [&](Count begin, Count end) {
    for (Count i = begin; i < end; ++i) {
      const Index first = table.first_pair[state[i]], stop = table.first_pair[state[i] + 1];
      // Where a state offers every action, the action's code is its place.
      Count pair = Count{first} + std::max(action[i], 0);
      if (pair >= stop || table.action[pair] != action[i]) {
        pair =
            std::lower_bound(table.action.data() + first, table.action.data() + stop, action[i]) - table.action.data();
      }
      pairs[i] = pair < stop && table.action[pair] == action[i] ? static_cast<Index>(pair) : -1;
    }
  });
  return pairs;
}

// The place of each step among a table's outcomes, which are sorted by next state with endings second.
inline Vector<Index> find_outcomes(const Table& table, View<Index> pair, View<Index> target, Team& team) {
  const auto rank = [](Index to) {
    return (static_cast<std::uint32_t>(to) << 1) ^ static_cast<std::uint32_t>(to >> 31);
  };
  Vector<Index> places(pair.size());
  team.ranges(length(pair), 1 << 15, [&](Count begin, Count end) {
    for (Count i = begin; i < end; ++i) {
      places[i] = first_not(table.first_outcome[pair[i]], table.first_outcome[pair[i] + 1],
                            [&](Index k) { return rank(table.target[k]) < rank(target[i]); });
    }
  });
  return places;
}

}  // namespace prl
