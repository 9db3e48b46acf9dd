#include "kernels/curves/curves.hpp"

#include <cmath>

#include "core/dispatch.hpp"
#include "kernels/curves/learners.hpp"

namespace prl {
namespace {

// Folds `added` runs with the given mean and squared deviations into `runs` earlier ones (Chan, Golub and LeVeque).
void pool(double& mean, double& squared_deviations, double runs, double added_mean, double added_squared_deviations,
          double added) {
  const double gap = added_mean - mean, share = added / (runs + added);
  mean += gap * share;
  squared_deviations += added_squared_deviations + gap * gap * runs * share;
}

// Plays consecutive runs, a batch at a time. Episodes finish out of order, so batches wait in a ring until complete.
class RunPlayer final : public EpisodeSink {
 public:
  RunPlayer(const Experiment& experiment, Count first_run, Count runs, Team& team)
      : curves{Vector<double>(experiment.episodes * experiment.learners(), 0.0), {}},
        experiment_(experiment),
        learners_(make_learners(experiment, team)),
        squares_(Batch::slot(run_lanes, 0, experiment.learners())),
        first_run_(first_run),
        runs_(runs),
        batches_per_run_((experiment.episodes + Batch::longest - 1) / Batch::longest),
        poll_(team) {
    curves.squared_deviations = curves.mean;
  }

  Count next_episode() override {
    if (next_.run == runs_ || next_.batch == due_.batch + ring) return -1;
    const Count episode =
        (first_run_ + next_.run + next_run_lane_) * experiment_.episodes + next_.episode + next_number_;
    ++next_number_;
    if (next_number_ == length_at(next_)) {
      next_number_ = 0;
      ++next_run_lane_;
    }
    if (next_run_lane_ == runs_at(next_)) {
      next_run_lane_ = 0;
      advance(next_);
    }
    return episode;
  }

  void finished(Count episode, View<Index> columns) override {
    const auto run = static_cast<std::size_t>(episode / experiment_.episodes - first_run_);
    const auto number = static_cast<std::size_t>(episode % experiment_.episodes);
    const std::size_t place = (run / run_lanes * batches_per_run_ + number / Batch::longest) % ring;
    waiting_[place].episodes[run % run_lanes][number % Batch::longest].assign(columns.begin(), columns.end());
    ++finished_[place];
    for (; due_.run < runs_ && finished_[due_.batch % ring] == runs_at(due_) * length_at(due_); advance(due_)) {
      finished_[due_.batch % ring] = 0;
      learn_from(waiting_[due_.batch % ring]);
    }
  }

  void walked(Count steps) override { poll_(steps); }

  Curves curves;

 private:
  static constexpr Count ring = 8;

  // A batch, and its first run and episode.
  struct Place {
    Count batch = 0, run = 0, episode = 0;
  };

  Count runs_at(const Place& place) const { return std::min<Count>(run_lanes, runs_ - place.run); }
  Count length_at(const Place& place) const {
    return std::min<Count>(Batch::longest, experiment_.episodes - place.episode);
  }

  void advance(Place& place) const {
    ++place.batch;
    place.episode += length_at(place);
    if (place.episode == experiment_.episodes) {
      place.episode = 0;
      place.run += runs_at(place);
    }
  }

  void learn_from(Batch& batch) {
    batch.runs = runs_at(due_);
    batch.length = length_at(due_);
    for (const auto& learner : learners_) {
      if (due_.episode == 0) learner->reset();
      learner->learn(batch, squares_.data());
      poll_(batch.runs * batch.length * (length(batch.episodes[0][0]) + length(experiment_.truth)));
    }
    const Count width = experiment_.learners(), cells = batch.length * width;
    double *mean = curves.mean.data() + due_.episode * width,
           *squared_deviations = curves.squared_deviations.data() + due_.episode * width;
    const double per_state = 1 / static_cast<double>(experiment_.scored.size());
    with_wide_vectors([&] {
      for (Count run_lane = 0; run_lane < batch.runs; ++run_lane) {
        const double *squares = squares_.data() + Batch::slot(run_lane, 0, width),
                     earlier = static_cast<double>(due_.run + run_lane);
        for (Count i = 0; i < cells; ++i)
          pool(mean[i], squared_deviations[i], earlier, std::sqrt(squares[i] * per_state), 0, 1);
      }
    });
  }

  const Experiment& experiment_;
  std::vector<std::unique_ptr<Learner>> learners_;
  Vector<double> squares_;
  Count first_run_, runs_, batches_per_run_, next_run_lane_ = 0, next_number_ = 0;
  Place next_, due_;
  CancellationPoll poll_;
  Batch waiting_[ring];
  Count finished_[ring] = {};
};

}  // namespace

Curves learning_curves(const Experiment& experiment, Team& team) {
  // The runs are split the same way on any number of threads, so the sums round the same way.
  const Count cells = experiment.episodes * experiment.learners();
  const Count tasks = std::clamp<Count>(
      std::min((Count{1} << 24) / cells, experiment.runs * experiment.episodes / (experiment.adp ? 256 : 8192)), 1, 64);
  const Count share = (experiment.runs + tasks - 1) / tasks,
              grain = share > run_lanes ? share / run_lanes * run_lanes : share;
  std::vector<Curves> parts((experiment.runs + grain - 1) / grain);
  team.ranges(experiment.runs, grain, [&](Count begin, Count end) {
    Team alone(1, [&] { team.check(); });
    RunPlayer player(experiment, begin, end - begin, alone);
    Walker(experiment.world).play(player);
    parts[begin / grain] = std::move(player.curves);
  });
  for (Count part = 1; part < length(parts); ++part) {
    const Count runs = part * grain, added = std::min(grain, experiment.runs - runs);
    for (Count slot = 0; slot < cells; ++slot) {
      pool(parts[0].mean[slot], parts[0].squared_deviations[slot], static_cast<double>(runs), parts[part].mean[slot],
           parts[part].squared_deviations[slot], static_cast<double>(added));
    }
  }
  return std::move(parts[0]);
}

}  // namespace prl
