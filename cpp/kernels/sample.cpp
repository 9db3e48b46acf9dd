// Episodes are first kept as the sides that their dice showed, and spelled out once their lengths are known.
#include "kernels/sample.hpp"

#include <memory>

namespace prl {
namespace {

struct TooLong {};

// Keeps a range of episodes.
class Notebook final : public Spectator {
 public:
  Notebook(Count begin, Count end, Count* lengths, std::atomic<Count>& allowance, Team& team)
      : begin_(begin),
        next_(begin),
        end_(end),
        lengths_(lengths),
        allowance_(allowance),
        team_(team),
        at_(end - begin) {}

  Count next_episode() override { return next_ < end_ ? next_++ : -1; }

  void finished(Count episode, View<Index> sides) override {
    if (length(sides) > room_) {
      const Count size = pages_.empty() ? 1 << 10 : std::min<Count>(32 * length(pages_.back()), 1 << 19);
      free_ = pages_.emplace_back(room_ = std::max(size, length(sides))).data();
    }
    at_[episode - begin_] = free_;
    free_ = std::ranges::copy(sides, free_).out;
    room_ -= lengths_[episode] = length(sides);
  }

  void walked(Count steps) override {
    if ((allowance_ -= steps) < 0) throw TooLong{};
    team_.check();
  }

  template <class Action>
  void spell_out(const Dice& moves, Sample& log, Action* actions) {
    const Dice::Face* faces = moves.faces.data();
    const bool fits_cache = moves.fit_cache();
    Pulse pulse(team_);
    for (Count episode = begin_; episode < end_; ++episode) {
      const Index* sides = at_[episode - begin_];
      const Count first = log.offsets[episode], size = log.offsets[episode + 1] - first;
      Index* state = log.state.data() + first;
      double* reward = log.reward.data() + first;
      Action* action = actions + first;
      for (Count t = 0; t < size;) {
        const Count stop = std::min(size, t + 128);
        for (Count ahead = t; ahead < stop && !fits_cache; ++ahead) prefetch(faces + sides[ahead]);
        for (pulse(stop - t); t < stop; ++t) {
          const Dice::Face face = faces[sides[t]];
          state[t] = face.row, reward[t] = face.reward, action[t] = static_cast<Action>(face.action);
        }
      }
      log.last[episode] = moves.targets[sides[size - 1]];
    }
  }

 private:
  Count begin_, next_, end_;
  Count* lengths_;
  std::atomic<Count>& allowance_;
  Team& team_;
  std::vector<Vector<Index>> pages_;
  Vector<const Index*> at_;
  Index* free_ = nullptr;
  Count room_ = 0;
};

}  // namespace

std::optional<Sample> sample(const World& world, Count episodes, Index n_actions, Count step_limit, Team& team) {
  Sample log;
  log.offsets.resize(episodes + 1);
  log.offsets[0] = 0;
  // Lengths are not known yet, so guess at them to decide whether threads would pay.
  const Count guess = episodes * std::min<Count>(world.max_steps, world.max_steps < Count{1} << 32 ? 1 << 20 : 64);
  const Count parts = std::min(episodes, team.parts(guess, 1 << 14));
  std::vector<std::unique_ptr<Notebook>> notebooks(parts);
  std::atomic<Count> allowance = step_limit;
  try {
    team.run(parts, [&](Count part) {
      notebooks[part] = std::make_unique<Notebook>(episodes * part / parts, episodes * (part + 1) / parts,
                                                   log.offsets.data() + 1, allowance, team);
      Walker(world).play(*notebooks[part]);
    });
  } catch (const TooLong&) {
    return std::nullopt;
  }
  accumulate(log.offsets);
  log.state.resize(log.offsets.back());
  log.reward.resize(log.offsets.back());
  log.last.resize(episodes);
  const auto spell_out = [&](auto& actions) {
    actions.resize(log.offsets.back());
    team.run(parts,
             [&](Count part) { std::exchange(notebooks[part], nullptr)->spell_out(world.moves, log, actions.data()); });
  };
  n_actions <= 256 ? spell_out(log.narrow_action) : spell_out(log.wide_action);
  return log;
}

}  // namespace prl
