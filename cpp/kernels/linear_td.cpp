#include "kernels/linear_td.hpp"

#include "core/batches.hpp"
#include "kernels/traces.hpp"

namespace prl {
namespace {

// Where every feature is active on every step, a plain array beats a list of the live traces.
class DenseTraces {
 public:
  explicit DenseTraces(Count size) : weight_(size, 0.0) {}
  Count live() const { return length(weight_); }
  void add(Index owner, double amount) { weight_[owner] += amount; }
  void clear() { std::ranges::fill(weight_, 0.0); }

  template <class Credit>
  void spend(double decay, const Credit& credit) {
    for (Index i = 0; i < live(); ++i) {
      credit(i, weight_[i]);
      weight_[i] *= decay;
    }
  }

 private:
  Vector<double> weight_;
};

template <class AnyTraces, class ColumnOf>
Vector<double> learn(const Steps& steps, const Features& features, const ColumnOf& column_of, double alpha,
                     double gamma, double lam, Team& team) {
  Vector<double> weights(features.total, 0.0);
  double* weight = weights.data();
  const auto width = static_cast<Index>(features.width);
  const auto predict = [&](Count state) {
    const double* value = features.value.data() + state * width;
    double sums[4] = {};
    Index j = 0;
    for (; j + 4 <= width; j += 4) {
      for (Index i = 0; i < 4; ++i) sums[i] += value[j + i] * weight[column_of(state, j + i)];
    }
    for (; j < width; ++j) sums[0] += value[j] * weight[column_of(state, j)];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  };
  AnyTraces traces(features.total);
  CancellationPoll poll(team);
  const auto step = [&](Count t, Index target) {
    const Count state = steps.state[t];
    const double* value = features.value.data() + state * width;
    const double change =
        alpha * td_error(predict(state), steps.reward[t], gamma, ends(target) ? 0.0 : predict(target));
    const auto credit = [weight, change](Index feature, double amount) { weight[feature] += change * amount; };
    if (lam == 0) {
      for (Index j = 0; j < width; ++j) credit(column_of(state, j), value[j]);
    } else {
      for (Index j = 0; j < width; ++j) traces.add(column_of(state, j), value[j]);
      traces.spend(gamma * lam, credit);
    }
    poll(width + traces.live());
  };
  for_each_step(steps, step, [&] { traces.clear(); });
  return weights;
}

}  // namespace

Vector<double> linear_td(const Steps& steps, const Features& features, double alpha, double gamma, double lam,
                         Team& team) {
  if (features.column.empty()) {
    return learn<DenseTraces>(steps, features, [](Count, Index j) { return j; }, alpha, gamma, lam, team);
  }
  const auto column_of = [&](Count state, Index j) { return features.column[state * features.width + j]; };
  return learn<SparseTraces>(steps, features, column_of, alpha, gamma, lam, team);
}

}  // namespace prl
