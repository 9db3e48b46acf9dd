// Episodes are drawn in batches. They are first kept as the columns of the alias tables that they drew, and written to
// the log once their lengths are known.
#include "kernels/sample.hpp"

#include <bit>
#include <cstring>
#include <deque>

namespace prl {
namespace {

using Outcome = AliasTables::Outcome;

// In episodes, for each thread.
constexpr Count first_batch = 512;

// An episode takes as much room as some dozens of steps.
Count batch_for(double mean_length) { return first_batch + static_cast<Count>((1 << 20) / (mean_length + 32)); }

// Outcomes are loaded whole, as words, so that the compiler can sort them into the log's arrays with vectors.
template <int n, class Action>
void write_block(const Outcome* outcomes, const Index* columns, Index* __restrict state, double* __restrict reward,
                 Action* __restrict action) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t words[2 * n];
  unrolled<n>([&](int i) { std::memcpy(words + 2 * i, outcomes + columns[i], sizeof(Outcome)); });
#ifdef __GNUC__
#pragma GCC unroll 1
#endif
  for (int i = 0; i < n; ++i) {
    reward[i] = std::bit_cast<double>(words[2 * i]);
    state[i] = static_cast<Index>(words[2 * i + 1]);
    action[i] = static_cast<Action>(words[2 * i + 1] >> 32);
  }
}

// Meanwhile fetches the outcomes of as many `later` columns.
template <class Action>
void write_steps(const AliasTables& moves, View<Index> columns, const Index* later, Index* state, double* reward,
                 Action* action) {
  constexpr int block = 16;
  const Outcome* const outcomes = moves.outcomes.data();
  const Count size = length(columns);
  const bool fetches = !moves.fit_cache();
  if (size < block) {
    for (Count t = 0; t < size; ++t) write_block<1>(outcomes, &columns[t], state + t, reward + t, action + t);
    return;
  }
  for (Count written = 0; written < size; written += block) {
    const Count t = std::min(written, size - block);  // the last block overlaps the one before
    prefetch_ahead(state + t);
    prefetch_ahead(reward + t);
    prefetch_ahead(reward + t + block / 2);
    prefetch_ahead(action + t);
    for (int i = 0; i < block && fetches; ++i) prefetch(outcomes + later[t + i]);
    write_block<block>(outcomes, &columns[t], state + t, reward + t, action + t);
  }
}

// Writes one of `slices` equal shares of the pieces.
template <class Action>
void write_slice(Sample& log, Vector<Action>& actions, const AliasTables& moves, const Draws& draws, Count slice,
                 Count slices) {
  constexpr Count lookahead = 256;
  const View<Index> columns = draws.columns;
  const Count n = length(draws.pieces), end = n * (slice + 1) / slices;
  for (Count i = n * slice / slices; i < end; ++i) {
    const auto [episode, first_step, first_column, size] = draws.pieces[i];
    const Count at = log.offsets[episode] + first_step;
    const Count later = std::min(first_column + lookahead, length(columns) - size);
    const Index* const target = &moves.targets[columns[first_column + size - 1]];
    prefetch(target);
    write_steps(moves, columns.subspan(first_column, size), &columns[later], &log.state[at], &log.reward[at],
                &actions[at]);
    if (at + size == log.offsets[episode + 1]) log.last[episode] = *target;
  }
}

// Room that is never used costs little, as its pages are never touched.
template <class T>
void grow(Vector<T>& column, Count size, Count room) {
  if (size > static_cast<Count>(column.capacity())) column.reserve(room);
  column.resize(size);
}

template <class Action>
void fill(Sample& log, Vector<Action>& actions, const World& world, Count step_limit, Team& team) {
  const Count episodes = length(log.last);
  std::atomic<Count> allowance = step_limit;
  std::deque<Walker> walkers;
  std::vector<Draws> batch, unwritten;  // in parts, one a thread
  Count slices = 0;                     // of each unwritten part
  const auto write = [&](Count task) {
    write_slice(log, actions, world.moves, unwritten[task % length(unwritten)], task / length(unwritten), slices);
  };
  // Until some episodes have been seen, a guess decides whether threads would pay.
  double mean_length = static_cast<double>(world.max_steps < Count{1} << 32 ? world.max_steps : 64);
  for (Count begin = 0, end = 0; begin < episodes; begin = end) {
    const Count left = episodes - begin;
    const Count parts = std::min(left, team.parts(static_cast<Count>(std::min(mean_length * left, 1e18)), 1 << 14));
    const Count share = begin == 0 ? first_batch : batch_for(mean_length);
    end = left < parts * share * 3 / 2 ? episodes : begin + parts * share;
    const auto boundary = [&](Count part) { return begin + (end - begin) * part / parts; };
    while (length(walkers) < parts) walkers.emplace_back(world, allowance, team);
    batch.resize(parts);
    // The batch before is written by whichever thread is free, so that none waits for a slower one.
    team.run(parts + slices * length(unwritten), [&](Count task) {
      if (task >= parts) return write(task - parts);
      walkers[task].play(boundary(task), boundary(task + 1), batch[task]);
      for (const Draws::Piece& piece : batch[task].pieces)
        log.offsets[piece.episode + 1] = piece.first_step + piece.size;
    });
    std::swap(batch, unwritten);

    for (Count episode = begin; episode < end; ++episode) log.offsets[episode + 1] += log.offsets[episode];
    const Count size = log.offsets[end];
    slices = 1 + (size - log.offsets[begin]) / parts / (1 << 17);
    mean_length = static_cast<double>(size) / end;
    const Count room = size + static_cast<Count>(std::min<double>(1.25 * mean_length * (episodes - end), allowance));
    grow(log.state, size, room);
    grow(log.reward, size, room);
    grow(actions, size, room);
  }
  team.run(slices * length(unwritten), write);
}

}  // namespace

std::optional<Sample> sample(const World& world, Count episodes, Index n_actions, Count step_limit, Team& team) {
  Sample log;
  log.offsets.resize(episodes + 1);
  log.offsets[0] = 0;
  log.last.resize(episodes);
  try {
    if (n_actions <= 256) {
      fill(log, log.narrow_action, world, step_limit, team);
    } else {
      fill(log, log.wide_action, world, step_limit, team);
    }
  } catch (const TooManySteps&) {
    return std::nullopt;
  }
  return log;
}

}  // namespace prl
