// TD(lambda) (Sutton and Barto, chapter 12). `Value` is a number, or a pack of numbers that learn side by side.
#pragma once

#include "kernels/update.hpp"

namespace prl {

enum class TraceKind { dutch, accumulating, replacing };

inline constexpr double negligible_trace = 0x1p-53;

// Eligibility traces. Only live ones are stored, so a step costs nothing for the rest.
class SparseTraces {
 public:
  explicit SparseTraces(Count size) : place_(size, -1), owner_(size + 1), weight_(size + 1) {}

  Count live() const { return live_; }

  void add(Index owner, double amount, bool replaces = false) {
    const bool is_new = place_[owner] < 0;
    const Index place = is_new ? live_ : place_[owner];
    place_[owner] = place;
    owner_[live_] = owner;
    weight_[live_] = 0;
    live_ += is_new;
    weight_[place] = replaces ? amount : weight_[place] + amount;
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
    if (faintest_ < negligible_trace) drop_negligible();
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
      if (std::abs(weight_[i]) >= negligible_trace) {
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

  Vector<Index> place_, owner_;
  Vector<double> weight_;
  Index live_ = 0;
  double faintest_ = 1;  // no live trace is smaller
};

// With accumulating or replacing traces. A state learns at the step size of its latest visit.
template <class Value>
class ClassicTd {
 public:
  ClassicTd(Value* value, Count n_states, double lam, TraceKind kind)
      : value_(value), lam_(lam), replaces_(kind == TraceKind::replacing), traces_(n_states), alpha_(n_states) {}

  Value operator[](Index state) const { return value_[state]; }
  Count work() const { return 1 + traces_.live(); }

  void fetch(Index state) const {
    prefetch(value_ + state);
    prefetch(&alpha_[state]);
    traces_.fetch(state);
  }

  void step(Index state, double reward, Index ahead, double gamma, const Value& alpha) {
    const Value error = td_error(value_[state], reward, gamma, value_[ahead]);
    alpha_[state] = alpha;
    traces_.add(state, 1.0, replaces_);
    traces_.spend(gamma * lam_, [error, value = value_, alphas = alpha_.data()](Index s, double weight) {
      value[s] = value[s] + weight * (alphas[s] * error);
    });
  }

  void end_episode() { traces_.clear(); }

 private:
  Value* value_;
  double lam_;
  bool replaces_;
  SparseTraces traces_;
  std::vector<Value> alpha_;
};

// With dutch traces (van Seijen et al., 2016). Between visits all traces fade alike, so the faded errors are summed
// once for all states, and a state collects its part when it is next needed.
template <class Value>
class TrueOnlineTd {
 public:
  TrueOnlineTd(Value* value, Count n_states, double lam, TraceKind)
      : value_(value), lam_(lam), traces_(n_states + 1, Trace{}), live_(n_states + 1) {}

  // `state` may be the `value_slot` of an ending.
  Value operator[](Index state) const {
    return value_[state] + traces_[state + 1].weight * (errors_ - traces_[state + 1].collected);
  }
  Count work() const { return 4; }

  void fetch(Index state) const {
    prefetch(value_ + state);
    prefetch(&traces_[state + 1]);
  }

  void step(Index state, double reward, Index ahead, double gamma, const Value& alpha) {
    const Value here = (*this)[state], next = (*this)[ahead], baseline = is_under_way_ ? expected_ : here;
    Trace& trace = traces_[state + 1];
    const Value faded = fading_ * trace.weight;
    live_[n_live_] = state;
    n_live_ += trace.freshness == 0;
    trace = {(1 / fading_) * (faded + (alpha - alpha * faded)), errors_, 1 / fading_};
    value_[state] = here + alpha * (baseline - here);
    errors_ = errors_ + fading_ * td_error(baseline, reward, gamma, next);
    expected_ = next;
    is_under_way_ = true;
    fading_ *= gamma * lam_;
    if (fading_ < most_fading) collect();
  }

  void end_episode() {
    fading_ = 0;
    is_under_way_ = false;
    collect();
  }

 private:
  // The sum of the errors loses as many bits as the traces have faded by.
  static constexpr double most_fading = 0x1p-8;

  // `weight` and `freshness` are to be multiplied by `fading_`. The latter is what is left of the latest visit.
  struct Trace {
    Value weight, collected;
    double freshness;
  };

  void collect() {
    Index kept = 0;
    for (const Index state : View<Index>(live_).first(n_live_)) {
      Trace& trace = traces_[state + 1];
      const double factor = fading_ * trace.freshness < negligible_trace ? 0 : fading_;
      value_[state] = (*this)[state];
      trace = {factor * trace.weight, Value{}, factor * trace.freshness};
      live_[kept] = state;
      kept += factor > 0;
    }
    n_live_ = kept;
    errors_ = Value{};
    fading_ = 1;
  }

  Value* value_;
  double lam_, fading_ = 1;
  Value errors_{}, expected_{};  // the latter: the present state's value, as the step before saw it
  bool is_under_way_ = false;
  Vector<Trace> traces_;
  Vector<Index> live_;
  Index n_live_ = 0;
};

}  // namespace prl
