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

// Accumulating eligibility traces. Only live ones are stored, so a step costs nothing for the rest.
class Traces {
 public:
  explicit Traces(Count size) : place_(size, -1), owner_(size + 1), weight_(size + 1) {}

  Count live() const { return live_; }

  void add(Index owner, double amount) {
    const bool is_new = place_[owner] < 0;
    const Index place = is_new ? live_ : place_[owner];
    place_[owner] = place;
    owner_[live_] = owner;
    weight_[live_] = 0;
    live_ += is_new;
    weight_[place] += amount;
    faintest_ = std::min(faintest_, std::abs(weight_[place]));
  }

  // Calls `credit(owner, weight)` for each trace, then lets it fade.
  template <class Credit>
  void spend(double decay, const Credit& credit) {
    const Index* owner = owner_.data();
    double* weight = weight_.data();
    for (Index i = 0, n = live_; i < n; ++i) {
      const double trace = weight[i];
      weight[i] = trace * decay;
      credit(owner[i], trace);
    }
    faintest_ *= decay;
    if (faintest_ < negligible) drop_negligible();
  }

  void clear() {
    for (Index i = 0; i < live_; ++i) place_[owner_[i]] = -1;
    live_ = 0;
    faintest_ = 1;
  }

  void fetch(Index owner) const { prefetch(&place_[owner]); }

 private:
  void drop_negligible() {
    faintest_ = 1;
    for (Index i = live_; i-- > 0;) {
      if (std::abs(weight_[i]) >= negligible) {
        faintest_ = std::min(faintest_, std::abs(weight_[i]));
        continue;
      }
      --live_;
      place_[owner_[live_]] = i;
      place_[owner_[i]] = -1;
      owner_[i] = owner_[live_];
      weight_[i] = weight_[live_];
    }
  }

  static constexpr double negligible = 0x1p-53;
  Vector<Index> place_, owner_;
  Vector<double> weight_;
  Index live_ = 0;
  double faintest_ = 1;  // no live trace is smaller
};

// One step of tabular TD(0). `ahead` is the target's `value_slot`.
template <class Value>
void td_step(Value* value, Index state, double reward, Index ahead, double gamma, const Value& alpha) {
  const Value here = value[state];
  value[state] = here + alpha * td_error(here, reward, gamma, value[ahead]);
}

// One step of tabular TD(lambda). `alpha_of(s)` is the step size of the latest visit to s.
template <class Value, class AlphaOf>
void td_step(Value* value, Index state, double reward, Index ahead, double gamma, const AlphaOf& alpha_of, double lam,
             Traces& traces) {
  const Value error = td_error(value[state], reward, gamma, value[ahead]);
  traces.add(state, 1.0);
  traces.spend(gamma * lam, [=](Index s, double weight) { value[s] = value[s] + weight * (alpha_of(s) * error); });
}

}  // namespace prl
