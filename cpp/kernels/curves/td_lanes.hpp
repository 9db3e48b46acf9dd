#pragma once

#include "kernels/curves/learners.hpp"

namespace prl {

// Adds learners that run the experiment's TD options column by column, in the widest vectors the processor has.
void add_td_learners(const Experiment& experiment, Team& team, std::vector<std::unique_ptr<Learner>>& learners);

}  // namespace prl
