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
  result.copy_pairs(problem, std::move(pairs.first), merged);
  return result;
}

}  // namespace prl
