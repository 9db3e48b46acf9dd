#include "kernels/curves/curves.hpp"

#include <bit>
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

constexpr int in_turn = 16;

bool is_plain(const LearnerOptions& its) {
  return its.method == LearnerOptions::Method::td && its.lam == 0 && its.alpha.is_constant() && !its.first_reward;
}

// Plays several runs in turn, because each step within a run has to wait for the one before. Plain TD(0) learns as each
// step is drawn; the other learners get whole episodes.
template <int lanes>
class RunPlayer {
 public:
  RunPlayer(const Experiment& experiment, Count first_run, Count end_run, Team& team)
      : curves_{Vector<double>(experiment.episodes * experiment.learners.size(), 0.0), {}},
        experiment_(experiment),
        next_run_(first_run),
        end_run_(end_run),
        most_runs_(std::min<Count>(in_turn, end_run - first_run)),
        moves_(experiment.world.moves.size() + 1),
        squares_(experiment.learners.size()),
        pooled_(experiment.episodes, 0.0),
        poll_(team) {
    curves_.squared_deviations = curves_.mean;
    for (Index i = 0; i < length(squares_); ++i) (is_plain(experiment.learners[i]) ? plain_ : others_).push_back(i);
    for (Count i = 0; i < length(plain_); i += lanes) {
      blocks_.push_back({experiment, View<Index>(plain_).subspan(i, std::min<Count>(lanes, length(plain_) - i))});
      alpha_.push_back(blocks_.back().each([](const LearnerOptions& options) { return options.alpha.constant; }));
    }
    values_.resize(width() * (length(experiment.truth) + 1));
    const AliasTables& moves = experiment.world.moves;
    for (Count column = 0; column < moves.size(); ++column) {
      const AliasTables::Outcome& outcome = moves.outcomes[column];
      moves_[column] = {outcome.reward, &value(outcome.row), &value(value_slot(moves.targets[column]))};
    }
    moves_.back() = {0, &value(-1), &value(-1)};  // the spare column changes nothing
    runs_.resize(most_runs_);
    for (int i = 0; i < length(runs_); ++i) {
      runs_[i].learners = make_learners(experiment, others_, team);
      begin_run(i);
    }
  }

  Curves play() && {
    with_wide_vectors([&] {
      while (!runs_.empty()) {
        const bool is_full = length(runs_) == in_turn && length(blocks_) == 1;
        if (is_full && experiment_.gamma == 1) {
          take_turns<in_turn>(in_turn, 1, 1.0);
        } else if (is_full) {
          take_turns<in_turn>(in_turn, 1, experiment_.gamma);
        } else if (length(runs_) > 2) {
          take_turns<in_turn>(length(runs_), length(blocks_), experiment_.gamma);
        } else {
          take_turns<2>(length(runs_), length(blocks_), experiment_.gamma);
        }
        // Last run first, because a finished one is replaced from the end.
        for (auto over = runs_over(); over; over -= std::bit_floor(over)) finish_episode(std::bit_width(over) - 1);
        poll_(rounds_between_polls + length(experiment_.truth));
      }
    });
    return std::move(curves_);
  }

 private:
  static constexpr int rounds_between_polls = 256, stride = 4;
  using Value = Pack<lanes>;

  struct Move {
    double reward;
    Value *here, *ahead;
  };

  struct Run {
    Count number, episode;
    std::vector<Index> columns;
    std::vector<std::unique_ptr<Learner>> learners;
  };

  // A state's values lie side by side, so that a move can point to them for every run. An odd width spreads them over
  // the cache.
  Count width() const { return (length(blocks_) * most_runs_) | 1; }
  Value& value(Count state, Count block = 0, Count run = 0) {
    return values_[(state + 1) * width() + block * most_runs_ + run];
  }

  std::uint32_t runs_over() const {
    std::uint64_t over = 0;
    for (std::uint64_t i = 0; i < in_turn; ++i) over |= static_cast<std::uint64_t>(row_[i].size() == 0) << i;
    return over & ((1U << runs_.size()) - 1);
  }

  // A few runs at a time, so that their values are all loaded before anything is stored.
  template <int size>
  void learn(Count first_run, Count blocks, double gamma) {
    Move move[size];
    for (int i = 0; i < size; ++i) move[i] = moves_[drawn_[first_run + i]];
    for (Count block = 0; block < blocks; ++block) {
      const Count first = block * most_runs_ + first_run;
      const Value alpha = Value::load(&alpha_[block][0]);
      Value here[size];
      for (int i = 0; i < size; ++i) here[i] = move[i].here[first + i];
      for (int i = 0; i < size; ++i)
        move[i].here[first + i] = td_update(here[i], move[i].reward, gamma, move[i].ahead[first + i], alpha);
    }
  }

  // Stops within a stride of an episode's end. The halves of a draw lie between updates, which fill their waits.
  template <int most>
  void take_turns(Count n, Count blocks, double gamma) {
    const AliasTables& tables = experiment_.world.moves;
    const Count fours = most < 4 ? 0 : n / 4;
    for (int round = 1; round <= rounds_between_polls; ++round) {
      tables.settle_each<most>(point_, row_, drawn_);
      for (Count i = 0; i < n && !others_.empty(); ++i) {
        if (drawn_[i] != tables.ended().first()) runs_[i].columns.push_back(drawn_[i]);
      }
      for (Count four = 0; four < fours / 2; ++four) learn<4>(4 * four, blocks, gamma);
      AliasTables::pick_each<most>(row_, random_, point_);
      for (Count four = fours / 2; four < fours; ++four) learn<4>(4 * four, blocks, gamma);
      for (Count run = 4 * fours; run < n; ++run) learn<1>(run, blocks, gamma);
      if (round % stride == 0 && runs_over()) return;
    }
  }

  void begin_run(int i) {
    runs_[i].number = next_run_++;
    runs_[i].episode = 0;
    for (Count block = 0; block < length(blocks_); ++block) {
      for (Count s = 0; s < length(experiment_.truth); ++s) value(s, block, i) = blocks_[block].initial(s);
    }
    for (const auto& learner : runs_[i].learners) learner->reset();
    begin_episode(i);
  }

  void begin_episode(int i) {
    const World& world = experiment_.world;
    random_[i] = Random(world.seed, runs_[i].number * experiment_.episodes + runs_[i].episode);
    row_[i] = world.moves.row_of(world.first_state(random_[i]));
    point_[i] = AliasTables::pick(row_[i], random_[i]);
    runs_[i].columns.clear();
  }

  void finish_episode(int i) {
    Run& run = runs_[i];
    for (Count block = 0; block < length(blocks_); ++block)
      blocks_[block].score([&](Index s) { return value(s, block, i); }, squares_.data());
    for (const auto& learner : run.learners) learner->learn(run.columns, squares_.data());
    const Count learners = length(squares_), first = run.episode * learners;
    const double earlier = pooled_[run.episode]++, per_state = 1 / static_cast<double>(experiment_.scored.size());
    double *mean = &curves_.mean[first], *squared_deviations = &curves_.squared_deviations[first];
    for (Count k = 0; k < learners; ++k)
      pool(mean[k], squared_deviations[k], earlier, std::sqrt(squares_[k] * per_state), 0, 1);
    ++run.episode;
    if (run.episode < experiment_.episodes) return begin_episode(i);
    if (next_run_ < end_run_) return begin_run(i);
    const Count last = length(runs_) - 1;
    random_[i] = random_[last];
    row_[i] = row_[last];
    point_[i] = point_[last];
    for (Count block = 0; block < length(blocks_); ++block) {
      for (Count s = 0; s < length(experiment_.truth); ++s) value(s, block, i) = value(s, block, last);
    }
    std::swap(run, runs_.back());
    runs_.pop_back();
  }

  Curves curves_;
  const Experiment& experiment_;
  Count next_run_, end_run_, most_runs_;
  std::vector<Index> plain_, others_;
  std::vector<TdLanes<lanes>> blocks_;
  std::vector<Value> alpha_, values_;  // the latter by state, after 0s for endings
  Vector<Move> moves_;
  std::vector<Run> runs_;
  Random random_[in_turn];
  AliasTables::Row row_[in_turn] = {};
  AliasTables::Point point_[in_turn] = {};
  Index drawn_[in_turn];
  Vector<double> squares_, pooled_;  // the latter: how many runs, by episode
  CancellationPoll poll_;
};

}  // namespace

Curves learning_curves(const Experiment& experiment, Team& team) {
  // The runs are split the same way on any number of threads, so the sums round the same way.
  const Count cells = experiment.episodes * length(experiment.learners);
  const bool solves = std::ranges::count(experiment.learners, LearnerOptions::Method::adp, &LearnerOptions::method);
  const Count tasks = std::clamp<Count>(
      std::min((Count{1} << 24) / cells, experiment.runs * experiment.episodes / (solves ? 256 : 8192)), 1, 64);
  const Count share = (experiment.runs + tasks - 1) / tasks,
              grain = share > in_turn ? share / in_turn * in_turn : share;
  std::vector<Curves> parts((experiment.runs + grain - 1) / grain);
  team.ranges(experiment.runs, grain, [&](Count begin, Count end) {
    Team alone(1, [&] { team.check(); });
    parts[begin / grain] = std::ranges::count_if(experiment.learners, is_plain) > 4
                               ? RunPlayer<16>(experiment, begin, end, alone).play()
                               : RunPlayer<4>(experiment, begin, end, alone).play();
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
