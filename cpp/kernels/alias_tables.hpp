#pragma once

#include "core/arrays.hpp"
#include "core/random.hpp"
#include "core/team.hpp"

namespace prl {

// A distribution of outcomes for each row of `Choices`, drawn from in constant time by Walker's alias method.
class AliasTables {
 public:
  struct Row {
    Index first, size;
  };

  // What a draw needs is kept apart from what it yields, so that more of it stays in cache.
  struct Column {
    std::uint32_t threshold;
    Index alias;  // relative to this column
    Row next;     // `ended()` if the step ends the episode
  };
  struct Outcome {
    double reward;
    Index row, action;
  };

  // Columns lead to their target's row only if the rows are the table's states.
  AliasTables(const Table& table, const Choices& choices, Team& team);

  Row row_of(Index row) const { return {first_[row], first_[row + 1] - first_[row]}; }

  // A row without columns. A draw from it gives a spare column, which leads back to it.
  Row ended() const { return {first_.back(), 0}; }

  // A draw has two halves, so that a caller can fetch memory between them.
  static Random::Draw pick_column(Row row, std::uint64_t bits) {
    const Random::Draw picked = Random::scale(bits, row.size);
    return {row.first + picked.whole, picked.fraction};
  }
  static Index settle(const Column* columns, Random::Draw picked) {
    const Column& column = columns[picked.whole];
    return picked.whole + (column.alias & -static_cast<Index>(picked.fraction >= column.threshold));
  }
  Index draw(Index row, Random& random) const {
    return settle(columns.data(), pick_column(row_of(row), random.next()));
  }

  // Draws a column from each row, and moves on to its next row. Each stage has a loop of its own, as a processor
  // overlaps short chains of loads better than long ones.
  template <bool fits_cache, int n>
  void draw_each(Row* rows, Random* randoms, Index (&drawn)[n]) const {
    const Column* const all = columns.data();
    std::uint32_t fraction[n];
    for (int i = 0; i < n; ++i) {
      const Random::Draw draw = pick_column(rows[i], randoms[i].next());
      drawn[i] = draw.whole;
      fraction[i] = draw.fraction;
    }
    for (int i = 0; i < n && !fits_cache; ++i) prefetch(all + drawn[i]);
    for (int i = 0; i < n; ++i) {
      drawn[i] = settle(all, {drawn[i], fraction[i]});
      if (!fits_cache) prefetch(all + drawn[i]);
    }
    for (int i = 0; i < n; ++i) rows[i] = all[drawn[i]].next;
  }

  Count size() const { return length(outcomes); }
  bool fit_cache() const { return size() < 1 << 19; }

 private:
  Vector<Index> first_;

 public:
  Vector<Column> columns;
  Vector<Outcome> outcomes;
  Vector<Index> targets;
};

// A table for each state-action pair. A start distribution is a table of one pair.
AliasTables alias_tables_of_pairs(const Table& table, Team& team);

}  // namespace prl
