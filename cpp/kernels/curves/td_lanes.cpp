#include "kernels/curves/td_lanes.hpp"

#include <array>
#include <map>

#include "core/dispatch.hpp"
#include "kernels/curves/pack.hpp"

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
        values_(seats * (n_ + 1)),
        alpha_(n_),
        visits_(seats * n_),
        traces_(n_),
        pulse_(team) {
    const Dice& dice = experiment.world.moves;
    for (Count side = 0; side < dice.size(); ++side)
      moves_[side] = {dice.faces[side].reward, dice.faces[side].row, value_slot(dice.targets[side])};
    for (int lane = 0; lane < used(); ++lane) {
      constant_.lane[lane] = options(lane).alpha.constant;
      is_plain_ &= options(lane).alpha.is_constant() && !options(lane).first_reward && lam_ == 0;
    }
  }

  void forget() override {
    std::ranges::fill(visits_, 0);
    for (Count s = 0; s < n_; ++s) {
      const Value initial = Value::of([&](int lane) { return lane < used() ? options(lane).initial[s] : 0; });
      for (int seat = 0; seat < seats; ++seat) values_of(seat)[s] = initial;
    }
  }

  void learn(const Lesson& lesson, double* squares) override {
    if (is_plain_) return learn_in_turns(lesson, squares);
    for (int seat = 0; seat < lesson.runs; ++seat) {
      for (int e = 0; e < lesson.length; ++e) {
        with_wide_vectors(
            [&] { learn_with_visits(lesson.episodes[seat][e], values_of(seat), visits_.data() + seat * n_); });
        score(seat, e, squares);
      }
    }
  }

 private:
  void score(int seat, int episode, double* squares) {
    with_wide_vectors([&] {
      const Value* value = values_of(seat);
      Value sum{};
      for (const Index s : experiment_.scored) {
        const Value error = -experiment_.truth[s] + value[s];
        sum = sum + error * error;
      }
      scores_ = sum;
    });
    double* cell = squares + Lesson::cell(seat, episode, experiment_.learners());
    for (int lane = 0; lane < used(); ++lane) cell[members_[lane]] = scores_.lane[lane];
  }

  struct Run {
    const Index *at, *end;  // in its episode
    Value* value;
    int seat, episode;
  };

  // A step of each of n runs in turn. It is compiled apart, so that all it needs stays in registers.
  template <int n>
  void take_turns(const Run* runs, Count steps) {
    with_wide_vectors([&] {
      std::array<const Index*, n> at;
      std::array<Value*, n> value;
      for (int i = 0; i < n; ++i) at[i] = runs[i].at, value[i] = runs[i].value;
      const auto go = [at, value, steps, alpha = constant_, moves = moves_.data()](double gamma) {
        for (Count t = 0; t < steps; ++t) {
          for (int i = 0; i < n; ++i) {
            const Move& move = moves[at[i][t]];
            td_step(value[i], move.state, move.reward, move.ahead, gamma, alpha);
          }
        }
      };
      // Spelled out, a gamma of 1 costs no multiplication.
      experiment_.gamma == 1 ? go(1) : go(experiment_.gamma);
    });
  }

  void learn_in_turns(const Lesson& lesson, double* squares) {
    const auto begin = [&](int seat, int episode) {
      const View<Index> sides = lesson.episodes[seat][episode];
      return Run{sides.data(), sides.data() + sides.size(), values_of(seat), seat, episode};
    };
    Run runs[seats];
    for (int seat = 0; seat < lesson.runs; ++seat) runs[seat] = begin(seat, 0);
    for (Count n = lesson.runs; n > 0;) {
      Run& first_over = *std::ranges::min_element(runs, runs + n, {}, [](const Run& run) { return run.end - run.at; });
      const Count steps = first_over.end - first_over.at;
      constexpr std::array turns{&TdLanes::take_turns<1>, &TdLanes::take_turns<2>, &TdLanes::take_turns<3>,
                                 &TdLanes::take_turns<seats>};
      (this->*turns[n - 1])(runs, steps);
      for (int i = 0; i < n; ++i) runs[i].at += steps;
      score(first_over.seat, first_over.episode, squares);
      first_over = first_over.episode + 1 < lesson.length ? begin(first_over.seat, first_over.episode + 1) : runs[--n];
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
    for (std::size_t t = 0; t < episode.size(); ++t, pulse_(1 + traces_.live())) {
      const Move& move = moves_[episode[t]];
      alpha_[move.state] = schedule_[upcoming - 1];
      if (t + 1 < episode.size()) upcoming = meet(moves_[episode[t + 1]]);
      td_step(value, move.state, move.reward, move.ahead, experiment_.gamma, alpha_of, lam_, traces_);
    }
    traces_.clear();
  }

  int used() const { return static_cast<int>(members_.size()); }
  const TdOptions& options(int lane) const { return experiment_.td[members_[lane]]; }
  Value* values_of(int seat) { return values_.data() + seat * (n_ + 1) + 1; }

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
  Pulse pulse_;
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
