#include "kernels/curves/curves.hpp"

#include <cmath>

#include "kernels/curves/learners.hpp"

namespace prl {
namespace {

// Folds `added` runs with the given mean and scatter into `runs` earlier ones (Chan, Golub and LeVeque).
void pool(double& mean, double& scatter, double runs, double added_mean, double added_scatter, double added) {
  const double gap = added_mean - mean, share = added / (runs + added);
  mean += gap * share;
  scatter += added_scatter + gap * gap * runs * share;
}

// Plays consecutive runs, `seats` at a time. Episodes finish out of order, and wait in a ring for their turn.
class Classroom final : public Spectator {
 public:
  Classroom(const Experiment& experiment, Count first_run, Count runs, Team& team)
      : curves{Vector<double>(experiment.episodes * experiment.learners(), 0.0), {}},
        experiment_(experiment),
        learners_(make_learners(experiment, team)),
        squares_(seats * experiment.learners()),
        first_run_(first_run),
        runs_(runs),
        pulse_(team) {
    curves.scatter = curves.mean;
  }

  Count next_episode() override {
    if (next_.run == runs_ || next_.turn == due_.turn + ring) return -1;
    const Count episode = (first_run_ + next_.run + next_seat_) * experiment_.episodes + next_.number;
    if (++next_seat_ == seated(next_)) next_seat_ = 0, advance(next_);
    return episode;
  }

  void finished(Count episode, View<Index> sides) override {
    const Count run = episode / experiment_.episodes - first_run_;
    Turn& turn = waiting_[(run / seats * experiment_.episodes + episode % experiment_.episodes) % ring];
    turn.episodes[run % seats].assign(sides.begin(), sides.end());
    ++turn.finished;
    for (; due_.run < runs_ && waiting_[due_.turn % ring].finished == seated(due_); advance(due_))
      teach(waiting_[due_.turn % ring]);
  }

  void walked(Count steps) override { pulse_(steps); }

  Curves curves;

 private:
  static constexpr Count ring = 64;

  // One episode for each of the runs from `run` on.
  struct Turn {
    std::vector<Index> episodes[seats];
    Count finished = 0;
  };
  struct Place {
    Count turn = 0, run = 0, number = 0;
  };

  Count seated(const Place& place) const { return std::min<Count>(seats, runs_ - place.run); }

  void advance(Place& place) const {
    ++place.turn;
    if (++place.number == experiment_.episodes) place.number = 0, place.run += seated(place);
  }

  void teach(Turn& turn) {
    const Count n = std::exchange(turn.finished, 0), width = experiment_.learners();
    View<Index> episodes[seats];
    std::ranges::copy(turn.episodes, episodes);
    for (const auto& learner : learners_) {
      if (due_.number == 0) learner->forget();
      learner->learn({episodes, episodes + n}, squares_.data());
      pulse_(n * (length(episodes[0]) + length(experiment_.truth)));
    }
    double *mean = curves.mean.data() + due_.number * width, *scatter = curves.scatter.data() + due_.number * width;
    const double per_state = 1 / static_cast<double>(experiment_.scored.size());
    for (Count seat = 0; seat < n; ++seat) {
      const auto earlier = static_cast<double>(due_.run + seat);
      for (Count i = 0; i < width; ++i)
        pool(mean[i], scatter[i], earlier, std::sqrt(squares_[seat * width + i] * per_state), 0, 1);
    }
  }

  const Experiment& experiment_;
  std::vector<std::unique_ptr<Learner>> learners_;
  Vector<double> squares_;
  Count first_run_, runs_, next_seat_ = 0;
  Place next_, due_;
  Pulse pulse_;
  std::vector<Turn> waiting_{ring};
};

}  // namespace

Curves learning_curves(const Experiment& experiment, Team& team) {
  // The runs are split the same way on any number of threads, so the sums round the same way.
  const Count cells = experiment.episodes * experiment.learners();
  const Count tasks = std::clamp<Count>(
      std::min((Count{1} << 24) / cells, experiment.runs * experiment.episodes / (experiment.adp ? 256 : 8192)), 1, 64);
  const Count grain = (experiment.runs + tasks - 1) / tasks;
  std::vector<Curves> parts((experiment.runs + grain - 1) / grain);
  team.ranges(experiment.runs, grain, [&](Count begin, Count end) {
    Team alone(1, [&] { team.check(); });
    Classroom classroom(experiment, begin, end - begin, alone);
    Walker(experiment.world).play(classroom);
    parts[begin / grain] = std::move(classroom.curves);
  });
  for (Count part = 1; part < length(parts); ++part) {
    const Count runs = part * grain, added = std::min(grain, experiment.runs - runs);
    for (Count cell = 0; cell < cells; ++cell) {
      pool(parts[0].mean[cell], parts[0].scatter[cell], static_cast<double>(runs), parts[part].mean[cell],
           parts[part].scatter[cell], static_cast<double>(added));
    }
  }
  return std::move(parts[0]);
}

}  // namespace prl
