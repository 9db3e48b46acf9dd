"""The three passive learners on the 4x3 world (Russell and Norvig, 3rd edition, section 21.2)."""

from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
world = prl.worlds.aima_4x3()
best = prl.value_iteration(world)
learners = {"direct utility": "direct", "ADP": "adp", "TD": {"alpha": prl.harmonic(60), "initial": "first_reward"}}
runs = 500 if options.small else 5000
curves = prl.learning_curves(world, best.policy, learners=learners, states=[(1, 1)], episodes=100, runs=runs, seed=0)

for name, error in curves.error.items():
    print(f"{name} error after 100 trials: {error[-1]:.3f}")

figure, (left, right) = new_figure(1, 2, (10, 4))
best.plot(left).set_title("The policy and its true values")
curves.plot(right).set(title="Error in the value of (1, 1)", yscale="log", ylim=(0.01, 1))
finish(figure, options)
