#pragma once

#include "core/arrays.hpp"
#include "core/random.hpp"
#include "core/team.hpp"

namespace prl {

// A distribution of outcomes for each row of `Choices`, drawn from in constant time by Walker's alias method.
class AliasTables {
 public:
  // Rows and coins are one word each, so that a vector of them needs no shuffling.
  struct Row {
    std::uint64_t bits;

    static Row of(Index first, Index size) { return {join(first, static_cast<std::uint32_t>(size))}; }
    Index first() const { return static_cast<Index>(bits >> 32); }
    Index size() const { return static_cast<Index>(low_half(bits)); }
  };

  // Decides between a column and its alias, which is given relative to it.
  struct Coin {
    std::uint64_t bits;

    static Coin of(Index alias, std::uint32_t threshold) { return {join(alias, threshold)}; }
    Count alias() const { return static_cast<Count>(bits) >> 32; }
    std::uint64_t threshold() const { return low_half(bits); }
  };

  // A column in the upper half, and a fraction of it in the lower.
  using Point = std::uint64_t;

  // What a draw needs is kept apart from what it yields, so that more of it stays in cache.
  struct Column {
    Coin coin;
    Row next;  // `ended()` if the step ends the episode
  };
  struct Outcome {
    double reward;
    Index row, action;
  };

  // Columns lead to their target's row only if the rows are the table's states.
  AliasTables(const Table& table, const Choices& choices, Team& team);

  Row row_of(Index row) const { return Row::of(first_[row], first_[row + 1] - first_[row]); }

  // A row without columns. A draw from it gives a spare column, which leads back to it.
  Row ended() const { return Row::of(first_.back(), 0); }

  // A draw has two halves: it picks a point in the row, and settles on that point's column or the alias.
  static Point pick(Row row, Random& random) {
    const std::uint64_t bits = random.next(), size = low_half(row.bits);
    return row.bits - size + (bits >> 32) * size + (low_half(bits) * size >> 32);
  }
  static Count settle(Point point, Coin coin) {
    return static_cast<Count>(point >> 32) + (coin.alias() & -static_cast<Count>(low_half(point) >= coin.threshold()));
  }
  Index draw(Index row, Random& random) const {
    const Point point = pick(row_of(row), random);
    return static_cast<Index>(settle(point, columns[point >> 32].coin));
  }

  template <int n>
  static void pick_each(const Row* rows, Random* randoms, Point* points) {
    for (int i = 0; i < n; ++i) points[i] = pick(rows[i], randoms[i]);
  }

  // Also moves each row on to its column's next. Loads have loops of their own, where they overlap and leave the
  // arithmetic to vectors.
  template <int n>
  void settle_each(const Point* points, Row* rows, Index* drawn) const {
    Count offsets[n];
    Coin coins[n];
    for (int i = 0; i < n; ++i) offsets[i] = (points[i] >> 32) * sizeof(Column);
    visit_columns(offsets, [&](int i, const Column* column) { coins[i] = column->coin; });
    for (int i = 0; i < n; ++i) {
      const Count settled = settle(points[i], coins[i]);
      drawn[i] = static_cast<Index>(settled);
      offsets[i] = settled * sizeof(Column);
    }
    visit_columns(offsets, [&](int i, const Column* column) { rows[i] = column->next; });
  }

  // The first and last column of each row.
  template <int n>
  void prefetch_ends(const Row* rows) const {
    Count offsets[2 * n];
    for (int i = 0; i < n; ++i) {
      offsets[i] = rows[i].first() * sizeof(Column);
      offsets[n + i] = offsets[i] + (rows[i].size() - 1) * sizeof(Column);
    }
    visit_columns(offsets, [](int, const Column* column) { prefetch(column); });
  }

  Count size() const { return length(outcomes); }
  bool fit_cache() const { return size() < 1 << 16; }
  bool have_short_rows() const { return size() < 4 * length(first_); }

 private:
  static std::uint64_t join(Index high, std::uint32_t low) { return static_cast<std::uint64_t>(high) << 32 | low; }
  static std::uint64_t low_half(std::uint64_t bits) { return bits & 0xffffffff; }

  // Offsets are in bytes. If there are many, `volatile` has each loaded, which is quicker than taking vectors apart.
  template <int n, class Visit>
  void visit_columns(const Count (&offsets)[n], const Visit& visit) const {
    const std::conditional_t<(n > 16), volatile Count, Count>* const stored = offsets;
    const auto* const bytes = reinterpret_cast<const char*>(columns.data());
    unrolled<n>([&](int i) { visit(i, reinterpret_cast<const Column*>(bytes + stored[i])); });
  }

  Vector<Index> first_;

 public:
  Vector<Column> columns;
  Vector<Outcome> outcomes;
  Vector<Index> targets;
};

// A table for each state-action pair. A start distribution is a table of one pair.
AliasTables alias_tables_of_pairs(const Table& table, Team& team);

}  // namespace prl
