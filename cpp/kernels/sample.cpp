// Episodes are drawn in batches. They are first kept as the columns of the alias tables that they drew, and written to
// the log once their lengths are known.
#include "kernels/sample.hpp"

#include <deque>

#include "kernels/sample_writer.hpp"

namespace prl {
namespace {

// In episodes, for each thread.
constexpr Count first_batch = 512;

// An episode takes as much room as some dozens of steps.
Count batch_for(double mean_length) { return first_batch + static_cast<Count>((1 << 20) / (mean_length + 32)); }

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
    SampleWriter<Action> writer(unwritten, world.moves, log, actions);
    team.run(parts, [&](Count part) {
      walkers[part].play(boundary(part), boundary(part + 1), batch[part]);
      for (const Draws::Piece& piece : batch[part].pieces)
        log.offsets[piece.episode + 1] = piece.first_step + piece.size;
      // The batch before was left until now, so that a fast thread has work while a slow one is still drawing.
      writer.write(part, team);
    });
    std::swap(batch, unwritten);

    for (Count episode = begin; episode < end; ++episode) log.offsets[episode + 1] += log.offsets[episode];
    const Count size = log.offsets[end];
    mean_length = static_cast<double>(size) / end;
    const Count room = size + static_cast<Count>(std::min<double>(1.25 * mean_length * (episodes - end), allowance));
    grow(log.state, size, room);
    grow(log.reward, size, room);
    grow(actions, size, room);
  }
  SampleWriter<Action> writer(unwritten, world.moves, log, actions);
  team.run(length(unwritten), [&](Count part) { writer.write(part, team); });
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
