#include "kernels/curves/td_lanes.hpp"

#include <array>
#include <map>

#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

struct Move {
  double reward;
  Index state, ahead;
};

// TD learners that share a lambda, and so their traces. Each has one lane.
template <int Lanes>
class TdLanes final : public Learner {
 public:
  using Value = Pack<Lanes>;

  TdLanes(const Experiment& experiment, std::vector<Index> members, Team& team)
      : experiment_(experiment),
        moves_(experiment.world.moves.size()),
        n_(length(experiment.truth)),
        members_(std::move(members)),
        lam_(options(0).lam),
        values_(run_lanes * (n_ + 1)),
        alpha_(n_),
        visits_(run_lanes * n_),
        traces_(n_),
        poll_(team) {
    const AliasTables& moves = experiment.world.moves;
    for (Count column = 0; column < moves.size(); ++column)
      moves_[column] = {moves.outcomes[column].reward, moves.outcomes[column].row, value_slot(moves.targets[column])};
    for (int lane = 0; lane < used(); ++lane) {
      constant_.lane[lane] = options(lane).alpha.constant;
      is_plain_ &= options(lane).alpha.is_constant() && !options(lane).first_reward && lam_ == 0;
    }
  }

  void reset() override {
    std::ranges::fill(visits_, 0);
    for (Count s = 0; s < n_; ++s) {
      const Value initial = Value::of([&](int lane) { return lane < used() ? options(lane).initial[s] : 0; });
      for (int run_lane = 0; run_lane < run_lanes; ++run_lane) values_of(run_lane)[s] = initial;
    }
  }

  void learn(const Batch& batch, double* squares) override {
    if (is_plain_) return learn_in_turns(batch, squares);
    for (int run_lane = 0; run_lane < batch.runs; ++run_lane) {
      for (int e = 0; e < batch.length; ++e) {
        with_wide_vectors([&] {
          learn_with_visits(batch.episodes[run_lane][e], values_of(run_lane), visits_.data() + run_lane * n_);
        });
        score(run_lane, e, squares);
      }
    }
  }

 private:
  void score(int run_lane, int episode, double* squares) {
    with_wide_vectors([&] {
      const Value* value = values_of(run_lane);
      Value sum{};
      for (const Index s : experiment_.scored) {
        const Value error = -experiment_.truth[s] + value[s];
        sum = sum + error * error;
      }
      scores_ = sum;
    });
    double* slot = squares + Batch::slot(run_lane, episode, experiment_.learners());
    for (int lane = 0; lane < used(); ++lane) slot[members_[lane]] = scores_.lane[lane];
  }

  struct Run {
    const Index *at, *end;  // in its episode
    Value* value;
    int run_lane, episode;
  };

  // A step of each of n runs in turn. It is compiled apart, so that all it needs stays in registers.
  template <int n>
  void take_turns(const Run* runs, Count steps) {
    with_wide_vectors([&] {
      std::array<const Index*, n> at;
      std::array<Value*, n> value;
      for (int i = 0; i < n; ++i) {
        at[i] = runs[i].at;
        value[i] = runs[i].value;
      }
      const auto go = [at, value, steps, alpha = constant_, moves = moves_.data()](double gamma) {
        for (Count t = 0; t < steps; ++t) {
          for (int i = 0; i < n; ++i) {
            const Move& move = moves[at[i][t]];
            td_step(value[i], move.state, move.reward, move.ahead, gamma, alpha);
          }
        }
      };
      // Spelled out, a gamma of 1 costs no multiplication.
      if (experiment_.gamma == 1) {
        go(1);
      } else {
        go(experiment_.gamma);
      }
    });
  }

  void learn_in_turns(const Batch& batch, double* squares) {
    const auto begin = [&](int run_lane, int episode) {
      const View<Index> columns = batch.episodes[run_lane][episode];
      return Run{columns.data(), columns.data() + columns.size(), values_of(run_lane), run_lane, episode};
    };
    Run runs[run_lanes];
    for (int run_lane = 0; run_lane < batch.runs; ++run_lane) runs[run_lane] = begin(run_lane, 0);
    for (Count n = batch.runs; n > 0;) {
      Run& first_over = *std::ranges::min_element(runs, runs + n, {}, [](const Run& run) { return run.end - run.at; });
      const Count steps = first_over.end - first_over.at;
      constexpr std::array turns{&TdLanes::take_turns<1>, &TdLanes::take_turns<2>, &TdLanes::take_turns<3>,
                                 &TdLanes::take_turns<run_lanes>};
      (this->*turns[n - 1])(runs, steps);
      for (int i = 0; i < n; ++i) runs[i].at += steps;
      score(first_over.run_lane, first_over.episode, squares);
      first_over =
          first_over.episode + 1 < batch.length ? begin(first_over.run_lane, first_over.episode + 1) : runs[--n];
    }
  }

  void learn_with_visits(View<Index> episode, Value* value, Count* visits) {
    const auto meet = [&](const Move& move) {
      for (int lane = 0; visits[move.state] == 0 && lane < used(); ++lane) {
        if (options(lane).first_reward) value[move.state].lane[lane] = move.reward;
      }
      const Count visit = ++visits[move.state];
      if (length(schedule_) < visit) {
        schedule_.push_back(Value::of([&](int lane) { return lane < used() ? options(lane).alpha(visit) : 0; }));
      }
      return visit;
    };
    const auto alpha_of = [alpha = alpha_.data()](Index s) -> const Value& { return alpha[s]; };
    Count upcoming = meet(moves_[episode[0]]);
    for (std::size_t t = 0; t < episode.size(); ++t) {
      poll_(1 + traces_.live());
      const Move& move = moves_[episode[t]];
      alpha_[move.state] = schedule_[upcoming - 1];
      if (t + 1 < episode.size()) upcoming = meet(moves_[episode[t + 1]]);
      td_step(value, move.state, move.reward, move.ahead, experiment_.gamma, alpha_of, lam_, traces_);
    }
    traces_.clear();
  }

  int used() const { return static_cast<int>(members_.size()); }
  const TdOptions& options(int lane) const { return experiment_.td[members_[lane]]; }
  Value* values_of(int run_lane) { return values_.data() + run_lane * (n_ + 1) + 1; }

  const Experiment& experiment_;
  Vector<Move> moves_;
  Count n_;
  std::vector<Index> members_;
  double lam_;
  bool is_plain_ = true;
  Value constant_{}, scores_{};
  std::vector<Value> values_, alpha_, schedule_;
  Vector<Count> visits_;
  Traces traces_;
  CancellationPoll poll_;
};

template <int Lanes>
std::unique_ptr<Learner> make_lanes(const Experiment& experiment, std::vector<Index> members, Team& team) {
  return std::make_unique<TdLanes<Lanes>>(experiment, std::move(members), team);
}

}  // namespace

void add_td_learners(const Experiment& experiment, Team& team, std::vector<std::unique_ptr<Learner>>& learners) {
  std::map<double, std::vector<Index>> by_lam;
  for (Index i = 0; i < length(experiment.td); ++i) by_lam[experiment.td[i].lam].push_back(i);
  for (const auto& entry : by_lam) {
    const std::vector<Index>& all = entry.second;
    for (auto first = all.begin(); first != all.end();) {
      const auto size = std::min<std::ptrdiff_t>(all.end() - first, 16);
      const auto make = size > 8 ? make_lanes<16> : size > 2 ? make_lanes<8> : make_lanes<2>;
      learners.push_back(make(experiment, {first, first + size}, team));
      first += size;
    }
  }
}

}  // namespace prl
