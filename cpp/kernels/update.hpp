// The pieces of a temporal-difference update, shared by every learner.
#pragma once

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

// `Value` is a number, or a pack of numbers that learn side by side.
template <class Value>
Value td_error(const Value& here, double reward, double gamma, const Value& ahead) {
  return reward + gamma * ahead - here;
}

// Accumulating eligibility traces. Only live ones are stored, so a step costs nothing for the rest.
class Traces {
 public:
  explicit Traces(Count size) : place_(size, -1) {}

  Count live() const { return length(live_); }

  void add(Index owner, double amount) {
    if (place_[owner] < 0) {
      place_[owner] = static_cast<Index>(live_.size());
      live_.push_back({owner, 0.0});
    }
    live_[place_[owner]].weight += amount;
  }

  // Calls `credit(owner, weight)` for each trace, then lets it fade.
  template <class Credit>
  void spend(double decay, const Credit& credit) {
    for (Count i = live(); i-- > 0;) {
      Trace& trace = live_[i];
      credit(trace.owner, trace.weight);
      trace.weight *= decay;
      if (trace.weight < negligible && trace.weight > -negligible) [[unlikely]] {
        place_[live_.back().owner] = static_cast<Index>(i);
        place_[trace.owner] = -1;
        trace = live_.back();
        live_.pop_back();
      }
    }
  }

  void clear() {
    for (const Trace& trace : live_) place_[trace.owner] = -1;
    live_.clear();
  }

 private:
  static constexpr double negligible = 0x1p-53;
  struct Trace {
    Index owner;
    double weight;
  };
  Vector<Index> place_;
  Vector<Trace> live_;
};

// One step of tabular TD(0). `value[-1]` is zero.
template <class Value>
void td_step(Value* value, Index state, double reward, Index target, double gamma, const Value& alpha) {
  value[state] = value[state] + alpha * td_error(value[state], reward, gamma, value[value_slot(target)]);
}

// One step of tabular TD(lambda). `alpha[s]` is the step size of the latest visit to s.
template <class Value>
void td_step(Value* value, Index state, double reward, Index target, double gamma, const Value* alpha, double lam,
             Traces& traces) {
  const Value error = td_error(value[state], reward, gamma, value[value_slot(target)]);
  traces.add(state, 1.0);
  traces.spend(gamma * lam, [&](Index s, double weight) { value[s] = value[s] + weight * alpha[s] * error; });
}

}  // namespace prl
