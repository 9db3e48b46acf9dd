#pragma once

#include <bit>
#include <cstring>

#include "core/dispatch.hpp"
#include "kernels/sample.hpp"

namespace prl {

// Turns a batch of draws into the steps of a log that has room for them. Several threads may share the work.
template <class Action>
class SampleWriter {
 public:
  SampleWriter(View<Draws> parts, const AliasTables& moves, Sample& log, Vector<Action>& actions)
      : parts_(parts), moves_(moves), log_(log), actions_(actions), next_slice_(parts.size()) {}

  // Begins with the part that this thread is likely to have in its cache, and goes on to what is left of the others.
  void write(Count own_part, Team& team) {
    for (Count i = 0; i < length(parts_); ++i) {
      const Count part = (own_part + i) % length(parts_);
      const Draws& draws = parts_[part];
      const Count pieces = length(draws.pieces), slices = 1 + length(draws.columns) / steps_in_slice;
      for (Count slice = next_slice_[part]++; slice < slices; slice = next_slice_[part]++) {
        team.check();
        const Count end = pieces * (slice + 1) / slices;
        with_wide_vectors([&] {
          for (Count piece = pieces * slice / slices; piece < end; ++piece)
            write_piece(draws.pieces[piece], draws.columns);
        });
      }
    }
  }

 private:
  using Outcome = AliasTables::Outcome;
  static constexpr Count steps_in_slice = 1 << 17, lookahead = 256;
  static constexpr int block = 16;

  void write_piece(Draws::Piece piece, View<Index> columns) {
    const auto [episode, first_step, first_column, size] = piece;
    const Count at = log_.offsets[episode] + first_step;
    const Count later = std::min(first_column + lookahead, length(columns) - size);
    const Index* const last_target = &moves_.targets[columns[first_column + size - 1]];
    prefetch(last_target);
    write_steps(columns.subspan(first_column, size), &columns[later], &log_.state[at], &log_.reward[at], &actions_[at]);
    if (at + size == log_.offsets[episode + 1]) log_.last[episode] = *last_target;
  }

  // Meanwhile fetches the outcomes of as many `later` columns.
  void write_steps(View<Index> columns, const Index* later, Index* state, double* reward, Action* action) const {
    const Outcome* const outcomes = moves_.outcomes.data();
    const Count size = length(columns);
    const bool fetches = !moves_.fit_cache();
    if (size < block) {
      for (Count t = 0; t < size && fetches; ++t) prefetch(outcomes + later[t]);
      for (Count t = 0; t < size; ++t) write_block<1>(outcomes, &columns[t], state + t, reward + t, action + t);
      return;
    }
    for (Count written = 0; written < size; written += block) {
      const Count t = std::min(written, size - block);  // the last block overlaps the one before
      prefetch_ahead(&columns[t]);
      prefetch_ahead(state + t);
      prefetch_ahead(reward + t);
      prefetch_ahead(reward + t + block / 2);
      prefetch_ahead(action + t);
      for (int i = 0; i < block && fetches; ++i) prefetch(outcomes + later[t + i]);
      write_block<block>(outcomes, &columns[t], state + t, reward + t, action + t);
    }
  }

  // Outcomes are loaded whole, as words, so that the compiler can sort them into the log's arrays with vectors.
  template <int n>
  static void write_block(const Outcome* outcomes, const Index* columns, Index* __restrict state,
                          double* __restrict reward, Action* __restrict action) {
    static_assert(sizeof(Outcome) == 16 && std::endian::native == std::endian::little);
    std::uint64_t words[2 * n];
    unrolled<n>([&](int i) { std::memcpy(words + 2 * i, outcomes + columns[i], sizeof(Outcome)); });
#ifdef __GNUC__
#pragma GCC unroll 1  // once unrolled, the loop is no longer vectorised
#endif
    for (int i = 0; i < n; ++i) {
      reward[i] = std::bit_cast<double>(words[2 * i]);
      state[i] = static_cast<Index>(words[2 * i + 1]);
      action[i] = static_cast<Action>(words[2 * i + 1] >> 32);
    }
  }

  View<Draws> parts_;
  const AliasTables& moves_;
  Sample& log_;
  Vector<Action>& actions_;
  std::vector<std::atomic<Count>> next_slice_;
};

}  // namespace prl
