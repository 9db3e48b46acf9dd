#include "kernels/curves/learners.hpp"

#include "kernels/curves/td_lanes.hpp"
#include "kernels/solve/solve.hpp"

namespace prl {
namespace {

template <class ValueOf>
double rms_error(const Experiment& experiment, const ValueOf& value_of) {
  double squares = 0;
  for (const Index s : experiment.scored) {
    const double error = value_of(s) - experiment.truth[s];
    squares += error * error;
  }
  return std::sqrt(squares / static_cast<double>(experiment.scored.size()));
}

class DirectLearner final : public Learner {
 public:
  DirectLearner(const Experiment& experiment, Count place) : experiment_(experiment), place_(place) {}

  void forget() override { total_.assign(experiment_.truth.size(), 0.0), visits_ = total_; }

  void learn(View<Index> episode, double* errors) override {
    double to_go = 0;
    for (auto face = episode.rbegin(); face != episode.rend(); ++face) {
      const Dice::Face& step = experiment_.world.moves[*face];
      total_[step.row] += to_go = step.reward + experiment_.gamma * to_go;
      ++visits_[step.row];
    }
    errors[place_] = rms_error(experiment_, [&](Index s) { return total_[s] / std::max(visits_[s], 1.0); });
  }

 private:
  const Experiment& experiment_;
  Count place_;
  Vector<double> total_, visits_;
};

class AdpLearner final : public Learner {
 public:
  AdpLearner(const Experiment& experiment, Count place, Team& team)
      : experiment_(experiment), place_(place), team_(team) {}

  void forget() override { seen_.assign(experiment_.world.moves.size(), 0.0); }

  void learn(View<Index> episode, double* errors) override {
    const Dice& moves = experiment_.world.moves;
    for (const Index face : episode) ++seen_[face];
    Vector<Index> first_pair{0}, first_outcome{0}, target;
    Vector<double> weight, reward;
    double size = 0;
    for (Count s = 0; s < length(experiment_.truth); ++s) {
      for (Index face = moves.first()[s]; face < moves.first()[s + 1]; ++face) {
        if (seen_[face] == 0) continue;
        target.push_back(moves[face].target), weight.push_back(seen_[face]), reward.push_back(moves[face].reward);
        size = std::max(size, std::abs(reward.back()));
      }
      if (length(target) > first_outcome.back()) first_outcome.push_back(static_cast<Index>(target.size()));
      first_pair.push_back(static_cast<Index>(first_outcome.size() - 1));
    }
    const Table counted{first_pair, {}, first_outcome, target, weight, reward};
    const Solution solution = solve(problem_of(counted, experiment_.gamma, team_), {}, {team_, nullptr});
    errors[place_] = rms_error(experiment_, [&](Index s) { return solution.value[s]; });
    if (!(solution.error_bound <= 1e-4 * std::max(size, errors[place_]))) {
      throw std::range_error("the values of an estimated model could not be proven: it mixes too slowly");
    }
  }

 private:
  const Experiment& experiment_;
  Count place_;
  Team& team_;
  Vector<double> seen_;
};

}  // namespace

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, Team& team) {
  std::vector<std::unique_ptr<Learner>> learners;
  add_td_learners(experiment, team, learners);
  if (experiment.direct) learners.push_back(std::make_unique<DirectLearner>(experiment, length(experiment.td)));
  if (experiment.adp) learners.push_back(std::make_unique<AdpLearner>(experiment, experiment.learners() - 1, team));
  return learners;
}

}  // namespace prl
