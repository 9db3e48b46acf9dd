#include "kernels/solve/reduction.hpp"

namespace prl {

Reduction reduce(const Problem& problem, const Predecessors& before, const Mask& keep, View<Index> merged_into,
                 View<Index> may_stop) {
  const auto merged = [&](Index state) { return ends(state) || merged_into.empty() ? state : merged_into[state]; };
  Lists pairs = collect(problem.n_states(), [&](const auto& put) {
    for (const Index s : may_stop) put(s, no_pair);
    for (Index pair = 0; pair < problem.n_pairs(); ++pair) {
      if (keep[pair]) put(merged(before.owner[pair]), pair);
    }
  });
  Reduction result{{}, std::move(pairs.node)};
  Problem& reduced = result.problem;
  auto& own = reduced.own;
  reduced.gamma = problem.gamma;
  own.first_pair = std::move(pairs.first);
  own.first_outcome.assign(1, 0);
  for (const Index pair : result.source) {
    if (pair == no_pair) {
      own.target.push_back(-1);
      own.weight.push_back(1);
      reduced.norm.push_back(1);
      reduced.pay.push_back({0, 0});
    } else {
      for (Index k = problem.first_outcome[pair]; k < problem.first_outcome[pair + 1]; ++k) {
        own.target.push_back(merged(problem.target[k]));
        own.weight.push_back(problem.weight[k]);
      }
      reduced.norm.push_back(problem.norm[pair]);
      reduced.pay.push_back(problem.pay[pair]);
    }
    own.first_outcome.push_back(static_cast<Index>(own.target.size()));
  }
  reduced.view_own();
  return result;
}

}  // namespace prl
