// Eight vectors of rewards go through BiCGSTAB side by side, with a Gauss-Seidel sweep as the preconditioner. Chains
// that are small, thin or too slow for that go to the solver of single policies, which is set up once for all rows.
#include "kernels/solve/many_rewards.hpp"

#include "core/pack.hpp"
#include "kernels/solve/linear.hpp"

namespace prl {
namespace {

using Lanes = RowBlock<>::Column;

constexpr int most_iterations = 60;

// The chain's equations with successors first, so that one sweep solves all that lies on no cycle.
struct OrderedChain {
  Vector<Index> states;
  Matrix moves;
  Vector<double> stay;   // the expected number of steps before a state is left
  double tolerance = 0;  // of a residual; it adds up over the moves of an episode to at most about 1%

  OrderedChain(const Table& table, double gamma, Team& team) {
    const Problem problem = problem_of(table, gamma, team);
    states = find_components(problem, problem.target, team).members.node;
    Vector<Index> place(states.size());
    for (Index i = 0; i < length(states); ++i) place[states[i]] = i;
    moves.reserve(length(states), length(table.target));
    double all_moves = 0, all_leaks = 0;
    for (const Index s : states) {
      double total = 0, ending = 0;
      for (Index k = table.first_outcome[table.first_pair[s]]; k < table.first_outcome[table.first_pair[s + 1]]; ++k) {
        total += table.weight[k];
        if (ends(table.target[k])) {
          ending += table.weight[k];
        } else if (table.target[k] != s) {
          moves.column.push_back(place[table.target[k]]);
          moves.entry.push_back(gamma * table.weight[k]);
        }
      }
      const double leaving = moves.finish_row(total > 0 ? (1 - gamma) * total + gamma * ending : 1);
      stay.push_back(total / leaving);
      if (total == 0) continue;
      all_moves += leaving;
      all_leaks += leaving * moves.leak.back();
    }
    tolerance = all_moves > 0 ? std::min(1e-3, 0.01 * all_leaks / all_moves) : 0;
  }
};

// 0 in a lane that has nothing left to solve.
Lanes ratio(const Lanes& a, const Lanes& b) {
  return Lanes::of([&](int i) { return b[i] == 0 ? 0 : a[i] / b[i]; });
}

double squared_norm(const Lanes& pack) {
  double sum = 0;
  for (int i = 0; i < RowBlock<>::lanes; ++i) sum += pack[i] * pack[i];
  return sum;
}

class LaneSolver {
 public:
  LaneSolver(const OrderedChain& chain, Team& team)
      : moves_(chain.moves), tolerance_(chain.tolerance), team_(team), n_(moves_.rows()) {}

  // Turns rewards of at most 1 into values. False if that would take too long.
  bool solve(Vector<Lanes>& x) {
    for (auto* vector : {&residual_, &shadow_, &direction_, &image_, &correction_, &swept_}) vector->resize(n_);
    bool solved = false;
    with_wide_vectors([&] { solved = iterate(x); });
    return solved;
  }

 private:
  Lanes ahead(Index i, const Lanes* x) const {
    Lanes even{}, odd{};
    Index k = moves_.first[i];
    const Count last = length(moves_.column) - 1;
    for (; k + 1 < moves_.first[i + 1]; k += 2) {
      prefetch(x + moves_.column[std::min(Count{k} + 32, last)]);
      prefetch(x + moves_.column[std::min(Count{k} + 33, last)]);
      even = even + moves_.entry[k] * x[moves_.column[k]];
      odd = odd + moves_.entry[k + 1] * x[moves_.column[k + 1]];
    }
    if (k < moves_.first[i + 1]) even = even + moves_.entry[k] * x[moves_.column[k]];
    return even + odd;
  }

  // The preconditioned system: what an unpaid sweep takes away from `from`.
  void multiply(const Vector<Lanes>& from, Vector<Lanes>& to) {
    std::ranges::copy(from, swept_.begin());
    for (Index i = 0; i < n_; ++i) {
      swept_[i] = ahead(i, swept_.data());
      to[i] = from[i] - swept_[i];
    }
  }

  Lanes dot(const Vector<Lanes>& a, const Vector<Lanes>& b) const {
    Lanes sum{};
    for (Index i = 0; i < n_; ++i) sum = sum + a[i] * b[i];
    return sum;
  }

  // Each state is held to its own scale, as values may differ by many powers of ten.
  bool has_converged(const Vector<Lanes>& x) const {
    for (Index i = 0; i < n_; ++i) {
      if (!(squared_norm(residual_[i]) <= tolerance_ * tolerance_ * squared_norm(x[i]) + 1e-26)) return false;
    }
    return true;
  }

  bool iterate(Vector<Lanes>& x) {
    std::ranges::fill(residual_, Lanes{});
    for (Index i = 0; i < n_; ++i) residual_[i] = x[i] + ahead(i, residual_.data());
    std::ranges::fill(x, Lanes{});
    shadow_ = residual_;
    direction_ = residual_;
    Lanes rho = dot(shadow_, residual_);
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      team_.check();
      multiply(direction_, image_);
      const Lanes alpha = ratio(rho, dot(shadow_, image_));
      for (Index i = 0; i < n_; ++i) {
        x[i] = x[i] + alpha * direction_[i];
        residual_[i] = residual_[i] - alpha * image_[i];
      }
      if (has_converged(x)) return true;
      multiply(residual_, correction_);
      const Lanes omega = ratio(dot(correction_, residual_), dot(correction_, correction_));
      for (Index i = 0; i < n_; ++i) {
        x[i] = x[i] + omega * residual_[i];
        residual_[i] = residual_[i] - omega * correction_[i];
      }
      if (has_converged(x)) return true;
      const Lanes next_rho = dot(shadow_, residual_);
      const Lanes beta = ratio(next_rho, rho) * ratio(alpha, omega);
      for (Index i = 0; i < n_; ++i) direction_[i] = residual_[i] + beta * (direction_[i] - omega * image_[i]);
      rho = next_rho;
    }
    return false;
  }

  const Matrix& moves_;
  double tolerance_;
  Team& team_;
  Index n_;
  Vector<Lanes> residual_, shadow_, direction_, image_, correction_, swept_;
};

// Solves the blocks of one task. Once the lanes have failed, the task's other blocks do not try them.
class BlockSolver {
 public:
  BlockSolver(const OrderedChain& chain, Team& team)
      : chain_(chain), n_(chain.moves.rows()), context_{team, nullptr}, lanes_(chain, team), x_(n_) {
    if (Elimination::suits(chain.moves)) give_up_lanes();
  }

  void solve(const RowBlock<>& block, const double* rewards, double* values) {
    double size = read(block, rewards);
    if (!single_ && !lanes_.solve(x_)) {
      give_up_lanes();
      size = read(block, rewards);
    }
    for (int lane = 0; single_ && lane < block.size(); ++lane) solve_alone(lane);
    for (Index i = 0; i < n_; ++i) block.write(size * x_[i], values, n_, chain_.states[i]);
  }

 private:
  // Scales the rewards to at most 1, so that their squares stay in range, and returns the scale.
  double read(const RowBlock<>& block, const double* rewards) {
    const double size =
        largest_magnitude({rewards + block.first() * n_, rewards + (block.first() + block.size()) * n_});
    const double scale = size > 1e-300 ? 1 / size : 0;
    for (Index i = 0; i < n_; ++i) x_[i] = (scale * chain_.stay[i]) * block.read(rewards, n_, chain_.states[i]);
    return size;
  }

  void give_up_lanes() {
    single_.emplace(context_);
    single_->begin_component(n_, 0);
    single_->rewrite() = chain_.moves;
    single_->skip_needless_sweeps();
  }

  void solve_alone(int lane) {
    Vector<double> b(n_), x(n_, 0.0);
    for (Index i = 0; i < n_; ++i) b[i] = x_[i][lane];
    const bool solved = single_->solve(b, x, chain_.tolerance / 100 * largest_magnitude(b));
    for (Index i = 0; i < n_; ++i) x_[i][lane] = solved ? x[i] : std::numeric_limits<double>::quiet_NaN();
  }

  const OrderedChain& chain_;
  Index n_;
  Context context_;
  LaneSolver lanes_;
  std::optional<LinearSolver> single_;
  Vector<Lanes> x_;
};

}  // namespace

Vector<double> solve_many(const Table& table, double gamma, View<double> rewards, Count rows, Team& team) {
  const OrderedChain chain(table, gamma, team);
  Vector<double> values(rewards.size());
  const Count blocks = RowBlock<>::blocks_in(rows), tasks = team.parts(blocks, 1);
  const Count grain = std::max((blocks + tasks - 1) / tasks, 1 + (Count{1} << 12) / (length(table.target) + 1));
  team.ranges(blocks, grain, [&](Count begin, Count end) {
    BlockSolver solver(chain, team);
    for (Count block = begin; block < end; ++block) solver.solve({block, rows}, rewards.data(), values.data());
  });
  return values;
}

}  // namespace prl
