"""How often intervals cover the true values, and how often `disagree` fires, by simulation.

    python bench/calibration.py [PART ...] [--seed 0] [--scale 1]

The true values come from `numpy.linalg.solve` or closed forms. The exit status is 1 if a figure misses its target by
more than three standard errors of the simulation.
"""

from __future__ import annotations

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

import passiverl_fast as prl

Random = np.random.Generator
ESTIMATORS = {"direct": prl.direct_utility, "first": partial(prl.direct_utility, first_visit=True), "adp": prl.adp}


class Case(NamedTuple):
    name: str
    draw: Callable[[Random, int], prl.Episodes]  # a log of that many episodes
    truth: dict  # of the states that are scored
    gamma: float = 1.0
    horizon: float | None = None
    policy: dict | None = None  # the one to be valued, if it is not the recorded one


def seed_from(random: Random) -> int:
    return int(random.integers(2**62))


def true_values(world: prl.MDP, policy: dict, gamma: float) -> dict:
    """Of the states whose return is random."""
    states = list(world.states)
    moves, paid = np.zeros((len(states), len(states))), np.zeros(len(states))
    acting = [state for state in states if world.actions(state)]
    width = len(states[0]) if isinstance(states[0], tuple) else 1
    for row in world.to_frame().iter_rows():
        state, to = (parts if width > 1 else parts[0] for parts in (row[:width], row[width + 1 : -3]))
        chance, reward, ends = row[-3:]
        chance *= policy[state][row[width]]
        paid[states.index(state)] += chance * reward
        moves[states.index(state), states.index(to)] += chance * (not ends)
    values = np.linalg.solve(np.eye(len(states)) - gamma * moves, paid)
    return {state: values[states.index(state)] for state in acting if "exit" not in world.actions(state)}


def exploring(world: prl.MDP, epsilon: float) -> dict:
    """The best policy, but for a share `epsilon` of random actions."""
    return {
        state: {a: epsilon / len(world.actions(state)) + (1 - epsilon) * (a == best) for a in world.actions(state)}
        for state, best in prl.value_iteration(world, gamma=0.99).policy.items()
    }


def world_case(
    name: str, world: prl.MDP, gamma: float = 1.0, window: int = 0, has_next: bool = True, epsilon: float = 0.0
) -> Case:
    """With a `window`, each episode is cut off after a random number of steps up to that."""
    policy = exploring(world, epsilon)
    truth, states = true_values(world, policy, gamma), list(world.states)

    def draw(random: Random, n: int) -> prl.Episodes:
        log = prl.sample(world, policy, episodes=n, seed=seed_from(random))
        if not window:
            return log
        rows = log.to_frame()
        episode = rows["episode"].to_numpy()
        is_seen = (
            np.arange(len(episode)) - np.searchsorted(episode, episode) < random.integers(1, window + 1, n)[episode]
        )
        state = ["state_0", "state_1"] if isinstance(states[0], tuple) else ["state"]
        next_state = has_next and [f"next_{part}" for part in state]
        return prl.Episodes.from_table(rows.filter(is_seen), state=state, next_state=next_state, truncated=False)

    cut = "" if not window else ", cut off" if has_next else ", cut off, no next state"
    return Case(f"{name}{cut}, gamma {gamma:g}", draw, truth, gamma)


def slippery_grid() -> prl.MDP:
    return prl.worlds.grid(". . . +1\n. . . .\n. . -1 .\nS . . .", slip=0.4)


def tickets(name: str, wait: Callable[[Random, int], np.ndarray], window: float) -> Case:
    """Triage of 10 days on average, then for 3 in 4 tickets a fix of 40. They open evenly until the export."""

    def draw(random: Random, n: int) -> prl.Episodes:
        needs_fix = random.random(n) < 0.75
        waits = [random.uniform(0, window, n), random.uniform(0, 20, n), wait(random, n) * needs_fix]
        stages = np.where(needs_fix[:, None], ["new", "fix", "done"], ["new", "done", "done"])
        rows = {"episode": np.repeat(np.arange(n), 3), "state": stages.ravel(), "day": np.cumsum(waits, 0).T.ravel()}
        seen = pl.DataFrame(rows).filter(pl.col("day") <= window)
        return prl.Episodes.from_table(seen, reward=prl.elapsed("day", until=window), stop_at=["done"])

    return Case(f"tickets, {name} waits", draw, {"new": 40.0, "fix": 40.0})


def one_step(name: str, reward: Callable[[Random, int], np.ndarray], mean: float) -> Case:
    def draw(random: Random, n: int) -> prl.Episodes:
        return prl.Episodes.from_arrays(np.zeros(n, int), reward(random, n), terminated=np.ones(n, bool))

    return Case(name, draw, {0: mean})


def funnel() -> prl.MDP:
    """Visitors linger on three pages. Half reach the second, a fifth the third, and 2% pay."""
    rows = []
    for page, onward in enumerate([0.5, 0.4, 0.1]):
        rows += [(page, 0, page, 0.5, 0), (page, 0, page + 1, onward / 2, page == 2), (page, 0, 4, 0.5 - onward / 2, 0)]
    state, action, to, chance, reward = zip(*rows, strict=True)
    return prl.MDP.from_transitions(state, action, to, chance, np.array(reward, float), terminal=[3, 4], start=0)


class Tally(NamedTuple):
    """Arrays by run and state."""

    episodes: np.ndarray
    finite: np.ndarray
    covers: np.ndarray
    flat: np.ndarray


def tallies(case: Case, n: int, runs: int, random: Random) -> dict[str, Tally]:
    truth = np.array(list(case.truth.values()))
    limits = np.full((len(ESTIMATORS), 2, runs, len(truth)), np.nan)
    episodes = np.zeros((runs, len(truth)))
    question = {"gamma": case.gamma, "horizon": case.horizon, "policy": case.policy}
    for run in range(runs):
        log = case.draw(random, n)
        place = {state: row for row, state in enumerate(log.states)}
        seen = [column for column, state in enumerate(case.truth) if state in place]
        rows = [place[state] for state in case.truth if state in place]
        table = prl.compare(log, **question)
        episodes[run, seen] = table["episodes"].to_numpy()[rows]
        for found, (name, estimator) in zip(limits, ESTIMATORS.items(), strict=True):
            if name in table.columns:
                bounds = [table[f"{name}_{side}"].to_numpy() for side in ("low", "high")]
            else:
                bounds = prl.interval(log, estimator(log, **question))
            found[:, run, seen] = np.array(bounds)[:, rows]
    return {
        name: Tally(episodes, np.isfinite(high - low), (low <= truth) & (truth <= high), low >= high)
        for name, (low, high) in zip(ESTIMATORS, limits, strict=True)
    }


def within(share: float, low: float, high: float, runs: int) -> bool:
    def slack(target: float) -> float:
        return 3 * np.sqrt(target * (1 - target) / runs)

    return bool(low - slack(low) <= share <= high + slack(high))


Verdict = tuple[str, bool]
Lines = Iterator[tuple[str, Callable[[Random], Verdict]]]


def lines_of(cases: list[Case], sizes: list[int], runs: int, judge: Callable[[Tally], Verdict]) -> Lines:
    def simulate(case: Case, n: int, random: Random) -> Verdict:
        verdicts = {name: judge(tally) for name, tally in tallies(case, n, runs, random).items()}
        return " | ".join(f"{name} {text}" for name, (text, _) in verdicts.items()), all(
            passed for _, passed in verdicts.values()
        )

    return ((f"{case.name}, {n} episodes", partial(simulate, case, n)) for case in cases for n in sizes)


def covering(tally: Tally) -> Verdict:
    scored = tally.finite & (tally.episodes >= 100)
    hits, tries = (tally.covers & scored).sum(0), scored.sum(0)
    usual = tries > len(scored) / 2
    by_state, missing = hits[usual] / tries[usual], 1 - tries.sum() / (tally.episodes >= 100).sum()
    text = f"{hits.sum() / tries.sum():.1%} ({by_state.min():.1%} to {by_state.max():.1%}) NaN {missing:.1%}"
    return text, all(within(share, 0.93, 0.97, n) for share, n in zip(by_state, tries[usual], strict=True))


def coverage(runs: int) -> Lines:
    """States seen in 100 or more episodes: coverage (93% to 97%), its range over the states, and NaNs."""
    cases = [
        *(world_case("4x3", prl.worlds.aima_4x3(), gamma) for gamma in (1, 0.9)),
        *(world_case("walk", prl.worlds.random_walk(5), gamma) for gamma in (1, 0.9)),
        *(world_case("grid", slippery_grid(), gamma, 20, has_next) for gamma in (1, 0.9) for has_next in (True, False)),
        tickets("exponential", lambda random, n: random.exponential(40, n), 730),
        tickets("lognormal", lambda random, n: random.lognormal(np.log(40) - 0.125, 0.5, n), 365),
        tickets("35 to 45", lambda random, n: random.uniform(35, 45, n), 120),
    ]
    return lines_of(cases, [200, 1000, 5000], runs, covering)


def pages(n: int) -> prl.MDP:
    """Each page links to five, mostly popular ones, and a tenth of the visitors leave it. Some spend as they go."""
    random = np.random.default_rng(n)
    to = np.column_stack([(n * random.random((n, 5)) ** 2).astype(int), np.full(n, n)])
    chance = np.column_stack([0.9 * random.dirichlet(np.ones(5), n), np.full(n, 0.1)])
    reward = np.column_stack([random.normal(size=(n, 5)), random.gamma(2, 3, n)])
    return prl.MDP.from_transitions(
        np.repeat(np.arange(n), 6), None, to.ravel(), chance.ravel(), reward.ravel(), terminal=[n]
    )


def unseen(runs: int) -> Lines:
    """The same on worlds that played no part in choosing the method's constants."""
    cases = [
        world_case("30 pages", pages(30)),
        world_case("30 pages", pages(30), 0.9, 25),
        world_case("30 pages", pages(30), 1, 25, False),
        world_case("600 pages", pages(600)),
        world_case("long walk", prl.worlds.random_walk(25, left=-3), 1, 600),
        world_case("bridge", prl.worlds.slippery_bridge(0.1, drop=-5), 0.95),
        tickets("gamma", lambda random, n: random.gamma(3, 40 / 3, n), 400),
    ]
    return lines_of(cases, [2000, 8000], runs, covering)


def off_policy_case(name: str, world: prl.MDP, gamma: float, recorded: float, target: float, window: int = 0) -> Case:
    case, policy = world_case(name, world, gamma, window, epsilon=recorded), exploring(world, target)
    name = f"{case.name}, epsilon {recorded} to {target}"
    return case._replace(name=name, truth=true_values(world, policy, gamma), policy=policy)


def never_narrow_and_wrong(tally: Tally) -> Verdict:
    wrong = (tally.finite & ~tally.covers).mean()
    return f"wrong {wrong:.1%} NaN {1 - tally.finite.mean():.1%}", within(wrong, 0, 0.08, len(tally.finite))


def policies(runs: int) -> Lines:
    """Another policy than the recorded one. Near it, as for `coverage`; far from it, how often limits miss (8%)."""
    world = prl.worlds.aima_4x3()
    near = [
        off_policy_case("4x3", world, 1, 0.3, 0.15),
        off_policy_case("grid", slippery_grid(), 0.9, 0.5, 0.3),
        off_policy_case("grid", slippery_grid(), 0.9, 0.3, 0.4, 30),
    ]
    yield from lines_of(near, [3000], runs, covering)
    far = [off_policy_case("4x3", world, 1, 1, 0), off_policy_case("4x3", world, 1, 0.1, 1)]
    yield from lines_of(
        [*far, off_policy_case("grid", slippery_grid(), 1, 1, 0)], [300, 3000], runs, never_narrow_and_wrong
    )


def gains(runs: int) -> Lines:
    """The true gain of `improve`'s policy, of the most there is; and how often `gain_low` is above it (5% or less)."""

    def simulate(world: prl.MDP, epsilon: float, n: int, random: Random) -> Verdict:
        recorded, true, is_over = exploring(world, epsilon), [], []

        def worth(policy: dict) -> float:
            return prl.evaluate(world, recorded | policy).start_value - prl.evaluate(world, recorded).start_value

        for _ in range(runs // 5):
            found = prl.improve(prl.sample(world, recorded, episodes=n, seed=seed_from(random)))
            true.append(worth(dict(found.policy)) if found.gain else 0)
            is_over.append(found.gain_low > true[-1])
        text = f"{np.mean(true):.3f} of {worth(exploring(world, 0)):.3f}, over {np.mean(is_over):.1%}"
        return text, within(np.mean(is_over), 0, 0.05, len(true)) and np.mean(true) >= 0

    for name, world in (("4x3", prl.worlds.aima_4x3()), ("grid", slippery_grid())):
        for epsilon, n in itertools.product((1, 0.3, 0.03), (100, 1000)):
            yield f"{name}, epsilon {epsilon}, {n} episodes", partial(simulate, world, epsilon, n)


# A loan's states, each with where it may go: (next state, chance, shape and scale of a gamma wait).
LOAN = {
    "good": [("late", 0.5, 1.0, 6.0), ("paid", 0.5, 4.0, 5.0)],
    "late": [("good", 0.6, 2.0, 1.0), ("default", 0.4, 6.0, 1.5)],
}


def loan_rows(random: Random, n: int, start: str = "good") -> pl.DataFrame:
    """Whole loans, in months from their start."""
    names = [*LOAN, "paid", "default"]
    episode, state, month, rows = np.arange(n), np.full(n, names.index(start)), np.zeros(n), []
    while len(episode):
        rows.append(pl.DataFrame({"episode": episode, "state": state, "month": month}))
        is_running = state < len(LOAN)
        episode, before, month = episode[is_running], state[is_running], month[is_running]
        state = before.copy()
        for code, ways in enumerate(LOAN.values()):
            here = np.flatnonzero(before == code)
            to, chance, shape, scale = map(np.array, zip(*ways, strict=True))
            way = random.choice(len(ways), len(here), p=chance)
            state[here] = np.array([names.index(name) for name in to])[way]
            month[here] += random.gamma(shape[way], scale[way])
    return pl.concat(rows).with_columns(state=pl.lit(pl.Series(names)).gather(pl.col("state")))


@cache
def loan_endings(start: str) -> pl.DataFrame:
    return loan_rows(np.random.default_rng(0), 1_000_000, start).filter(~pl.col("state").is_in(list(LOAN)))


def loans(question: str, horizon: float) -> Case:
    """Watching each for up to 40 months leaves half of them open. The truth is the mean of a million whole ones."""
    reward = {"default": 1.0} if question == "chance" else prl.elapsed("month")

    def draw(random: Random, n: int) -> prl.Episodes:
        rows = loan_rows(random, n)
        rows = rows.with_columns(seen=random.uniform(0, 40, n)[rows["episode"].to_numpy()])
        return prl.Episodes.from_table(
            rows.filter(pl.col("month") <= pl.col("seen")),
            time="month",
            until="seen",
            reward=reward,
            stop_at=["default", "paid"],
        )

    def truth(start: str) -> float:
        ends = loan_endings(start)
        month = ends["month"].to_numpy()
        defaults = (ends["state"] == "default").to_numpy() & (month <= horizon)
        return float(np.mean(defaults if question == "chance" else np.minimum(month, horizon)))

    return Case(
        f"loans, {question} within {horizon:g} months", draw, {state: truth(state) for state in LOAN}, 1, horizon
    )


def horizons(runs: int) -> Lines:
    """The same within a horizon, where half the episodes are open and waits depend on what comes next."""
    return lines_of(
        [loans(question, horizon) for question in ("chance", "time") for horizon in (12, 24)],
        [500, 5000],
        runs,
        covering,
    )


def _with_mean_1(sigma: float) -> Callable[[Random, int], np.ndarray]:
    return lambda random, n: random.lognormal(-(sigma**2) / 2, sigma, n)


WAITS: dict[str, Callable[[Random, int], np.ndarray]] = {
    "exponential": lambda random, n: random.exponential(1, n),
    **{f"gamma {k:g}": lambda random, n, k=k: random.gamma(k, 1 / k, n) for k in (0.3, 4)},
    **{f"lognormal {sigma:g}": _with_mean_1(sigma) for sigma in (0.5, 1, 1.5, 2)},
    **{f"Weibull {k:g}": lambda random, n, k=k: random.weibull(k, n) / math.gamma(1 + 1 / k) for k in (0.5, 0.7, 2)},
    "mixed 9 to 1": lambda random, n: random.exponential(np.where(random.random(n) < 0.9, 0.3, 7.3)),
    "mixed 4 to 1": lambda random, n: random.exponential(np.where(random.random(n) < 0.8, 0.25, 4)),
}
WINDOWS = (1, 2, 3, 4, 6, 10, 18, 30, 60, 100, 300)


def one_wait(random: Random, wait: Callable[[Random, int], np.ndarray], window: float, n: int) -> prl.Episodes:
    opened = random.uniform(0, window, n)
    time = np.column_stack([opened, opened + wait(random, n)]).ravel()
    state, episode, is_seen = np.tile([0, 1], n), np.repeat(np.arange(n), 2), time <= window
    return prl.Episodes.from_arrays(
        state[is_seen], prl.elapsed("time"), episode=episode[is_seen], time=time[is_seen], until=window, finished=[1]
    )


def waits(runs: int) -> Lines:
    """Waits with a mean of 1, by window: the mean reported (within 8%, from 5,000 episodes), and the share reported."""

    def simulate(name: str, n: int, random: Random) -> Verdict:
        texts, passed = [], True
        for window in WINDOWS:
            values = np.array(
                [prl.adp(one_wait(random, WAITS[name], window, n))[0] for _ in range(max(runs // 10, 10))]
            )
            reported = values[~np.isnan(values)]
            share = len(reported) / len(values)
            if len(reported) > 1:
                texts.append(f"{window}: {reported.mean():.2f} ({share:.0%})")
                passed &= abs(reported.mean() - 1) <= 0.08 + 3 * reported.std(ddof=1) / np.sqrt(len(reported))
            passed &= share >= 0.9 or name != "exponential" or window < 4
        return ", ".join(texts) or "never reported", bool(passed) or n < 5000

    return ((f"{name}, {n} episodes", partial(simulate, name, n)) for name in WAITS for n in (200, 1000, 5000, 20_000))


def rare(runs: int) -> Lines:
    """2% of episodes pay: the runs whose interval is NaN or covers (90% or more), and those where it is finite."""

    def judge(tally: Tally) -> Verdict:
        honest, finite = (tally.covers | ~tally.finite).mean(0).min(), tally.finite.sum()
        text = (
            f"{honest:.1%}, {tally.finite.mean():.0%} finite of which {tally.covers.sum() / max(finite, 1):.0%} cover"
        )
        return text, within(honest, 0.9, 1, runs) and not tally.flat.any()

    cases = [
        one_step("one step", lambda random, n: 1.0 * (random.random(n) < 0.02), 0.02),
        one_step("one step, varied amounts", lambda random, n: (random.random(n) < 0.02) * random.gamma(2, 25, n), 1),
        world_case("funnel", funnel()),
        world_case("funnel", funnel(), 0.9),
        world_case("funnel", funnel(), 1, 12),
        world_case("funnel", funnel(), 0.9, 12, False),
    ]
    return lines_of(cases, [50, 100, 200, 500, 2000], runs, judge)


def small(runs: int) -> Lines:
    """States seen in 10 to 30 episodes: finite intervals (90% or more), and their coverage."""

    def judge(tally: Tally) -> Verdict:
        finite = tally.finite[tally.episodes >= 10].mean()
        return f"{finite:.1%} finite, {tally.covers.sum() / tally.finite.sum():.1%} cover", within(finite, 0.9, 1, runs)

    cases = [
        one_step("normal rewards", lambda random, n: random.normal(size=n), 0),
        one_step("exponential rewards", lambda random, n: random.exponential(size=n), 1),
        one_step("coin", lambda random, n: 1.0 * (random.random(n) < 0.5), 0.5),
        world_case("walk", prl.worlds.random_walk(5), 0.9),
        world_case("grid", slippery_grid()),
    ]
    return lines_of(cases, [10, 15, 30], runs, judge)


NOISE = {
    "normal": lambda random, n: random.normal(size=n),
    "lognormal": lambda random, n: random.lognormal(0, 1.5, n),
    "rare": lambda random, n: 50.0 * (random.random(n) < 0.02),
}


def markov_log(random: Random, n_states: int, noise: str, is_cut: bool) -> prl.Episodes:
    """Walks of 5 steps on average over four links a state. Some states are far more popular than others."""
    n = max(300, 5 * n_states)
    links, worth = (n_states * random.random((n_states, 4)) ** 2).astype(int), random.random(n_states)
    episode, state, steps = np.arange(n), random.integers(n_states, size=n), []
    while len(state):
        ends = random.random(len(state)) < 0.2
        steps.append((episode, state, worth[state] * NOISE[noise](random, len(state)), ends))
        goes_on = ~ends & (random.random(len(state)) >= 0.1 * is_cut)
        episode, state = episode[goes_on], links[state, random.integers(4, size=len(state))][goes_on]
    episode, state, reward, ends = map(np.concatenate, zip(*steps, strict=True))
    return prl.Episodes.from_arrays(state, reward, episode=episode, terminated=ends)


def hidden_log(random: Random, n: int, effect: float) -> prl.Episodes:
    """Visitors come by "ad" or "search" to one "shop", where those from a search spend `effect` deviations more."""
    by_search = random.random(n) < 0.5
    state = np.column_stack([np.where(by_search, "search", "ad"), np.full(n, "shop")])
    reward = np.column_stack([np.zeros(n), random.normal(effect * by_search)])
    return prl.Episodes.from_arrays(state.ravel(), reward.ravel(), terminated=np.tile([False, True], n))


def disagree(runs: int) -> Lines:
    """Logs with any state flagged: 1% or fewer if they are Markov, and 90% or more with a hidden variable."""

    def flagged(draw: Callable[[Random], prl.Episodes], runs: int, low: float, high: float, random: Random) -> Verdict:
        count = sum(prl.compare(draw(random))["disagree"].any() for _ in range(runs))
        return f"{count} of {runs}", within(count / runs, low, high, runs)

    for n_states, share in ((10, 1), (300, 0.1), (2000, 0.02), (20_000, 0.01)):
        for noise in NOISE:
            for is_cut in (False, True):
                name = f"Markov, {n_states} states, {noise} rewards{', cut off' * is_cut}"
                draw = partial(markov_log, n_states=n_states, noise=noise, is_cut=is_cut)
                yield name, partial(flagged, draw, max(int(runs * share), 1), 0, 0.01)
    for n, effect in ((100, 1.0), (1000, 0.3), (10_000, 0.1)):
        draw = partial(hidden_log, n=n, effect=effect)
        yield f"hidden effect of {effect}, {n} episodes", partial(flagged, draw, runs, 0.9, 1)


def main() -> int:
    parts = {
        part.__name__: part for part in (coverage, unseen, horizons, waits, policies, gains, rare, small, disagree)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="1 is 1,000 runs a line")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    misses = 0
    for name in options.parts or parts:
        print(f"\n{parts[name].__doc__}")
        for title, simulate in parts[name](max(round(1000 * options.scale), 10)):
            text, passed = simulate(np.random.default_rng([options.seed, *title.encode()]))
            print(f"{title:62}{text}{'  MISS' * (not passed)}", flush=True)
            misses += not passed
    return int(misses > 0)


if __name__ == "__main__":
    raise SystemExit(main())
