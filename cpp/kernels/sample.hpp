#pragma once

#include <optional>

#include "kernels/walk.hpp"

namespace prl {

struct Sample {
  Vector<Count> offsets;
  Vector<Index> state;
  Vector<std::uint8_t> narrow_action;
  Vector<Index> wide_action;
  Vector<double> reward;
  Vector<Index> last;
};

// Nothing, if the episodes take more than `step_limit` steps in all.
std::optional<Sample> sample(const World& world, Count episodes, Index n_actions, Count step_limit, Team& team);

}  // namespace prl
