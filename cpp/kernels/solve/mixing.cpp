#include "kernels/solve/mixing.hpp"

#include "kernels/solve/action_elimination.hpp"
#include "kernels/solve/linear.hpp"

namespace prl {
namespace {

struct Sweep {
  double residual = 0, size = 0;
  Count switched = 0;
};

struct Change {
  double sum = 0;
  float largest = 0;
};

}  // namespace

FastMixing::FastMixing(const Problem& problem, Solution& solution, Team& team)
    : problem_(problem),
      solution_(solution),
      team_(team),
      grain_(problem.grain()),
      residual_(problem.n_states()),
      extracted_(problem.n_states(), no_pair),
      first_(problem.n_states() + 1, 0),
      leak_(problem.n_states(), 1.0F) {
  // Room for each state's longest pair, so that a change of policy rewrites only its own rows.
  for (Index s = 0; s < problem.n_states(); ++s) {
    Index longest = 0;
    for (Index pair = problem.first_pair[s]; pair < problem.first_pair[s + 1]; ++pair) {
      longest = std::max(longest, problem.first_outcome[pair + 1] - problem.first_outcome[pair]);
    }
    first_[s + 1] = first_[s] + longest;
    has_choice_ |= problem.first_pair[s + 1] - problem.first_pair[s] > 1;
  }
  const bool is_dense = first_.back() >= long_row * Count{problem.n_states()};
  if (is_dense || length(problem.target) >= 8 * Count{first_.back()})
    krylov_budget_ = (is_dense ? 200 : 40) * length(problem.target);
  mixes_slowly_ = is_dense;  // the problem's own rows are then faster than a copy
  if (!is_dense) entries_.resize(first_.back());
}

void FastMixing::extract(const Vector<Index>& policy) {
  const auto extract_rows = [&](Count begin, Count end) {
    double total_leak = 0;
    for (Count s = begin; s < end; ++s) {
      const Index pair = policy[s];
      if (s + 8 < end && policy[s + 8] != extracted_[s + 8]) problem_.fetch(policy[s + 8]);
      if (std::exchange(extracted_[s], pair) != pair) {
        const double norm = problem_.norm[pair];
        double ending = 0;
        Entry* entry = entries_.data() + first_[s];
        for (Index k = problem_.first_outcome[pair]; k < problem_.first_outcome[pair + 1]; ++k) {
          const Index target = problem_.target[k];
          ending += ends(target) * problem_.weight[k];
          *entry++ = {value_slot(target), static_cast<float>(problem_.gamma * norm * problem_.weight[k])};
        }
        std::fill(entry, entries_.data() + first_[s + 1], Entry{-1, 0});
        leak_[s] = static_cast<float>(1 - problem_.gamma + problem_.gamma * norm * ending);
      }
      if (pair != no_pair) total_leak += leak_[s];
    }
    return total_leak;
  };
  total_leak_ = team_.reduce(problem_.n_states(), grain_, 0.0, extract_rows, std::plus{});
}

// Solves the policy's equations for the residual, whose largest entry is `size`. The answer is kept
// as a constant plus a varying part, and the constant is chosen after each sweep to zero the mean residual.
bool FastMixing::correct(Values& value, double size, double reduction) {
  const Index n = problem_.n_states();
  if (!(total_leak_ > 0)) return false;
  const Count grain = 1 + (Count{1} << 15) * n / (length(entries_) + 1);
  const double acting = static_cast<double>(n - std::ranges::count(extracted_, no_pair));
  PaddedValues<float> varying(n), next(n);
  double constant = 0, allowed = infinity;
  const double unit = 1 / size;
  const auto sweep = [&](Count begin, Count end) {
    const float* from = varying.data();
    const Entry* entry = entries_.data() + first_[begin];
    Change change;
    for (Count s = begin; s < end; ++s) {
      const Entry* stop = entries_.data() + first_[s + 1];
      if (entry == stop) continue;

      float even = static_cast<float>(unit * residual_[s] - constant * leak_[s]), odd = 0;
      for (; entry + 1 < stop; entry += 2) {
        even += entry[0].probability * from[entry[0].column];
        odd += entry[1].probability * from[entry[1].column];
      }
      if (entry < stop) {
        even += entry->probability * from[entry->column];
        ++entry;
      }
      next[s] = even + odd;
      const float step = next[s] - from[s];
      change.sum += step;
      change.largest = std::max(change.largest, std::abs(step));
    }
    return change;
  };
  const auto add = [](Change a, Change b) { return Change{a.sum + b.sum, std::max(a.largest, b.largest)}; };
  for (int sweeps = 1;; ++sweeps) {
    team_.check();
    const Change change = team_.reduce(n, grain, Change{}, sweep, add);
    std::swap(varying, next);

    constant += change.sum * (1 / total_leak_ - 1 / acting);
    if (!std::isfinite(constant)) return false;
    if (change.largest <= reduction) break;
    // The first sweeps of a policy may be slow, but from then on the residual must keep falling.
    allowed = sweeps < 3 ? allowed : 0.85 * std::min<double>(allowed, 1.5 * change.largest);
    if (change.largest <= allowed) continue;
    if (change.largest > 1e-3) return false;
    break;
  }
  team_.ranges(n, 1 << 15, [&](Count begin, Count end) {
    for (Count s = begin; s < end; ++s) value[s] += extracted_[s] == no_pair ? 0 : size * (constant + varying[s]);
  });
  return true;
}

// The same by generalised conjugate residuals, on the problem's own rows. The first direction is the constant.
bool FastMixing::correct_by_krylov(const Vector<Index>& policy, Values& value, double size, double reduction) {
  const Index n = problem_.n_states();
  // One part a thread, so that its rows stay in that thread's cache.
  const Count grain = 1 + n / team_.parts(first_.back(), 1 << 15);
  Values padded(n);
  const auto apply = [&](View<double> move, std::span<double> effect) {
    std::ranges::copy(move, padded.data());
    team_.ranges(n, grain, [&](Count begin, Count end) {
      for (Count s = begin; s < end; ++s) {
        effect[s] = policy[s] == no_pair ? 0 : -advantage(problem_, policy[s], {}, padded.data(), padded[s]).value;
      }
    });
  };
  const auto constant = [&](View<double>, std::span<double> move) {
    for (Index s = 0; s < n; ++s) move[s] = policy[s] != no_pair;
  };
  const auto unchanged = [](View<double> residual, std::span<double> move) {
    std::ranges::copy(residual, move.begin());
  };
  Vector<double> correction(n, 0.0);
  for (double& entry : residual_) entry /= size;
  for (double before = infinity; largest_magnitude(residual_) > reduction;) {
    const double now = dot(residual_, residual_);
    if (!(now < before / 2)) return false;
    before = now;
    krylov_.restart();
    krylov_.step_with(apply, constant, correction, residual_);
    for (int step = 0; step < 40 && largest_magnitude(residual_) > reduction; ++step) {
      team_.check();
      krylov_budget_ -= first_.back() + Count{step} * n / 2;
      if (krylov_budget_ < 0) return false;
      krylov_.step_with(apply, unchanged, correction, residual_);
    }
  }
  add_scaled(value.states(), size, correction);
  return true;
}

template <class PayOf>
Method::Progress FastMixing::solve(const PayOf& pay_of, Values& value, Vector<Index>& policy, double goal) {
  bool is_zero = std::ranges::all_of(value.states(), [](double v) { return v == 0; });
  std::optional<ActionElimination> elimination;
  if (problem_.n_pairs() >= 6 * Count{problem_.n_states()}) elimination.emplace(problem_, value, team_);
  const auto improve = [&](Count begin, Count end) {
    Sweep sweep;
    for (Count s = begin; s < end; ++s) {
      const double here = value[s];
      const auto advantage_of = [&](Index pair) {
        return is_zero ? pay_of(pair) : advantage(problem_, pair, {pay_of(pair), 0}, value.data(), here).value;
      };
      const Index first = problem_.first_pair[s], stop = problem_.first_pair[s + 1];
      const Choice choice = elimination ? elimination->choose(static_cast<Index>(s), policy[s], goal / 4, advantage_of)
                                        : choose(first, stop, policy[s], goal / 4, advantage_of);
      sweep.switched += policy[s] != choice.pair;
      policy[s] = choice.pair;
      residual_[s] = choice.advantage;
      sweep.residual = std::max(sweep.residual, std::abs(choice.advantage));
      sweep.size = std::max(sweep.size, std::abs(value[s]));
    }
    return sweep;
  };
  const auto add = [](Sweep a, Sweep b) {
    return Sweep{std::max(a.residual, b.residual), std::max(a.size, b.size), a.switched + b.switched};
  };
  double allowed = infinity;
  while (!gave_up_) {
    if (elimination) elimination->follow(value);
    const Sweep sweep = team_.reduce(problem_.n_states(), grain_, Sweep{}, improve, add);
    is_zero = false;
    if (sweep.residual <= goal) return Progress::reached;
    if (sweep.residual <= 2 * ulp * sweep.size) return Progress::at_rounding;
    if (krylov_budget_ > 0) {
      krylov_budget_ -= length(problem_.target) / 2;
    } else if (!(sweep.residual < allowed)) {
      break;
    }
    allowed = std::min(allowed / 2, 4 * sweep.residual);
    // The less settled the policy, the less it is worth evaluating well.
    const double unsettled = has_choice_ * static_cast<double>(sweep.switched) / problem_.n_states();
    const double reduction = std::max({std::min(unsettled, 0.1), goal / sweep.residual / 2, 4e-6});
    if (!mixes_slowly_) {
      extract(policy);
      mixes_slowly_ = !correct(value, sweep.residual, reduction);
    }
    gave_up_ = mixes_slowly_ && (krylov_budget_ <= 0 || !correct_by_krylov(policy, value, sweep.residual, reduction));
    // The proof's own sweep will check the last correction.
    if (!gave_up_ && !unsettled && reduction * sweep.residual <= goal && goal > 8 * ulp * sweep.size && sweep.size > 0)
      return Progress::reached;
  }
  gave_up_ = true;
  return Progress::gave_up;
}

Method::Progress FastMixing::approach(double residual) {
  return solve([&](Index pair) { return problem_.pay[pair].mean; }, solution_.value, solution_.policy, residual);
}

bool FastMixing::count_steps(View<double> excess, StepPay step_pay, Values& steps) {
  const double worst = std::ranges::max(excess);
  Vector<Index> policy = solution_.policy;
  return solve([&](Index pair) { return step_pay(excess[pair], worst); }, steps, policy, step_pay.residual()) ==
         Progress::reached;
}

}  // namespace prl
