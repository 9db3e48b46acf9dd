// Episodes are first kept as the columns of the alias tables that they drew, and spelled out once their lengths are
// known.
#include "kernels/sample.hpp"

#include <memory>

namespace prl {
namespace {

struct TooLong {};

// Keeps a range of episodes.
class EpisodeBuffer final : public EpisodeSink {
 public:
  EpisodeBuffer(Count begin, Count end, Count* lengths, std::atomic<Count>& allowance, Team& team)
      : begin_(begin),
        next_(begin),
        end_(end),
        lengths_(lengths),
        allowance_(allowance),
        team_(team),
        at_(end - begin) {}

  Count next_episode() override { return next_ < end_ ? next_++ : -1; }

  void finished(Count episode, View<Index> columns) override {
    if (length(columns) > room_) {
      const Count size = pages_.empty() ? 1 << 10 : std::min<Count>(32 * length(pages_.back()), 1 << 19);
      room_ = std::max(size, length(columns));
      pages_.emplace_back(room_);
      free_ = pages_.back().data();
    }
    at_[episode - begin_] = free_;
    free_ = std::ranges::copy(columns, free_).out;
    lengths_[episode] = length(columns);
    room_ -= length(columns);
  }

  void walked(Count steps) override {
    const Count left = allowance_ -= steps;
    if (left < 0) throw TooLong{};
    team_.check();
  }

  template <class Action>
  void spell_out(const AliasTables& moves, Sample& log, Action* actions) {
    const AliasTables::Outcome* outcomes = moves.outcomes.data();
    const bool fits_cache = moves.fit_cache();
    CancellationPoll poll(team_);
    for (Count episode = begin_; episode < end_; ++episode) {
      const Index* columns = at_[episode - begin_];
      const Count first = log.offsets[episode], size = log.offsets[episode + 1] - first;
      Index* state = log.state.data() + first;
      double* reward = log.reward.data() + first;
      Action* action = actions + first;
      for (Count t = 0; t < size;) {
        const Count stop = std::min(size, t + 128);
        for (Count ahead = t; ahead < stop && !fits_cache; ++ahead) prefetch(outcomes + columns[ahead]);
        poll(stop - t);
        for (; t < stop; ++t) {
          const AliasTables::Outcome outcome = outcomes[columns[t]];
          state[t] = outcome.row;
          reward[t] = outcome.reward;
          action[t] = static_cast<Action>(outcome.action);
        }
      }
      log.last[episode] = moves.targets[columns[size - 1]];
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
  std::vector<std::unique_ptr<EpisodeBuffer>> buffers(parts);
  std::atomic<Count> allowance = step_limit;
  try {
    team.run(parts, [&](Count part) {
      buffers[part] = std::make_unique<EpisodeBuffer>(episodes * part / parts, episodes * (part + 1) / parts,
                                                      log.offsets.data() + 1, allowance, team);
      Walker(world).play(*buffers[part]);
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
             [&](Count part) { std::exchange(buffers[part], nullptr)->spell_out(world.moves, log, actions.data()); });
  };
  if (n_actions <= 256) {
    spell_out(log.narrow_action);
  } else {
    spell_out(log.wide_action);
  }
  return log;
}

}  // namespace prl
