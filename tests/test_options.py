"""Every combination of time, horizon, count, weight, by, policy and scan is right, or is refused by name."""

from collections import defaultdict, namedtuple
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast._log.scan import batches

OPTIONS = ["time", "horizon", "count", "weight", "by", "policy", "scan"]
GAMMA, HORIZON, CHANCES = 0.8, 4, {0: 0.7, 1: 0.3}
Step = namedtuple("Step", "state action reward time weight")


def table():
    random = np.random.default_rng(0)
    episode = np.repeat(np.arange(120), random.integers(1, 6, 120))
    n, of_episodes = len(episode), {"count": random.integers(1, 4, 120), "weight": random.uniform(0.5, 2, 120)}
    frame = pl.DataFrame({name: each[episode] for name, each in of_episodes.items()}).with_columns(
        episode=episode,
        by=episode % 2,
        state=random.integers(0, 3, n),
        action=random.integers(0, 2, n),
        reward=random.normal(size=n),
        time=random.integers(1, 4, n),
    )
    return frame.with_columns(pl.col("time").cum_sum().over("episode")).sort("time", maintain_order=True)


def episodes_of(frame, used):
    episodes = defaultdict(list)
    for row in frame.iter_rows(named=True):
        steps, weight = episodes[row["episode"]], np.prod([row[name] for name in used & {"count", "weight"}])
        state, time = (
            (row["by"], row["state"]) if "by" in used else row["state"],
            row["time"] if "time" in used else len(steps),
        )
        steps.append(Step(state, row["action"], row["reward"], time, weight))
    return list(episodes.values())


def ratios(episodes, used):
    """The chance of each action in each state, over how often it was taken."""
    taken = defaultdict(float)
    for step in (step for steps in episodes for step in steps):
        taken[step.state, step.action] += step.weight
    return {
        (s, a): CHANCES[a] * (taken[s, 0] + taken[s, 1]) / n if "policy" in used else 1 for (s, a), n in taken.items()
    }


def direct(episodes, used):
    ratio, paid, weights = ratios(episodes, used), defaultdict(lambda: np.zeros(5)), defaultdict(lambda: np.zeros(5))
    for rest in (steps[i:] for steps in episodes for i in range(len(steps))):
        first, weight = rest[0], rest[0].weight
        for lag in range(5):
            if lag < len(rest):
                weight *= ratio[rest[lag].state, rest[lag].action]
                waited = rest[lag].time - first.time
                paid[first.state][lag] += (
                    weight * rest[lag].reward * GAMMA**waited * ("horizon" not in used or waited < HORIZON)
                )
            weights[first.state][lag] += weight
    return {state: (paid[state] / weights[state]).sum() for state in paid}


def adp(episodes, used):
    ratio, outcomes = ratios(episodes, used), defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for steps in episodes:
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            outcome = (following.state, following.time - step.time) if following else (None, 0)
            outcomes[step.state][outcome] += step.weight * ratio[step.state, step.action] * np.array([1, step.reward])

    @cache
    def value(state, left):
        if state is None or left <= 0:
            return 0
        total = sum(
            paid + weight * GAMMA**wait * value(to, left - wait)
            for (to, wait), (weight, paid) in outcomes[state].items()
        )
        return total / sum(weight for weight, _ in outcomes[state].values())

    return {state: value(state, HORIZON if "horizon" in used else 50) for state in list(outcomes)}


@pytest.mark.parametrize("used", [*combinations(OPTIONS, 2), *combinations(OPTIONS, 5), OPTIONS], ids="-".join)
def test_options_combine(used, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 150)
    used, frame = set(used), table()
    roles = {name: name for name in used & {"time", "count", "weight", "by"}}
    log = (prl.scan if "scan" in used else prl.Episodes.from_table)(frame, finished="all", **roles)
    question = {"gamma": GAMMA, "horizon": HORIZON if "horizon" in used else None}
    question["policy"] = dict.fromkeys(range(3), CHANCES) if "policy" in used else None
    episodes = episodes_of(frame, used)
    assert prl.adp(log, **question).to_dict() == pytest.approx(adp(episodes, used), abs=1e-7)
    if "horizon" in used and ("policy" in used or {"time", "scan"} <= used):
        for call in (prl.direct_utility, prl.compare):
            with pytest.raises(ValueError, match=r"only adp takes .*horizon"):
                call(log, **question)
        return
    expected = direct(episodes, used)
    assert prl.direct_utility(log, **question).to_dict() == pytest.approx(expected, abs=1e-9)
    compared = prl.compare(log, **question).drop_nans("direct_low")
    assert not compared.is_empty()
    assert ((compared["direct_low"] < compared["direct"]) & (compared["direct"] < compared["direct_high"])).all()
