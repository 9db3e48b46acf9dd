#include "kernels/solve/proof.hpp"

namespace prl {
namespace {

// Covers underflow, and makes the inequalities strict.
constexpr double tiny = 1e-300;

// Keeps a NaN, so that an overflow can never pass for a proof.
double larger_or_nan(double a, double b) { return a < b || std::isnan(b) ? b : a; }

}  // namespace

Proof::Proof(const Problem& problem, const Solution& solution, Team& team)
    : problem_(problem),
      solution_(solution),
      team_(team),
      grain_(problem.grain()),
      excess_(problem.n_pairs()),
      flat_(problem.n_states()),
      steps_(problem.n_states()) {}

// Stores how far each pair may beat its state's value or, for the chosen pair, miss it either way. Returns the most.
double Proof::measure(View<Index> states) {
  // A gamma such as 0.99 is itself rounded, and the bound holds for the decimal too.
  const double gamma_rounding = problem_.gamma < 1 ? ulp / 2 : 0;
  const double* value = solution_.value.data();
  const auto worst_in = [&](Count begin, Count end) {
    double worst = 0;
    for (const Index s : states.subspan(begin, end - begin)) {
      const double slack = gamma_rounding * std::abs(value[s]) + tiny;
      for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
        const auto [gain, error] = advantage<true>(problem_, pair, problem_.pay[pair], value, value[s]);
        excess_[pair] = (pair == solution_.policy[s] ? std::abs(gain) : gain) + (error + slack);
        worst = larger_or_nan(worst, excess_[pair]);
      }
    }
    return worst;
  };
  return team_.reduce(length(states), grain_, 0.0, worst_in, larger_or_nan);
}

// Finds c such that c times the shape's expected fall exceeds every pair's excess, and returns c times the shape's
// height.
double Proof::bound_along(const Values& shape, View<Index> states) const {
  const auto fall = [&](Index s, Index pair) {
    const auto [rise, error] = advantage<true>(problem_, pair, {}, shape.data(), shape[s]);
    return -rise - error;
  };
  const auto largest = [&](const auto& of_pair) {
    const auto largest_in = [&](Count begin, Count end) {
      double most = 0;
      for (const Index s : states.subspan(begin, end - begin)) {
        for (Index pair = problem_.first_pair[s]; pair < problem_.first_pair[s + 1]; ++pair) {
          most = larger_or_nan(most, of_pair(s, pair));
        }
      }
      return most;
    };
    return team_.reduce(length(states), grain_, 0.0, largest_in, larger_or_nan);
  };
  constexpr double round_up = 1 + 8 * ulp;
  double height = 0;
  for (const Index s : states) height = shape[s] >= 0 ? std::max(height, shape[s]) : infinity;
  const double factor = round_up * largest([&](Index s, Index pair) {
                          if (excess_[pair] < 0) return 0.0;
                          const double drop = fall(s, pair);
                          return drop > 0 ? (excess_[pair] + tiny) / drop : infinity;
                        });
  const double bound = round_up * factor * height;
  if (!(bound < infinity)) return infinity;
  // The shape can rise by no more than its height, so pairs that lose more than the bound need no look.
  const double violation = largest([&](Index s, Index pair) -> double {
    return excess_[pair] < 0 && excess_[pair] >= -2 * bound &&
           !(excess_[pair] < round_up * factor * std::min(fall(s, pair), 0.0));
  });
  return violation > 0 ? infinity : bound;
}

double Proof::flat_bound(View<Index> states) {
  for (const Index s : states) flat_[s] = 1;
  // Without a discount it falls only where a step may leave, which the first few states tend to show.
  const auto stays = [&](Index s) {
    const Index pair = solution_.policy[s];
    return pair != no_pair &&
           std::ranges::all_of(problem_.targets(pair), [&](Index to) { return flat_[value_slot(to)] > 0; });
  };
  const bool is_hopeless =
      problem_.gamma == 1 && std::ranges::any_of(states.first(std::min<std::size_t>(states.size(), 16)), stays);
  const double bound = is_hopeless ? infinity : bound_along(flat_, states);
  for (const Index s : states) flat_[s] = 0;
  return bound;
}

double Proof::drive(Method& method, View<Index> states, double budget) {
  const double decay = 1 - problem_.gamma;
  double residual = budget * (decay > 0 ? decay / 2 : 1.0 / 128), bound = infinity;
  bool has_steps = false;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const Method::Progress progress = method.approach(residual);
    const double worst = measure(states);
    bound = infinity;
    if (!(worst < infinity)) break;
    // With a discount, any flat shape falls by at least 1 - gamma on every step.
    if (decay > 0) bound = worst / decay * (1 + 8 * ulp);
    if (bound <= budget || progress == Method::Progress::gave_up) break;
    const double shaped = has_steps ? bound_along(steps_, states) : flat_bound(states);
    bound = std::min(bound, shaped);
    if (bound <= budget) break;
    if (!has_steps || shaped == infinity) {
      has_steps = method.count_steps(excess_, {1}, steps_);
      if (has_steps) bound = std::min(bound, bound_along(steps_, states));
    }
    const bool at_rounding = progress == Method::Progress::at_rounding;
    // Often only a few states have the worst excess, and charging each state its own proves much more.
    if (at_rounding && bound > 100 * budget && bound < infinity && method.count_steps(excess_, {1.0 / 256}, steps_)) {
      bound = std::min(bound, bound_along(steps_, states));
    }
    if (bound <= budget || at_rounding) break;
    residual = std::min(residual, worst) * (bound < infinity ? budget / bound / 4 : 1e-4);
  }
  for (const Index s : states) steps_[s] = 0;
  return bound;
}

}  // namespace prl
