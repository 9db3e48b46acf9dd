// The pieces of a temporal-difference update, shared by every learner.
#pragma once

#include <cmath>
#include <stdexcept>

#include "core/arrays.hpp"

namespace prl {

// A table of step sizes was too short. Python extends it and calls again.
struct ShortSchedule : std::runtime_error {
  ShortSchedule() : std::runtime_error("a state was visited more often than the step sizes allow for") {}
};

struct StepSize {
  double constant, harmonic;
  View<double> table;

  bool is_constant() const { return harmonic == 0 && table.empty(); }

  double operator()(Count visit) const {
    if (harmonic != 0) return harmonic / (harmonic - 1 + static_cast<double>(visit));
    if (table.empty()) return constant;
    if (visit > length(table)) throw ShortSchedule();
    return table[visit - 1];
  }
};

// `Value` is a number, or a pack of numbers that learn column by column.
template <class Value>
Value td_error(const Value& here, double reward, double gamma, const Value& ahead) {
  return reward + gamma * ahead - here;
}

template <class Value>
Value td_update(const Value& here, double reward, double gamma, const Value& ahead, const Value& alpha) {
  return here + alpha * td_error(here, reward, gamma, ahead);
}

// One step of tabular TD(0). `ahead` is the target's `value_slot`.
template <class Value>
void td_step(Value* value, Index state, double reward, Index ahead, double gamma, const Value& alpha) {
  value[state] = td_update(value[state], reward, gamma, value[ahead], alpha);
}

}  // namespace prl
