#include "kernels/curves/td_lanes.hpp"

#include <cmath>
#include <map>

namespace prl {
namespace {

template <int Lanes>
struct alignas(8 * std::min(Lanes, 8)) Pack {
#ifdef __GNUC__
  // Compilers turn this into whatever vector instructions the function around it may use.
  typedef double Numbers __attribute__((vector_size(8 * Lanes), aligned(8 * std::min(Lanes, 8))));
  Numbers lane;
#define PRL_LANEWISE(result, expression) result.lane = expression
#define PRL_LANES(pack) pack.lane
#else
  double lane[Lanes];
#define PRL_LANEWISE(result, expression) \
  for (int i = 0; i < Lanes; ++i) result.lane[i] = expression
#define PRL_LANES(pack) pack.lane[i]
#endif
};

#define PRL_OPERATOR(op, Left, left)                             \
  template <int Lanes>                                           \
  Pack<Lanes> operator op(const Left& a, const Pack<Lanes>& b) { \
    Pack<Lanes> result;                                          \
    PRL_LANEWISE(result, left op PRL_LANES(b));                  \
    return result;                                               \
  }
PRL_OPERATOR(+, Pack<Lanes>, PRL_LANES(a))
PRL_OPERATOR(-, Pack<Lanes>, PRL_LANES(a))
PRL_OPERATOR(*, Pack<Lanes>, PRL_LANES(a))
PRL_OPERATOR(+, double, a)
PRL_OPERATOR(*, double, a)

// TD learners that share a lambda, and so their traces. Each has one lane.
template <int Lanes>
class TdLanes : public Learner {
 public:
  using Value = Pack<Lanes>;

  TdLanes(const Experiment& experiment, std::vector<Index> members, Team& team)
      : experiment_(experiment),
        members_(std::move(members)),
        lam_(options(0).lam),
        value_(experiment.truth.size() + 1),
        alpha_(experiment.truth.size()),
        visits_(experiment.truth.size()),
        traces_(length(experiment.truth)),
        pulse_(team) {
    for (int lane = 0; lane < used(); ++lane) {
      constant_.lane[lane] = options(lane).alpha.constant;
      is_plain_ &= options(lane).alpha.is_constant() && !options(lane).first_reward && lam_ == 0;
    }
  }

  void forget() override {
    std::ranges::fill(visits_, 0);
    for (Count s = 0; s < length(visits_); ++s) {
      for (int lane = 0; lane < used(); ++lane) value_[s + 1].lane[lane] = options(lane).initial[s];
    }
  }

  void learn(View<Index> episode, double* errors) override { run(episode, errors); }

 protected:
  void run(View<Index> episode, double* errors) {
    const Dice::Face* faces = &experiment_.world.moves[0];
    Value* value = value_.data() + 1;
    if (is_plain_) {
      const Value alpha = constant_;
      const double gamma = experiment_.gamma;
      for (const Index f : episode) td_step(value, faces[f].row, faces[f].reward, faces[f].target, gamma, alpha);
    } else {
      run_with_visits(episode, faces, value);
    }
    Value squares{};
    for (const Index s : experiment_.scored) {
      const Value error = -experiment_.truth[s] + value[s];
      squares = squares + error * error;
    }
    const auto scored = static_cast<double>(experiment_.scored.size());
    for (int lane = 0; lane < used(); ++lane) errors[members_[lane]] = std::sqrt(squares.lane[lane] / scored);
  }

 private:
  void run_with_visits(View<Index> episode, const Dice::Face* faces, Value* value) {
    const auto meet = [&](const Dice::Face& face) {
      for (int lane = 0; visits_[face.row] == 0 && lane < used(); ++lane) {
        if (options(lane).first_reward) value[face.row].lane[lane] = face.reward;
      }
      const auto visit = static_cast<std::size_t>(++visits_[face.row]);
      while (schedule_.size() < visit) {
        Value& alpha = schedule_.emplace_back();
        for (int lane = 0; lane < used(); ++lane) alpha.lane[lane] = options(lane).alpha(length(schedule_));
      }
      return schedule_[visit - 1];
    };
    Value upcoming = meet(faces[episode[0]]);
    for (std::size_t t = 0; t < episode.size(); ++t, pulse_(1 + traces_.live())) {
      const Dice::Face& face = faces[episode[t]];
      alpha_[face.row] = upcoming;
      if (t + 1 < episode.size()) upcoming = meet(faces[episode[t + 1]]);
      td_step(value, face.row, face.reward, face.target, experiment_.gamma, alpha_.data(), lam_, traces_);
    }
    traces_.clear();
  }

  int used() const { return static_cast<int>(members_.size()); }
  const TdOptions& options(int lane) const { return experiment_.td[members_[lane]]; }

  const Experiment& experiment_;
  std::vector<Index> members_;
  double lam_;
  bool is_plain_ = true;
  Value constant_{};
  std::vector<Value> value_, alpha_, schedule_;
  Vector<Count> visits_;
  Traces traces_;
  Pulse pulse_;
};

// Everything these call is inlined into them, so no wide instruction reaches code that other processors run.
#if defined(__GNUC__) && defined(__x86_64__)
template <int Lanes>
struct Avx2Lanes final : TdLanes<Lanes> {
  using TdLanes<Lanes>::TdLanes;
  __attribute__((target("avx2"), flatten)) void learn(View<Index> episode, double* errors) override {
    this->run(episode, errors);
  }
};

template <int Lanes>
struct Avx512Lanes final : TdLanes<Lanes> {
  using TdLanes<Lanes>::TdLanes;
  __attribute__((target("avx512f"), flatten)) void learn(View<Index> episode, double* errors) override {
    this->run(episode, errors);
  }
};
#endif

template <int Lanes>
std::unique_ptr<Learner> make_lanes(const Experiment& experiment, std::vector<Index> members, Team& team) {
#if defined(__GNUC__) && defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return std::make_unique<Avx512Lanes<Lanes>>(experiment, members, team);
  if (__builtin_cpu_supports("avx2")) return std::make_unique<Avx2Lanes<Lanes>>(experiment, members, team);
#endif
  return std::make_unique<TdLanes<Lanes>>(experiment, members, team);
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
