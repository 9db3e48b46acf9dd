"""TD(lambda) on the 19-state random walk, for each step size and lambda (Sutton and Barto, figure 12.6)."""

import numpy as np
from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
lams, alphas = (0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1), np.linspace(0, 1, 21 if options.small else 101)[1:]
curves = prl.learning_curves(
    prl.worlds.random_walk(19, left=-1),
    learners={(lam, alpha): {"alpha": alpha, "lam": lam, "traces": "accumulating"} for lam in lams for alpha in alphas},
    episodes=10,
    runs=100 if options.small else 1000,
    seed=0,
)
by_learner = curves.error
error = {lam: [by_learner[lam, alpha].mean() for alpha in alphas] for lam in lams}

for lam in lams:
    print(f"least error at lambda {lam}: {min(error[lam]):.3f}")
print(f"best lambda: {min(lams, key=lambda lam: min(error[lam]))}")

figure, ax = new_figure()
for lam in lams:
    ax.plot(
        [0, *alphas], np.minimum([0.3**0.5, *error[lam]], 1), label=f"lambda={lam}"
    )  # alpha=0 keeps the first error
ax.set(xlabel="step size alpha", ylabel="RMS error, mean of the first 10 episodes", xlim=(0, 1), ylim=(0.25, 0.55))
ax.set_title("19-state walk: a lambda between the extremes is best")
figure.legend(loc="outside right center", frameon=False)
finish(figure, options)
