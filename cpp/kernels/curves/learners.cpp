#include "kernels/curves/learners.hpp"

#include "kernels/curves/td_lanes.hpp"
#include "kernels/solve/solve.hpp"

namespace prl {
namespace {

template <class ValueOf>
double squared_error(const Experiment& experiment, const ValueOf& value_of) {
  double squares = 0;
  for (const Index s : experiment.scored) {
    const double error = value_of(s) - experiment.truth[s];
    squares += error * error;
  }
  return squares;
}

struct DirectRun {
  Vector<double> total, visits;

  explicit DirectRun(const Experiment& experiment) : total(experiment.truth.size(), 0.0), visits(total) {}

  double learn(const Experiment& experiment, View<Index> episode, Team&) {
    double to_go = 0;
    for (auto column = episode.rbegin(); column != episode.rend(); ++column) {
      const AliasTables::Outcome& step = experiment.world.moves.outcomes[*column];
      to_go = step.reward + experiment.gamma * to_go;
      total[step.row] += to_go;
      ++visits[step.row];
    }
    return squared_error(experiment, [&](Index s) { return total[s] / std::max(visits[s], 1.0); });
  }
};

struct AdpRun {
  Vector<double> seen;

  explicit AdpRun(const Experiment& experiment) : seen(experiment.world.moves.size(), 0.0) {}

  double learn(const Experiment& experiment, View<Index> episode, Team& team) {
    const AliasTables& moves = experiment.world.moves;
    for (const Index column : episode) ++seen[column];
    Vector<Index> first_pair{0}, first_outcome{0}, target;
    Vector<double> weight, reward;
    double size = 0;
    for (Index s = 0; s < length(experiment.truth); ++s) {
      const AliasTables::Row row = moves.row_of(s);
      for (Index column = row.first; column < row.first + row.size; ++column) {
        if (seen[column] == 0) continue;
        target.push_back(moves.targets[column]);
        weight.push_back(seen[column]);
        reward.push_back(moves.outcomes[column].reward);
        size = std::max({size, std::abs(reward.back()), std::abs(experiment.truth[s])});
      }
      if (length(target) > first_outcome.back()) first_outcome.push_back(static_cast<Index>(target.size()));
      first_pair.push_back(static_cast<Index>(first_outcome.size() - 1));
    }
    const Table counted{first_pair, {}, first_outcome, target, weight, reward};
    const Solution solution = solve(problem_of(counted, experiment.gamma, team), {}, {team, nullptr});
    if (!(solution.error_bound <= 1e-4 * size)) {
      throw std::range_error("the values of an estimated model could not be proven: it mixes too slowly");
    }
    return squared_error(experiment, [&](Index s) { return solution.value[s]; });
  }
};

template <class Run>
class RunByRun final : public Learner {
 public:
  RunByRun(const Experiment& experiment, Count place, Team& team)
      : experiment_(experiment), place_(place), team_(team) {}

  void reset() override { runs_.assign(run_lanes, Run(experiment_)); }

  void learn(const Batch& batch, double* squares) override {
    for (Count run_lane = 0; run_lane < batch.runs; ++run_lane) {
      for (Count e = 0; e < batch.length; ++e) {
        team_.check();
        squares[Batch::slot(run_lane, e, experiment_.learners()) + place_] =
            runs_[run_lane].learn(experiment_, batch.episodes[run_lane][e], team_);
      }
    }
  }

 private:
  const Experiment& experiment_;
  Count place_;
  Team& team_;
  std::vector<Run> runs_;
};

}  // namespace

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team) {
  std::vector<std::unique_ptr<Learner>> learners;
  add_td_learners(experiment, team, learners);
  if (experiment.direct)
    learners.push_back(std::make_unique<RunByRun<DirectRun>>(experiment, length(experiment.td), team));
  if (experiment.adp)
    learners.push_back(std::make_unique<RunByRun<AdpRun>>(experiment, experiment.learners() - 1, team));
  return learners;
}

}  // namespace prl
