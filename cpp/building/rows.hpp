// Passes over the rows of a log or a model while it is being built.
#pragma once

#include <bit>

#include "core/arrays.hpp"
#include "core/radix_sort.hpp"

namespace prl {

inline constexpr Count row_grain = 1 << 17;

// Copies numbers, and returns whether all are finite.
inline bool copy_finite(View<double> from, std::span<double> to, Team& team) {
  const auto copy = [&](Count begin, Count end) {
    double poison[4] = {};
    for (; begin + 4 <= end; begin += 4) {
      for (int lane = 0; lane < 4; ++lane) {
        const double number = from[begin + lane];
        to[begin + lane] = number;
        poison[lane] += 0 * number;
      }
    }
    for (; begin < end; ++begin) {
      const double number = from[begin];
      to[begin] = number;
      poison[0] += 0 * number;
    }
    return poison[0] + poison[1] + poison[2] + poison[3];
  };
  return team.reduce(length(from), row_grain, 0.0, copy, std::plus{}) == 0;
}

// The rows t where `a[t]` differs from `b[t]`.
template <class Integer>
Vector<Count> differences(View<Integer> a, View<Integer> b, Team& team) {
  std::vector<Vector<Count>> pieces((length(a) + row_grain - 1) / row_grain);
  team.ranges(length(a), row_grain, [&](Count begin, Count end) {
    Vector<Count> piece;
    Count found[1024];
    for (Count first = begin; first < end; first += 1024) {
      Count n = 0;
      for (Count t = first, stop = std::min(end, first + 1024); t < stop; ++t) {
        found[n] = t;
        n += a[t] != b[t];
      }
      piece.insert(piece.end(), found, found + n);
    }
    pieces[begin / row_grain] = std::move(piece);
  });
  Vector<Count> first(pieces.size() + 1, 0);
  for (std::size_t i = 0; i < pieces.size(); ++i) first[i + 1] = first[i] + length(pieces[i]);
  Vector<Count> rows(first.back());
  team.run(length(pieces), [&](Count i) { std::ranges::copy(pieces[i], rows.begin() + first[i]); });
  return rows;
}

// `table[code]` for each code of the parts, end to end. Negative codes stay as they are.
inline Vector<Index> look_up(View<Index> table, const std::vector<View<Index>>& parts, Team& team) {
  std::vector<Count> first{0};
  for (const View<Index> part : parts) first.push_back(first.back() + length(part));
  Vector<Index> found(first.back());
  team.ranges(length(found), row_grain, [&](Count begin, Count end) {
    for (Count part = std::ranges::upper_bound(first, begin) - first.begin() - 1; begin < end; ++part) {
      const Count size = std::min(end, first[part + 1]) - begin;
      const Index* codes = parts[part].data() + (begin - first[part]);
      for (Count i = 0; i < size; ++i) found[begin + i] = codes[i] < 0 ? codes[i] : table[codes[i]];
      begin += size;
    }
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
