#include "kernels/solve/problem.hpp"

namespace prl {

Problem problem_of(const Table& table, double gamma, Team& team) {
  Problem problem;
  problem.gamma = gamma;
  problem.first_pair = table.first_pair;
  problem.first_outcome = table.first_outcome;
  problem.target = table.target;
  problem.weight = table.weight;
  problem.norm.resize(table.n_pairs());
  problem.pay.resize(table.n_pairs());
  team.ranges(table.n_states(), problem.grain(), [&](Count begin, Count end) {
    for (Index pair = table.first_pair[begin]; pair < table.first_pair[end]; ++pair) {
      double total = 0, mean = 0, size = 0;
      for (Index k = table.first_outcome[pair]; k < table.first_outcome[pair + 1]; ++k) {
        const double paid = table.weight[k] * table.reward[k];
        total += table.weight[k];
        mean += paid;
        size += std::abs(paid);
      }
      const double norm = 1 / total;
      problem.norm[pair] = norm;
      problem.pay[pair] = {mean * norm, size * norm};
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
  team.ranges(choices.size(), chain.grain(), [&](Count begin, Count end) {
    for (Count s = begin; s < end; ++s) {
      Index at = first[s];
      if (at == first[s + 1]) continue;
      double total = 0, mean = 0, size = 0;
      for_each_outcome(table, choices, s, [&](Index, Index k, double probability) {
        own.target[at] = table.target[k];
        own.weight[at++] = probability;
        total += probability;
        mean += probability * table.reward[k];
        size += std::abs(probability * table.reward[k]);
      });
      const double norm = 1 / total;
      chain.norm[own.first_pair[s]] = norm;
      chain.pay[own.first_pair[s]] = {mean * norm, size * norm};
    }
  });
  return chain;
}

}  // namespace prl
