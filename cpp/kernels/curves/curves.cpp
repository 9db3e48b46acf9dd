#include "kernels/curves/curves.hpp"

#include <cmath>

#include "core/dispatch.hpp"
#include "kernels/curves/learners.hpp"

namespace prl {
namespace {

// Folds `added` runs with the given mean and scatter into `runs` earlier ones (Chan, Golub and LeVeque).
void pool(double& mean, double& scatter, double runs, double added_mean, double added_scatter, double added) {
  const double gap = added_mean - mean, share = added / (runs + added);
  mean += gap * share;
  scatter += added_scatter + gap * gap * runs * share;
}

// Plays consecutive runs, a lesson at a time. Episodes finish out of order, so lessons wait in a ring until complete.
class Classroom final : public Spectator {
 public:
  Classroom(const Experiment& experiment, Count first_run, Count runs, Team& team)
      : curves{Vector<double>(experiment.episodes * experiment.learners(), 0.0), {}},
        experiment_(experiment),
        learners_(make_learners(experiment, team)),
        squares_(Lesson::cell(seats, 0, experiment.learners())),
        first_run_(first_run),
        runs_(runs),
        lessons_per_run_((experiment.episodes + Lesson::longest - 1) / Lesson::longest),
        pulse_(team) {
    curves.scatter = curves.mean;
  }

  Count next_episode() override {
    if (next_.run == runs_ || next_.lesson == due_.lesson + ring) return -1;
    const Count episode = (first_run_ + next_.run + next_seat_) * experiment_.episodes + next_.episode + next_number_;
    if (++next_number_ == length_at(next_)) next_number_ = 0, ++next_seat_;
    if (next_seat_ == runs_at(next_)) next_seat_ = 0, advance(next_);
    return episode;
  }

  void finished(Count episode, View<Index> sides) override {
    const auto run = static_cast<std::size_t>(episode / experiment_.episodes - first_run_);
    const auto number = static_cast<std::size_t>(episode % experiment_.episodes);
    const std::size_t place = (run / seats * lessons_per_run_ + number / Lesson::longest) % ring;
    waiting_[place].episodes[run % seats][number % Lesson::longest].assign(sides.begin(), sides.end());
    ++finished_[place];
    for (; due_.run < runs_ && finished_[due_.lesson % ring] == runs_at(due_) * length_at(due_); advance(due_)) {
      finished_[due_.lesson % ring] = 0;
      teach(waiting_[due_.lesson % ring]);
    }
  }

  void walked(Count steps) override { pulse_(steps); }

  Curves curves;

 private:
  static constexpr Count ring = 8;

  // A lesson, and its first run and episode.
  struct Place {
    Count lesson = 0, run = 0, episode = 0;
  };

  Count runs_at(const Place& place) const { return std::min<Count>(seats, runs_ - place.run); }
  Count length_at(const Place& place) const {
    return std::min<Count>(Lesson::longest, experiment_.episodes - place.episode);
  }

  void advance(Place& place) const {
    ++place.lesson;
    if ((place.episode += length_at(place)) == experiment_.episodes) place.episode = 0, place.run += runs_at(place);
  }

  void teach(Lesson& lesson) {
    lesson.runs = runs_at(due_), lesson.length = length_at(due_);
    for (const auto& learner : learners_) {
      if (due_.episode == 0) learner->forget();
      learner->learn(lesson, squares_.data());
      pulse_(lesson.runs * lesson.length * (length(lesson.episodes[0][0]) + length(experiment_.truth)));
    }
    const Count width = experiment_.learners(), cells = lesson.length * width;
    double *mean = curves.mean.data() + due_.episode * width, *scatter = curves.scatter.data() + due_.episode * width;
    const double per_state = 1 / static_cast<double>(experiment_.scored.size());
    with_wide_vectors([&] {
      for (Count seat = 0; seat < lesson.runs; ++seat) {
        const double *squares = squares_.data() + Lesson::cell(seat, 0, width),
                     earlier = static_cast<double>(due_.run + seat);
        for (Count i = 0; i < cells; ++i) pool(mean[i], scatter[i], earlier, std::sqrt(squares[i] * per_state), 0, 1);
      }
    });
  }

  const Experiment& experiment_;
  std::vector<std::unique_ptr<Learner>> learners_;
  Vector<double> squares_;
  Count first_run_, runs_, lessons_per_run_, next_seat_ = 0, next_number_ = 0;
  Place next_, due_;
  Pulse pulse_;
  Lesson waiting_[ring];
  Count finished_[ring] = {};
};

}  // namespace

Curves learning_curves(const Experiment& experiment, Team& team) {
  // The runs are split the same way on any number of threads, so the sums round the same way.
  const Count cells = experiment.episodes * experiment.learners();
  const Count tasks = std::clamp<Count>(
      std::min((Count{1} << 24) / cells, experiment.runs * experiment.episodes / (experiment.adp ? 256 : 8192)), 1, 64);
  const Count share = (experiment.runs + tasks - 1) / tasks, grain = share > seats ? share / seats * seats : share;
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
