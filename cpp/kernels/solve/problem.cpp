#include "kernels/solve/problem.hpp"

#include "core/dispatch.hpp"
#include "core/pack.hpp"

namespace prl {
namespace {

constexpr int lanes = 8;
using Lanes = Pack<lanes>;

struct PaySums {
  double total = 0, mean = 0, size = 0;

  void add(double weight, double reward) {
    total += weight;
    mean += weight * reward;
    size += std::abs(weight * reward);
  }
};

PaySums sum_long_pay(const double* weight, const double* reward, Index n) {
  PaySums sums;
  with_wide_vectors([&] {
    Lanes total{}, mean{}, size{};
    Index k = 0;
    for (; k + lanes <= n; k += lanes) {
      const Lanes weights = Lanes::load(weight + k), paid = weights * Lanes::load(reward + k);
      total = total + weights;
      mean = mean + paid;
      size = size + paid.magnitudes();
    }
    sums = {total.sum(), mean.sum(), size.sum()};
    for (; k < n; ++k) sums.add(weight[k], reward[k]);
  });
  return sums;
}

Index length_of_run(View<Index> targets) {
  Index k = 0;
  with_wide_vectors([&] {
    for (; !ends(targets[0]) && k + 16 <= length(targets); k += 16) {
      unsigned differs = 0;
      for (Index i = k; i < k + 16; ++i)
        differs |= static_cast<unsigned>(targets[i]) ^ (targets[0] + static_cast<unsigned>(i));
      if (differs) break;
    }
  });
  while (k > 0 && k < length(targets) && targets[k] == targets[0] + k) ++k;
  return k / lanes * lanes;
}

void find_run(Problem& problem, Index pair) {
  if (!problem.run.empty()) problem.run[pair] = length_of_run(problem.targets(pair));
}

void make_room_for_runs(Problem& problem) {
  if (length(problem.target) >= long_row * Count{problem.n_pairs()}) problem.run.assign(problem.n_pairs(), 0);
}

}  // namespace

LongSum sum_long_row(const Problem& problem, Index pair, const double* value, double here) {
  const Index *target = problem.targets(pair).data(), n = static_cast<Index>(problem.targets(pair).size());
  const Index run = problem.run.empty() ? 0 : problem.run[pair];
  const double* weight = problem.weight.data() + problem.first_outcome[pair];
  const auto room = static_cast<Index>(problem.weight.data() + problem.weight.size() - weight);
  LongSum sum{};
  with_wide_vectors([&] {
    Lanes change{}, magnitude{};
    const auto add = [&](Index k, const Lanes& ahead) {
      const Lanes term = Lanes::load(weight + k) * (-here + ahead);
      change = change + term;
      magnitude = magnitude + term.magnitudes();
    };
    Index k = 0;
    for (; k < run; k += lanes) {
      prefetch(weight + std::min(k + 32 * lanes, room));
      add(k, Lanes::load(value + target[0] + k));
    }
    for (; k + lanes <= n; k += lanes) add(k, Lanes::of([&](int i) { return value[value_slot(target[k + i])]; }));
    sum = {change.sum(), magnitude.sum()};
    for (; k < n; ++k) {
      const double term = weight[k] * (value[value_slot(target[k])] - here);
      sum = {sum.change + term, sum.magnitude + std::abs(term)};
    }
  });
  return sum;
}

Problem problem_of(const Table& table, double gamma, Team& team) {
  Problem problem;
  problem.gamma = gamma;
  problem.first_pair = table.first_pair;
  problem.first_outcome = table.first_outcome;
  problem.target = table.target;
  problem.weight = table.weight;
  problem.norm.resize(table.n_pairs());
  problem.pay.resize(table.n_pairs());
  make_room_for_runs(problem);
  team.ranges(table.n_states(), problem.grain(), [&](Count begin, Count end) {
    for (Index pair = table.first_pair[begin]; pair < table.first_pair[end]; ++pair) {
      const Index first = table.first_outcome[pair], n = table.first_outcome[pair + 1] - first;
      PaySums sums;
      if (n >= long_row) {
        sums = sum_long_pay(&table.weight[first], &table.reward[first], n);
        find_run(problem, pair);
      } else {
        for (Index k = first; k < first + n; ++k) sums.add(table.weight[k], table.reward[k]);
      }
      const double norm = 1 / sums.total;
      problem.norm[pair] = norm;
      problem.pay[pair] = {sums.mean * norm, sums.size * norm};
    }
  });
  return problem;
}

Problem chain_of(const Table& table, const Choices& choices, double gamma, Team& team) {
  Problem chain;
  chain.gamma = gamma;
  const Vector<Index> first = mixed_rows(table, choices);
  auto& own = chain.own;
  own.first_pair.reserve(first.size());
  own.first_outcome.reserve(first.size());
  for (Index s = 0; s <= choices.size(); ++s) {
    own.first_pair.push_back(static_cast<Index>(own.first_outcome.size()));
    if (s == choices.size() || first[s] < first[s + 1]) own.first_outcome.push_back(first[s]);
  }
  own.target.resize(first.back());
  own.weight.resize(first.back());
  chain.view_own();
  chain.norm.resize(chain.n_pairs());
  chain.pay.resize(chain.n_pairs());
  make_room_for_runs(chain);
  team.ranges(choices.size(), chain.grain(), [&](Count begin, Count end) {
    for (Count s = begin; s < end; ++s) {
      Index at = first[s];
      if (at == first[s + 1]) continue;
      PaySums sums;
      for_each_outcome(table, choices, s, [&](Index, Index k, double probability) {
        own.target[at] = table.target[k];
        own.weight[at++] = probability;
        sums.add(probability, table.reward[k]);
      });
      find_run(chain, own.first_pair[s]);
      const double norm = 1 / sums.total;
      chain.norm[own.first_pair[s]] = norm;
      chain.pay[own.first_pair[s]] = {sums.mean * norm, sums.size * norm};
    }
  });
  return chain;
}

}  // namespace prl
