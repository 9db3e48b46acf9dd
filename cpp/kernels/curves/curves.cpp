#include "kernels/curves/curves.hpp"

#include "kernels/curves/learners.hpp"

namespace prl {
namespace {

// Folds `added` runs with the given mean and scatter into `runs` earlier ones (Chan, Golub and LeVeque).
void pool(double& mean, double& scatter, double runs, double added_mean, double added_scatter, double added) {
  const double gap = added_mean - mean, share = added / (runs + added);
  mean += gap * share;
  scatter += added_scatter + gap * gap * runs * share;
}

// Plays the episodes of consecutive runs. They finish out of order, and wait in a ring until it is their turn.
class Classroom {
 public:
  struct Cursor {
    Index *at, *end;
    Count episode;
  };

  Classroom(const Experiment& experiment, Count first_run, Count end_run, Team& team)
      : curves{Vector<double>(experiment.episodes * experiment.learners(), 0.0), {}},
        experiment_(experiment),
        learners_(make_learners(experiment, team)),
        errors_(experiment.learners()),
        first_(first_run * experiment.episodes),
        end_(end_run * experiment.episodes),
        next_(first_),
        due_(first_),
        pulse_(team) {
    curves.scatter = curves.mean;
  }

  bool is_done() const { return due_ == end_; }

  Count begin(Cursor& cursor) {
    if (next_ == end_ || next_ == due_ + ring) return -1;
    Vector<Index>& faces = waiting_[next_ % ring].faces;
    cursor = {faces.data(), faces.data() + faces.size(), next_};
    return next_++;
  }

  void step(Cursor& cursor, Index face) {
    if (cursor.at == cursor.end) [[unlikely]] {
      grow(cursor);
    }
    *cursor.at++ = face;
  }

  void finish(Cursor& cursor, Count length, Index) {
    waiting_[cursor.episode % ring].length = length;
    for (; waiting_[due_ % ring].length > 0; ++due_) teach(waiting_[due_ % ring]);
  }

  Curves curves;

 private:
  static constexpr Count ring = 256;
  struct Episode {
    Vector<Index> faces;
    Count length = 0;  // 0 until it has finished
  };

  void grow(Cursor& cursor) {
    Vector<Index>& faces = waiting_[cursor.episode % ring].faces;
    const std::size_t used = faces.size();
    faces.resize(2 * used + 256);
    cursor = {faces.data() + used, faces.data() + faces.size(), cursor.episode};
  }

  void teach(Episode& episode) {
    const Count run = (due_ - first_) / experiment_.episodes, number = (due_ - first_) % experiment_.episodes;
    const View<Index> faces(episode.faces.data(), std::exchange(episode.length, 0));
    for (const auto& learner : learners_) {
      if (number == 0) learner->forget();
      learner->learn(faces, errors_.data());
      pulse_(length(faces) + length(experiment_.truth));
    }
    for (Count i = 0, cell = number * length(errors_); i < length(errors_); ++i, ++cell) {
      pool(curves.mean[cell], curves.scatter[cell], static_cast<double>(run), errors_[i], 0, 1);
    }
  }

  const Experiment& experiment_;
  std::vector<std::unique_ptr<Learner>> learners_;
  Vector<double> errors_;
  Count first_, end_, next_, due_;
  Pulse pulse_;
  std::vector<Episode> waiting_{ring};
};

}  // namespace

Curves learning_curves(const Experiment& experiment, Team& team) {
  // The runs are split the same way on any number of threads, so the sums round the same way.
  const Count cells = experiment.episodes * experiment.learners();
  const Count tasks =
      std::clamp<Count>(std::min((Count{1} << 24) / cells, experiment.runs * experiment.episodes / 256), 1, 64);
  const Count grain = (experiment.runs + tasks - 1) / tasks;
  std::vector<Curves> parts((experiment.runs + grain - 1) / grain);
  team.ranges(experiment.runs, grain, [&](Count begin, Count end) {
    Team alone(1, [&] { team.check(); });
    Classroom classroom(experiment, begin, end, alone);
    while (!classroom.is_done()) walk(experiment.world, classroom, alone);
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
