"""TD against Monte Carlo on the five-state random walk (Sutton and Barto, example 6.2)."""

from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
td = {f"TD, alpha={alpha}": {"alpha": alpha, "initial": 0.5} for alpha in (0.05, 0.1, 0.15)}
# With lam=1 every visit moves toward its whole return: constant-alpha Monte Carlo.
monte_carlo = {f"MC, alpha={alpha}": {"alpha": alpha, "initial": 0.5, "lam": 1} for alpha in (0.01, 0.02, 0.03, 0.04)}
curves = prl.learning_curves(
    prl.worlds.random_walk(5), learners=td | monte_carlo, episodes=100, runs=200 if options.small else 10_000, seed=0
)

for family, names in (("TD", td), ("Monte Carlo", monte_carlo)):
    print(f"least {family} error after 100 episodes: {min(curves.error[name][-1] for name in names):.3f}")

figure, ax = new_figure()
curves.plot(ax).set_title("Random walk: TD learns faster than Monte Carlo")
finish(figure, options)
