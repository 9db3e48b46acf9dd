#include "kernels/alias_tables.hpp"

#include <numeric>

namespace prl {
namespace {

// Vose's pairing of light columns with heavy ones.
class AliasBuilder {
 public:
  double* probabilities(Index n) {
    if (length(keep_) <= n) {
      keep_.resize(n + 1);
      light_.resize(n + 1);
      heavy_.resize(n + 1);
    }
    return keep_.data();
  }

  void build(std::span<AliasTables::Column> columns) {
    const auto n = static_cast<Index>(columns.size());
    Index n_light = 0, n_heavy = 0;
    const auto classify = [&](Index k, double keep) {
      keep_[k] = keep;
      light_[n_light] = k;
      heavy_[n_heavy] = k;
      n_light += keep < 1;
      n_heavy += !(keep < 1);
    };
    for (Index k = 0; k < n; ++k) classify(k, keep_[k] * n);
    while (n_light > 0 && n_heavy > 0) {
      const Index taker = light_[--n_light], giver = heavy_[--n_heavy];
      const auto threshold = static_cast<std::uint32_t>(std::max(keep_[taker], 0.0) * 0x1p32);
      columns[taker].coin = AliasTables::Coin::of(giver - taker, threshold);
      classify(giver, keep_[giver] - (1 - keep_[taker]));
    }
  }

 private:
  Vector<double> keep_;
  Vector<Index> light_, heavy_;
};

}  // namespace

AliasTables::AliasTables(const Table& table, const Choices& choices, Team& team)
    : first_(mixed_rows(table, choices)),
      columns(first_.back() + Count{1}),
      outcomes(first_.back()),
      targets(first_.back()) {
  columns.back() = {Coin{}, ended()};
  team.ranges(choices.size(), 1 + (Count{1} << 15) * choices.size() / (size() + 1), [&](Count begin, Count end) {
    AliasBuilder builder;
    for (auto row = static_cast<Index>(begin); row < end; ++row) {
      double* probability = builder.probabilities(row_of(row).size());
      Index at = first_[row];
      for_each_outcome(table, choices, row, [&](Index pair, Index k, double chance) {
        *probability++ = chance;
        columns[at] = {Coin{}, ended()};
        outcomes[at] = {table.reward[k], row, table.action[pair]};
        targets[at++] = table.target[k];
      });
      builder.build({columns.data() + first_[row], columns.data() + at});
    }
    if (choices.size() != table.n_states()) return;
    constexpr Index lookahead = 64;
    const auto has_row = [&](Index target) { return !ends(target) && target < choices.size(); };
    for (Index at = first_[begin], stop = first_[end]; at < stop; ++at) {
      if (stop - at > lookahead && has_row(targets[at + lookahead])) prefetch(&first_[targets[at + lookahead]]);
      if (has_row(targets[at]) && row_of(targets[at]).size() > 0) columns[at].next = row_of(targets[at]);
    }
  });
}

AliasTables alias_tables_of_pairs(const Table& table, Team& team) {
  Vector<Index> pairs(table.n_pairs() + 1);
  std::iota(pairs.begin(), pairs.end(), 0);
  const Vector<double> certain(table.n_pairs(), 1.0);
  return {table, {pairs, pairs, certain}, team};
}

}  // namespace prl
