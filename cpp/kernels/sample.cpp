// Episodes are drawn in batches. They are first kept as the columns of the alias tables that they drew, and written to
// the log once their lengths are known.
#include "kernels/sample.hpp"

#include <deque>

namespace prl {
namespace {

// In episodes, for each thread.
constexpr Count first_batch = 512;

// An episode takes as much room as some dozens of steps.
Count batch_for(double mean_length) { return first_batch + static_cast<Count>((1 << 21) / (mean_length + 32)); }

// Meanwhile fetches the outcomes of as many `later` columns.
template <class Action>
void write_steps(const AliasTables& moves, View<Index> columns, const Index* later, Index* __restrict state,
                 double* __restrict reward, Action* __restrict action) {
  const AliasTables::Outcome* const outcomes = moves.outcomes.data();
  const auto write = [&](Count t) {
    const AliasTables::Outcome outcome = outcomes[columns[t]];
    state[t] = outcome.row;
    reward[t] = outcome.reward;
    action[t] = static_cast<Action>(outcome.action);
  };
  const bool fetches = !moves.fit_cache();
  Count t = 0;
  for (; t + 8 <= length(columns); t += 8) {
    prefetch_ahead(state + t);
    prefetch_ahead(reward + t);
    prefetch_ahead(action + t);
    for (int i = 0; i < 8 && fetches; ++i) prefetch(outcomes + later[t + i]);
    for (int i = 0; i < 8; ++i) write(t + i);
  }
  for (; t < length(columns); ++t) write(t);
}

template <class Action>
void write_pieces(Sample& log, Vector<Action>& actions, const AliasTables& moves, const Walker& walker, Team& team) {
  constexpr Count lookahead = 256;
  const View<Index> columns = walker.columns();
  CancellationPoll poll(team);
  Count next = 0;
  for (const auto [episode, first_step, size] : walker.pieces()) {
    const Count at = log.offsets[episode] + first_step, later = std::min(next + lookahead, length(columns) - size);
    write_steps(moves, columns.subspan(next, size), &columns[later], &log.state[at], &log.reward[at], &actions[at]);
    next += size;
    if (at + size == log.offsets[episode + 1]) log.last[episode] = moves.targets[columns[next - 1]];
    poll(size);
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
  // Until some episodes have been seen, a guess decides whether threads would pay.
  double mean_length = static_cast<double>(world.max_steps < Count{1} << 32 ? world.max_steps : 64);
  for (Count begin = 0, end = 0; begin < episodes; begin = end) {
    const Count left = episodes - begin;
    const Count parts = std::min(left, team.parts(static_cast<Count>(std::min(mean_length * left, 1e18)), 1 << 14));
    const Count share = begin == 0 ? first_batch : batch_for(mean_length);
    end = left < parts * share * 3 / 2 ? episodes : begin + parts * share;
    const auto boundary = [&](Count part) { return begin + (end - begin) * part / parts; };
    while (length(walkers) < parts) walkers.emplace_back(world, allowance, team);
    team.run(parts, [&](Count part) {
      walkers[part].play(boundary(part), boundary(part + 1));
      for (const Walker::Piece& piece : walkers[part].pieces())
        log.offsets[piece.episode + 1] = piece.first_step + piece.size;
    });

    for (Count episode = begin; episode < end; ++episode) log.offsets[episode + 1] += log.offsets[episode];
    const Count size = log.offsets[end];
    mean_length = static_cast<double>(size) / end;
    const Count room = size + static_cast<Count>(std::min<double>(1.25 * mean_length * (episodes - end), allowance));
    grow(log.state, size, room);
    grow(log.reward, size, room);
    grow(actions, size, room);
    team.run(parts, [&](Count part) { write_pieces(log, actions, world.moves, walkers[part], team); });
  }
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
