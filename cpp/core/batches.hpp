#pragma once

#include <cstring>

#include "core/arrays.hpp"
#include "core/team.hpp"

namespace prl {

inline constexpr Count batch_size = 256;

// Calls `body(first_step, size, targets)` on consecutive batches of the steps in [begin, end).
// A log stores no next states. Spelling them out here keeps the episodes' ends, which
// a processor cannot predict, out of the callers' loops.
// `last_as` may turn each episode's last target into something else.
template <class Body, class LastAs = std::identity>
void for_each_batch(const Steps& steps, Count begin, Count end, Team& team, const Body& body,
                    const LastAs& last_as = {}) {
  Index targets[batch_size];
  CancellationPoll poll(team);
  Count episode = steps.episode_of(begin);
  for (Count first = begin; first < end; first += batch_size) {
    const Count size = std::min(batch_size, end - first);
    std::memcpy(targets, steps.state.data() + first + 1, std::min(size, steps.size() - first - 1) * sizeof(Index));
    for (; episode < steps.episodes() && steps.offsets[episode + 1] <= first + size; ++episode) {
      targets[steps.offsets[episode + 1] - 1 - first] = last_as(steps.last[episode]);
    }
    body(first, size, static_cast<const Index*>(targets));
    poll(size);
  }
}

// Calls `step(position, target)` for each step with a recorded outcome, and `finish()` after each episode.
template <class Step, class Finish>
void for_each_step(const Steps& steps, const Step& step, const Finish& finish) {
  for (Count episode = 0; episode < steps.episodes(); ++episode) {
    const Count last = steps.offsets[episode + 1] - 1;
    for (Count t = steps.offsets[episode]; t < last; ++t) step(t, steps.state[t + 1]);
    if (steps.last[episode] != steps.n_states) step(last, steps.last[episode]);
    finish();
  }
}

}  // namespace prl
