#include "kernels/curves/learners.hpp"

#include <map>

#include "core/dispatch.hpp"
#include "kernels/solve/solve.hpp"

namespace prl {
namespace {

class Direct final : public Learner {
 public:
  Direct(const Experiment& experiment, Index member) : experiment_(experiment), member_(member) {}

  void reset() override {
    total_.assign(experiment_.truth.size(), 0.0);
    visits_ = total_;
  }

  void learn(View<Index> episode, double* squared_errors) override {
    double to_go = 0;
    for (auto column = episode.rbegin(); column != episode.rend(); ++column) {
      const AliasTables::Outcome& step = experiment_.world.moves.outcomes[*column];
      to_go = step.reward + experiment_.gamma * to_go;
      total_[step.row] += to_go;
      ++visits_[step.row];
    }
    const View<double> initial = experiment_.learners[member_].initial;
    squared_errors[member_] = experiment_.squared_error<double>(
        [&](Index s) { return visits_[s] > 0 ? total_[s] / visits_[s] : initial[s]; });
  }

 private:
  const Experiment& experiment_;
  Index member_;
  Vector<double> total_, visits_;
};

class Adp final : public Learner {
 public:
  Adp(const Experiment& experiment, Index member, Team& team) : experiment_(experiment), member_(member), team_(team) {}

  void reset() override { seen_.assign(experiment_.world.moves.size(), 0.0); }

  void learn(View<Index> episode, double* squared_errors) override {
    const AliasTables& moves = experiment_.world.moves;
    for (const Index column : episode) ++seen_[column];
    Vector<Index> first_pair{0}, first_outcome{0}, target;
    Vector<double> weight, reward;
    double size = 0;
    for (Index s = 0; s < length(experiment_.truth); ++s) {
      const AliasTables::Row row = moves.row_of(s);
      for (Index column = row.first(); column < row.first() + row.size(); ++column) {
        if (seen_[column] == 0) continue;
        target.push_back(moves.targets[column]);
        weight.push_back(seen_[column]);
        reward.push_back(moves.outcomes[column].reward);
        size = std::max({size, std::abs(reward.back()), std::abs(experiment_.truth[s])});
      }
      if (length(target) > first_outcome.back()) first_outcome.push_back(static_cast<Index>(target.size()));
      first_pair.push_back(static_cast<Index>(first_outcome.size() - 1));
    }
    team_.check();
    const Table counted{first_pair, {}, first_outcome, target, weight, reward};
    const Solution solution = solve(problem_of(counted, experiment_.gamma, team_), {}, {team_, nullptr});
    if (!(solution.error_bound <= 1e-4 * size)) {
      throw std::range_error("the values of an estimated model could not be proven: it mixes too slowly");
    }
    const View<double> initial = experiment_.learners[member_].initial;
    squared_errors[member_] = experiment_.squared_error<double>(
        [&](Index s) { return first_pair[s] < first_pair[s + 1] ? solution.value[s] : initial[s]; });
  }

 private:
  const Experiment& experiment_;
  Index member_;
  Team& team_;
  Vector<double> seen_;
};

// TD learners that share a lambda and a kind of trace.
template <int Lanes, template <class> class Rule>
class Td final : public Learner {
 public:
  using Value = Pack<Lanes>;

  Td(const Experiment& experiment, View<Index> members, Team& team)
      : members_(members.begin(), members.end()),
        lanes_{experiment, members_},
        shared_(experiment.learners[members[0]]),
        padded_(experiment.truth.size() + 1),
        value_(padded_.data() + 1),
        rule_(value_, length(experiment.truth), shared_.lam, shared_.traces),
        poll_(team) {}

  void reset() override {
    visits_.assign(padded_.size() - 1, 0);
    for (Count s = 0; s < length(visits_); ++s) value_[s] = lanes_.initial(s);
  }

  void learn(View<Index> episode, double* squared_errors) override {
    const AliasTables& moves = lanes_.experiment.world.moves;
    const double gamma = lanes_.experiment.gamma;
    for (auto column = episode.rbegin(); shared_.first_reward && column != episode.rend(); ++column) {
      const AliasTables::Outcome& step = moves.outcomes[*column];
      if (visits_[step.row] == 0) value_[step.row] = step.reward + Value{};
    }
    with_wide_vectors([&] {
      for (const Index column : episode) {
        const AliasTables::Outcome& step = moves.outcomes[column];
        const Value& alpha = step_size(++visits_[step.row]);
        if (shared_.lam == 0) {
          td_step(value_, step.row, step.reward, value_slot(moves.targets[column]), gamma, alpha);
        } else {
          rule_.step(step.row, step.reward, value_slot(moves.targets[column]), gamma, alpha);
        }
        poll_(rule_.work());
      }
      rule_.end_episode();
      lanes_.score([&](Index s) { return value_[s]; }, squared_errors);
    });
  }

 private:
  const Value& step_size(Count visit) {
    if (shared_.alpha.is_constant()) visit = 1;
    if (length(schedule_) < visit)
      schedule_.push_back(lanes_.each([&](const LearnerOptions& options) { return options.alpha(visit); }));
    return schedule_[visit - 1];
  }

  std::vector<Index> members_;
  TdLanes<Lanes> lanes_;
  const LearnerOptions& shared_;
  std::vector<Value> padded_, schedule_;
  Value* value_;
  Vector<Count> visits_;
  Rule<Value> rule_;
  CancellationPoll poll_;
};

template <int Lanes>
std::unique_ptr<Learner> make_td(const Experiment& experiment, View<Index> members, Team& team) {
  if (experiment.learners[members[0]].traces == TraceKind::dutch)
    return std::make_unique<Td<Lanes, TrueOnlineTd>>(experiment, members, team);
  return std::make_unique<Td<Lanes, ClassicTd>>(experiment, members, team);
}

}  // namespace

std::vector<std::unique_ptr<Learner>> make_learners(const Experiment& experiment, View<Index> members, Team& team) {
  using enum LearnerOptions::Method;
  std::vector<std::unique_ptr<Learner>> learners;
  std::map<std::tuple<double, TraceKind, bool, bool>, std::vector<Index>> alike;
  for (const Index member : members) {
    const LearnerOptions& its = experiment.learners[member];
    if (its.method == direct) learners.push_back(std::make_unique<Direct>(experiment, member));
    if (its.method == adp) learners.push_back(std::make_unique<Adp>(experiment, member, team));
    if (its.method == td) alike[{its.lam, its.traces, its.first_reward, its.alpha.is_constant()}].push_back(member);
  }
  for (const auto& entry : alike) {
    for (View<Index> left = entry.second; !left.empty();) {
      const auto size = std::min<std::size_t>(left.size(), 16);
      const auto make = size > 8 ? make_td<16> : size > 2 ? make_td<8> : make_td<2>;
      learners.push_back(make(experiment, left.first(size), team));
      left = left.subspan(size);
    }
  }
  return learners;
}

}  // namespace prl
