"""Times passiverl_fast.aima beside the textbook's own code on the 4x3 world, and checks both sides' answers.

    pip install --no-deps aima3
    python bench/textbook.py

Exits with status 1 if a ratio is under its floor or an answer is wrong.
"""

import random
import sys
import time
from functools import partial

import aima3.mdp
import aima3.rl

from passiverl_fast import aima

# Both sides get the same model. Its outcomes are listed beforehand, as in today's aima-python; aima3's own grid
# works them out on every call, which would flatter the ratios.
WORLD = aima.sequential_decision_environment
TRUTH = aima3.mdp.value_iteration(WORLD, 1e-9)
POLICY = aima3.mdp.best_policy(WORLD, TRUTH)
TD, ADP = "PassiveTDAgent", "PassiveADPAgent"


def book_alpha(n):
    return 60 / (59 + n)


def clipped_alpha(n):
    return max(0.001, 1 / n)


def trial_loop(library, agent, n, read_each=False):
    random.seed(0)
    for _ in range(n):
        library.run_single_trial(agent, WORLD)
        if read_each:
            agent.U[WORLD.init]


def batched(library, agent, n):
    library.run_trials(agent, WORLD, n, seed=0)


def recorded_percepts(n):
    percepts = []
    random.seed(0)
    for _ in range(n):
        aima3.rl.run_single_trial(lambda percept: percepts.append(percept) or POLICY[percept[0]], WORLD)
    return percepts


PERCEPTS = {n: recorded_percepts(n) for n in (200, 10_000)}


def feed(library, agent, n, read_each=False):
    for percept in PERCEPTS[n]:
        agent(percept)
        if read_each:
            agent.U[percept[0]]


def seconds_a_trial(library, kind, options, run, n):
    agent = getattr(library, kind)(POLICY, WORLD, **options)
    # The default step size, 1 / (1 + n), forgets the first guesses slowly.
    tolerance = 0.1 if kind == TD and not options else 0.05
    began = time.perf_counter()
    run(library, agent, n)
    start_value = agent.U[WORLD.init]
    return (time.perf_counter() - began) / n, abs(start_value - TRUTH[WORLD.init]) < tolerance, agent.U


def compare(name, floor, kind, theirs, ours, **options):
    """The best of five runs a side, taken in turns. `theirs` and `ours` are (how to run, trials)."""
    runs = [
        (seconds_a_trial(aima3.rl, kind, options, *theirs), seconds_a_trial(aima, kind, options, *ours))
        for _ in range(5)
    ]
    slow, fast = (min(run[0] for run in side) for side in zip(*runs, strict=True))
    (_, they_are_near, their_U), (_, we_are_near, our_U) = runs[0]
    is_right = they_are_near and we_are_near and (kind != TD or theirs != ours or their_U == our_U)
    verdict = "WRONG" if not is_right else "SLOW" if floor and slow / fast < floor else "ok"
    print(f"{name:<46}{slow * 1e6:>11.2f}{fast * 1e6:>11.3f}{slow / fast:>10,.1f}{floor or '-':>7}  {verdict}")
    return verdict == "ok"


if __name__ == "__main__":
    print(f"{'microseconds a trial':<46}{'original':>11}{'ours':>11}{'ratio':>10}{'floor':>7}")
    loop, short_loop, many = (trial_loop, 10_000), (trial_loop, 200), (batched, 1_000_000)
    watched, percepts = (partial(feed, read_each=True), 200), (feed, 10_000)
    results = [
        compare("run_trials, TD, default alpha", 30, TD, loop, many),
        compare("run_trials, TD, 60/(59+n)", 30, TD, loop, many, alpha=book_alpha),
        compare("run_trials, TD, 60/(59+n), 10,000 trials", None, TD, loop, (batched, 10_000), alpha=book_alpha),
        compare("run_trials, TD, max(0.001, 1/n)", None, TD, loop, many, alpha=clipped_alpha),
        compare("run_trials, ADP", 1000, ADP, short_loop, many),
        compare("run_trials, ADP, 1,000 trials", None, ADP, short_loop, (batched, 1000)),
        compare("run_single_trial, TD", 1, TD, loop, loop, alpha=book_alpha),
        compare("run_single_trial, ADP", 1, ADP, short_loop, short_loop),
        compare("percepts alone, TD", 1, TD, percepts, percepts, alpha=book_alpha),
        compare("percepts alone, ADP, U read after each", 1, ADP, watched, watched),
    ]
    sys.exit(not all(results))
