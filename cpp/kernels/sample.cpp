// Episodes are played twice: once for their lengths, then straight into arrays of the right size.
#include "kernels/sample.hpp"

namespace prl {
namespace {

struct Measure {
  struct Cursor {
    Count episode;
  };
  struct TooLong {};

  Count next, end;
  Count* lengths;
  std::atomic<Count>& allowance;
  Count unreported = 0;

  Count begin(Cursor& cursor) { return cursor.episode = next < end ? next++ : -1; }
  void step(Cursor&, Index) {
    if (++unreported == 1 << 16 && (allowance -= std::exchange(unreported, 0)) < 0) throw TooLong{};
  }
  void finish(Cursor& cursor, Count length, Index) { lengths[cursor.episode] = length; }
};

template <class Action>
struct Record {
  struct Cursor {
    Count episode, at;
  };

  Count next, end;
  const Dice::Face* faces;
  const Count* offsets;
  Index* state;
  Action* action;
  double* reward;
  Index* last;

  Count begin(Cursor& cursor) {
    if (next == end) return -1;
    cursor = {next, offsets[next]};
    return next++;
  }
  void step(Cursor& cursor, Index face) {
    const Count at = cursor.at++;
    state[at] = faces[face].row;
    reward[at] = faces[face].reward;
    action[at] = static_cast<Action>(faces[face].action);
  }
  void finish(Cursor& cursor, Count, Index target) { last[cursor.episode] = target; }
};

bool can_end(const Dice& moves) {
  for (Index face = 0; face < moves.size(); ++face) {
    if (ends(moves[face].target)) return true;
  }
  return false;
}

// Episodes for one task: enough to keep the lanes full, and all of them if threads would not pay.
Count episodes_per_task(Count episodes, Count steps, const Team& team) {
  const Count parts = team.parts(steps, 1 << 14);
  if (parts == 1) return std::max<Count>(episodes, 1);
  return std::max(std::min<Count>((episodes + parts - 1) / parts, 256), episodes / (8 * parts));
}

}  // namespace

std::optional<Sample> sample(const World& world, Count episodes, Index n_actions, Count step_limit, Team& team) {
  Sample log;
  log.offsets.assign(episodes + 1, world.max_steps);
  log.offsets[0] = 0;
  if (world.max_steps > step_limit / std::max<Count>(episodes, 1) || can_end(world.moves)) {
    std::atomic<Count> allowance = step_limit;
    try {
      team.ranges(episodes, episodes_per_task(episodes, 64 * episodes, team), [&](Count begin, Count end) {
        Measure measure{begin, end, log.offsets.data() + 1, allowance};
        walk(world, measure, team);
      });
    } catch (const Measure::TooLong&) {
      return std::nullopt;
    }
  }
  accumulate(log.offsets);
  const Count steps = log.offsets.back();
  if (steps > step_limit) return std::nullopt;

  log.state.resize(steps);
  log.reward.resize(steps);
  log.last.resize(episodes);
  const auto record_with = [&]<class Action>(Vector<Action>& action) {
    action.resize(steps);
    team.ranges(episodes, episodes_per_task(episodes, steps, team), [&](Count begin, Count end) {
      Record<Action> record{
          begin,          end, &world.moves[0], log.offsets.data(), log.state.data(), action.data(), log.reward.data(),
          log.last.data()};
      walk(world, record, team);
    });
  };
  n_actions <= 256 ? record_with(log.narrow_action) : record_with(log.wide_action);
  return log;
}

}  // namespace prl
