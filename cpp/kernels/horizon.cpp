#include "kernels/horizon.hpp"

#include <cmath>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

// Slides a window backwards over an episode without subtracting, which would leave rounding where 0 belongs. The window
// is the steps up to a pivot, summed backwards, and those after it, summed forwards whenever the pivot moves.
class SlidingReturns {
 public:
  SlidingReturns(const Steps& steps, double horizon, double gamma, View<double> at_horizon, HorizonReturns& found)
      : steps_(steps), horizon_(horizon), gamma_(gamma), at_horizon_(at_horizon), found_(found) {}

  void slide(Count episode) {
    const Count first = steps_.offsets[episode], size = steps_.offsets[episode + 1] - first;
    const double* reward = steps_.reward.data() + first;
    const auto discount = [&](Count i) { return steps_.discount.empty() ? gamma_ : steps_.discount[first + i]; };
    if (length(time_) <= size) {
      time_.resize(size + 1);
      after_pivot_.resize(size + 1);
    }
    time_[0] = 0;
    for (Count i = 0; i < size; ++i)
      time_[i + 1] = time_[i] + (steps_.duration.empty() ? 1 : steps_.duration[first + i]);
    const double slack = 1e-9 * horizon_;
    const double arrival =
        ends(steps_.last[episode]) ? at_horizon_[steps_.state[first + size - 1]] * reward[size - 1] : 0;

    Count pivot = size, end = size;
    double to_pivot = 0, discount_to_pivot = 1;
    after_pivot_[size] = 0;
    for (Count i = size - 1; i >= 0; --i) {
      while (end > i + 1 && time_[end - 1] - time_[i] >= horizon_ - slack) --end;
      if (end < pivot) {
        pivot = i + 1;
        to_pivot = 0;
        discount_to_pivot = 1;
        after_pivot_[pivot] = 0;
        double factor = 1;
        for (Count j = pivot; j < end; ++j) {
          after_pivot_[j + 1] = after_pivot_[j] + factor * reward[j];
          factor *= discount(j);
        }
      }
      to_pivot = reward[i] + discount(i) * to_pivot;
      discount_to_pivot *= discount(i);
      const bool ends_at_horizon = end < size && time_[size - 1] - time_[i] <= horizon_ + slack;
      found_.reward[first + i] = to_pivot + discount_to_pivot * after_pivot_[end] + (ends_at_horizon ? arrival : 0);
      found_.watched[first + i] = time_[size] - time_[i];
    }
  }

 private:
  const Steps& steps_;
  double horizon_, gamma_;
  View<double> at_horizon_;
  HorizonReturns& found_;
  Vector<double> time_, after_pivot_;
};

// Steps through the grid for some rows side by side, keeping the values for as long as the longest move lasts.
template <int Lanes>
class RenewalSolver {
 public:
  using Value = Pack<Lanes>;
  static constexpr double tolerance = Lanes == 1 ? 1e-11 : 1e-9;  // many rows only serve a standard error

  RenewalSolver(const RenewalEquations& equations, const RowBlock<Lanes>& block, Team& team)
      : equations_(equations),
        block_(block),
        team_(team),
        n_(equations.n_states()),
        near_(read(equations.near)),
        far_(read(equations.far)),
        source_(read(equations.source)),
        scale_(read(equations.total)),
        longest_(equations.lag.empty() ? 0 : (std::ranges::max(equations.lag) + 1) / 2),
        history_((longest_ + 1) * n_, Value{}),
        at_horizon_(n_, Value{}),
        known_(n_) {
    for (Value& scale : scale_) scale = Value::of([&](int i) { return scale[i] > 0 ? 1 / scale[i] : 0; });
    for (Index s = 0; s < n_; ++s) {
      if (equations.first[s] < equations.first[s + 1] && equations.lag[equations.first[s]] < 2) quick_.push_back(s);
    }
  }

  void solve(double* values) {
    begin(0, at_horizon_.data());
    begin(1, with_left(0));
    const Count last_source = length(source_) / std::max(n_, 1) - 1;
    Count k = 0, unchanged = 0;
    CancellationPoll poll(team_);
    while (k < equations_.grid_steps && (unchanged <= longest_ || k < last_source)) {
      ++k;
      advance(k, std::min(k + 1, last_source));
      const Value* earlier = with_left(k - 1);
      const bool is_same = k > longest_ && std::memcmp(known_.data(), earlier, n_ * sizeof(Value)) == 0;
      unchanged = is_same ? unchanged + 1 : 0;
      std::ranges::copy(known_, with_left(k));
      poll(1 + n_ + length(near_));
    }
    for (Index s = 0; s < n_; ++s) block_.write(with_left(k)[s], values, n_, s);
  }

 private:
  Vector<Value> read(View<double> matrix) const {
    Vector<Value> columns(matrix.size() / equations_.rows);
    for (Count i = 0; i < length(columns); ++i) columns[i] = block_.read(matrix.data(), length(columns), i);
    return columns;
  }

  Value* with_left(Count grid_steps) { return history_.data() + grid_steps % (longest_ + 1) * n_; }

  // With no time to speak of, only the moves that take none count.
  void begin(Count source, Value* values) {
    for (Index s = 0; s < n_; ++s) known_[s] = scale_[s] * source_[source * n_ + s];
    settle(0, nullptr, nullptr);
    std::ranges::copy(known_, values);
  }

  void advance(Count k, Count source) {
    // What follows a move of each whole length, and of one more.
    after_.resize(longest_ + 1);
    for (Count lag = 0; lag <= longest_; ++lag) after_[lag] = lag > 0 && lag <= k ? with_left(k - lag) : nullptr;
    const Count grain = 1 + (Count{1} << 16) * n_ / (length(near_) + 1);
    team_.ranges(n_, grain, [&](Count first, Count end) {
      with_wide_vectors([&] {
        for (Count s = first; s < end; ++s) known_[s] = scale_[s] * (source_[source * n_ + s] + after_moves(s, k));
      });
    });
    settle(1, with_left(k - 1), with_left(k > 1 && longest_ > 0 ? k - 2 : k - 1));
  }

  // All but what follows in the same grid step.
  Value after_moves(Count s, Count k) const {
    Value sum{};
    for (Index move = equations_.first[s]; move < equations_.first[s + 1]; ++move) {
      const Index lag = equations_.lag[move], target = equations_.target[move];
      if (lag > 2 * k) break;
      Value term{};
      if (lag >= 2) term = near_[move] * (lag == 2 * k ? at_horizon_.data() : after_[lag / 2])[target];
      if (lag % 2) term = term + far_[move] * after_[lag / 2 + 1][target];
      sum = sum + term;
    }
    return sum;
  }

  // Adds the moves with a lag of up to `most`, by Gauss-Seidel sweeps from where the last two grid steps point.
  void settle(Index most, const Value* last, const Value* before_last) {
    rest_.resize(quick_.size());
    for (Count i = 0; i < length(quick_); ++i) {
      rest_[i] = known_[quick_[i]];
      if (last) known_[quick_[i]] = 2 * last[quick_[i]] - before_last[quick_[i]];
    }
    for (bool is_moving = !quick_.empty(); is_moving; team_.check()) {
      is_moving = false;
      with_wide_vectors([&] {
        for (Count i = 0; i < length(quick_); ++i) is_moving |= relax(quick_[i], rest_[i], most);
      });
    }
  }

  bool relax(Index s, const Value& rest, Index most) {
    Value sum{}, size{};
    for (Index move = equations_.first[s]; move < equations_.first[s + 1] && equations_.lag[move] <= most; ++move) {
      const Value term = near_[move] * known_[equations_.target[move]];
      sum = sum + term;
      size = size + term.magnitudes();
    }
    const Value value = rest + scale_[s] * sum;
    const Value& before = known_[s];
    bool has_moved = false;
    for (int i = 0; i < Lanes; ++i) {
      has_moved |= std::abs(value[i] - before[i]) > tolerance * (std::abs(rest[i]) + scale_[s][i] * size[i]);
    }
    if (has_moved) known_[s] = value;
    return has_moved;
  }

  const RenewalEquations& equations_;
  RowBlock<Lanes> block_;
  Team& team_;
  Index n_;
  Vector<Value> near_, far_, source_, scale_;
  Count longest_;
  Vector<Value> history_, at_horizon_, known_, rest_;
  Vector<Index> quick_;  // the states that have a move of less than a grid step
  std::vector<const Value*> after_;
};

}  // namespace

HorizonReturns horizon_returns(const Steps& steps, double horizon, double gamma, View<double> at_horizon, Team& team) {
  HorizonReturns found{Vector<double>(steps.size()), Vector<double>(steps.size())};
  const Count parts = team.parts(steps.size(), 1 << 15);
  team.run(parts, [&](Count part) {
    SlidingReturns window(steps, horizon, gamma, at_horizon, found);
    CancellationPoll poll(team);
    for (Count e = steps.part_begin(part, parts), end = steps.part_begin(part + 1, parts); e < end; ++e) {
      window.slide(e);
      poll(steps.offsets[e + 1] - steps.offsets[e]);
    }
  });
  return found;
}

Vector<double> solve_renewal(const RenewalEquations& equations, Team& team) {
  Vector<double> values(equations.rows * equations.n_states());
  if (equations.rows == 1) {
    RenewalSolver<1>(equations, {0, 1}, team).solve(values.data());
    return values;
  }
  team.run(RowBlock<>::blocks_in(equations.rows), [&](Count block) {
    Team alone(1, [&] { team.check(); });
    RenewalSolver<RowBlock<>::lanes>(equations, {block, equations.rows}, alone).solve(values.data());
  });
  return values;
}

}  // namespace prl
