"""Published answers, and small cases on which other tools fail."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl

CASES = json.loads((Path(__file__).parent / "data" / "cases.json").read_text())
ERRORS = {
    "row_sums_to_0_9": "state 1, action 0 sum to 0.9",
    "nan_reward": "reward is NaN at state 0, action 1",
    "dead_end_state": "state 2 has no action and is not terminal",
    "log_step_after_terminal": "episode 0 has a step (row 1) after its terminated step",
}


def model(rows, **options):
    return prl.MDP.from_transitions(*zip(*rows, strict=True), **options)


def answer(api, case, **options):
    if "transitions" in case:
        mdp = model([(s, a, t, p, float(r), end) for s, a, t, p, r, end in case["transitions"]])
        policy = [{int(s): a for s, a in case["policy"].items()}] if "policy" in case else []
        return getattr(api, case["ask"])(mdp, *policy, gamma=case["gamma"])
    names = ("episode", "state", "action", "reward", "next_state", "terminated", "truncated")
    log = prl.Episodes.from_arrays(
        **dict(zip(names, zip(*case["steps"], strict=True), strict=True)), states=case.get("states")
    )
    options |= {"alpha": case["alpha"]} if "alpha" in case else {}
    return getattr(api, {"direct": "direct_utility"}.get(case["ask"], case["ask"]))(log, gamma=case["gamma"], **options)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_hard_case(api, case):
    if "error" in case["expect"]:
        with pytest.raises(ValueError, match=re.escape(ERRORS[case["name"]])):
            answer(api, case)
        return
    result = answer(api, case)
    bound = result.error_bound or 0
    assert bound <= 1e-6
    for state, value in case["expect"]["values"].items():
        assert result[int(state)] == pytest.approx(float(value), abs=bound, rel=2e-16, nan_ok=True)
    for state, value in case.get("first_visit_values", {}).items():
        assert answer(api, case, first_visit=True)[int(state)] == value


@pytest.mark.parametrize(
    ("edition", "rows", "tolerance"),
    [
        (3, [[0.812, 0.868, 0.918, 1], [0.762, None, 0.66, -1], [0.705, 0.655, 0.611, 0.388]], 5e-4),
        (4, [[0.8516, 0.9078, 0.9578, 0], [0.8016, None, 0.7003, 0], [0.7453, 0.6953, 0.6514, 0.4279]], 5e-5),
    ],
)
def test_russell_and_norvig_4x3(api, edition, rows, tolerance):
    best = api.value_iteration(prl.worlds.aima_4x3(edition))
    expected = {(x, y): v for y, row in enumerate(rows[::-1], 1) for x, v in enumerate(row, 1) if v is not None}
    assert best.to_dict() == pytest.approx(expected, abs=tolerance)
    assert [best.policy[x, 1] for x in (1, 2, 3, 4)] == ["up", "left", "left", "left"]


TRIALS = [
    [(1, 1), (1, 2), (1, 3), (1, 2), (1, 3), (2, 3), (3, 3), (4, 3)],
    [(1, 1), (1, 2), (1, 3), (2, 3), (3, 3), (3, 2), (3, 3), (4, 3)],
    [(1, 1), (2, 1), (3, 1), (3, 2), (4, 2)],
]


def test_russell_and_norvig_trials(api):
    log = prl.Episodes.from_trials([[(s, {(4, 3): 1, (4, 2): -1}.get(s, -0.04)) for s in trial] for trial in TRIALS])
    one = api.direct_utility(log[:1])
    assert (one[1, 1], one[1, 2]) == pytest.approx((0.72, 0.80))
    assert [api.direct_utility(trial)[1, 1] for trial in log] == pytest.approx([0.72, 0.72, -1.16])
    assert api.direct_utility(log)[1, 1] == pytest.approx(0.0933, abs=5e-5)
    assert api.estimate_model(log).probability((1, 3), None, (2, 3)) == pytest.approx(2 / 3)


def test_berkeley_a_to_e(api):
    to_d, to_a = [("C", "east", "D", -1), ("D", "exit", "x", 10)], [("C", "east", "A", -1), ("A", "exit", "x", -10)]
    b, e = ("B", "east", "C", -1), ("E", "north", "C", -1)
    log = prl.Episodes.from_trials([[b, *to_d], [b, *to_d], [e, *to_d], [e, *to_a]])
    assert api.direct_utility(log).to_dict() == {"A": -10, "B": 8, "C": 4, "D": 10, "E": -2, "x": 0}
    assert api.adp(log).to_dict() == pytest.approx({"A": -10, "B": 3, "C": 4, "D": 10, "E": 3, "x": 0})
    assert api.estimate_model(log).probability("C", "east", "D") == 0.75
    learned = api.td(log[:2], alpha=0.5)
    assert [learned[s] for s in "BCD"] == [-1, 1.75, 7.5]


def test_two_td_updates(api):
    log = prl.Episodes.from_arrays(["B", "C"], [-2, -2], next_state=["C", "D"], finished="none")
    assert api.td(log, alpha=0.5, initial={"D": 8}).to_dict() == {"B": -1, "C": 3, "D": 8}


def test_counted_outcomes(api):
    moves = ["up", "right", "right", "down", "right"]
    counted = api.estimate_model(prl.Episodes.from_trials([[("here", "RIGHT", to, 0)] for to in moves]))
    assert [counted.probability("here", "RIGHT", to) for to in ("up", "right", "down")] == [0.2, 0.6, 0.2]
    assert counted.count("here", "RIGHT", "right") == 3


def test_sutton_and_barto_example_6_4(api):
    log = prl.Episodes.from_trials([[("A", 0), ("B", 0)], *[[("B", 1)]] * 6, [("B", 0)]])
    assert api.direct_utility(log).to_dict() == {"A": 0, "B": 0.75}
    assert api.adp(log).to_dict() == pytest.approx({"A": 0.75, "B": 0.75})
    assert api.td(log, alpha=0.002, passes=5000).to_dict() == pytest.approx({"A": 0.75, "B": 0.75}, abs=0.005)


def moves(side):
    for row, column, (action, (down, right)) in (
        (r, c, m) for r in range(side) for c in range(side) for m in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0)])
    ):
        inside = 0 <= row + down < side and 0 <= column + right < side
        yield (row, column), action, (row + down, column + right) if inside else (row, column), inside


def test_sutton_and_barto_figures_3_2_and_3_5(api):
    jumps = {(0, 1): ((4, 1), 1, 10), (0, 3): ((2, 3), 1, 5)}
    mdp = model([(s, a, *jumps.get(s, (to, 1, inside - 1))) for s, a, to, inside in moves(5)])
    random = [3.3, 8.8, 4.4, 5.3, 1.5, 1.5, 3, 2.3, 1.9, 0.5, 0.1, 0.7, 0.7, 0.4, -0.4]
    random += [-1, -0.4, -0.4, -0.6, -1.2, -1.9, -1.3, -1.2, -1.4, -2]
    best = [22, 24.4, 22, 19.4, 17.5, 19.8, 22, 19.8, 17.8, 16, 17.8, 19.8, 17.8, 16, 14.4]
    best += [16, 17.8, 16, 14.4, 13, 14.4, 16, 14.4, 13, 11.7]
    assert api.evaluate(mdp, "uniform", gamma=0.9).values == pytest.approx(random, abs=0.05)
    assert api.value_iteration(mdp, gamma=0.9).values == pytest.approx(best, abs=0.05)


def test_sutton_and_barto_figure_4_1(api):
    mdp = model([(s, a, to, 1, -1) for s, a, to, _ in moves(4)], terminal=[(0, 0), (3, 3)])
    half = [0, -14, -20, -22, -14, -18, -20, -20]
    assert api.evaluate(mdp, "uniform").values == pytest.approx(half + half[::-1], abs=1e-9)
    assert api.evaluate(mdp, "uniform", sweeps=2).values[:4] == pytest.approx([0, -1.75, -2, -2])


def test_random_walks_and_boyan_chain(api):
    assert api.evaluate(prl.worlds.random_walk(5)).values[1:-1] == pytest.approx(np.arange(1, 6) / 6, abs=1e-9)
    assert api.evaluate(prl.worlds.random_walk(19, left=-1)).values[1:-1] == pytest.approx(np.arange(-9, 10) / 10)
    chain = model([(1, 0, 0, 1, -2)] + [(s, 0, s - k, 0.5, -3) for s in range(2, 13) for k in (1, 2)], terminal=[0])
    assert api.evaluate(chain).values == pytest.approx(-2 * np.arange(13), abs=1e-9)


@pytest.mark.parametrize("least_stake", [0, 1])
def test_gambler_plays_to_the_end(api, least_stake):
    bets = [(s, stake) for s in range(1, 100) for stake in range(least_stake, min(s, 100 - s) + 1)]
    mdp = model(
        [(s, a, to, p, to == 100) for s, a in bets for to, p in ((s + a, 0.4), (s - a, 0.6))], terminal=[0, 100]
    )
    best = api.value_iteration(mdp)
    assert [best[25], best[50], best[75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-9)
    assert 0 not in best.policy.values()
    assert best.q(50, 50) == pytest.approx(0.4)


def test_puterman_inventory_by_horizon(api):
    pairs = [(s, a) for s in range(4) for a in range(4 - s)]
    paid = dict(zip(pairs, [0, -1, -2, -5, 5, 0, -3, 6, -1, 5], strict=True))
    mdp = model([(s, a, max(s + a - d, 0), p, paid[s, a]) for s, a in pairs for d, p in enumerate([0.25, 0.5, 0.25])])
    for sweeps, expected in enumerate([[0] * 4, [0, 5, 6, 5], [2, 6.25, 10, 10.5], [4.1875, 8.0625, 12.125, 14.1875]]):
        result = api.value_iteration(mdp, sweeps=sweeps)
        assert (result.values.tolist(), result.error_bound) == (expected, None)
    assert result.q(0, result.policy[0]) == result[0]


@pytest.mark.parametrize(
    "name",
    [
        "consensus_4_2_disagree",
        "consensus_4_4_steps_min",
        "crowds_5_10_positive",
        "haddad_monmege_20_target",
        "wlan_3_time_max",
    ],
)
def test_verification_benchmarks(real_data, name):
    data = np.load(real_data / "qvbs" / f"{name}.npz")
    columns = (data[column] for column in ("state", "action", "next_state", "probability", "reward"))
    best = prl.value_iteration(prl.MDP.from_transitions(*columns, terminal=data["terminal"]))
    assert best.error_bound <= 1e-6
    assert best[int(data["start"])] == pytest.approx(float(data["reference"]), abs=best.error_bound, rel=0)


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("baseball", {"episode": ["game", "inning", "home_batting"], "state": ["bases", "outs"]}),
        ("cricket", {"episode": "match", "state": ["balls_left", "wickets_lost"]}),
    ],
)
def test_real_logs(api, real_data, name, roles):
    log = prl.Episodes.from_table(real_data / name / "log.csv.gz", reward="runs", **roles)
    expected = pl.read_csv(
        real_data / name / "expected.csv", schema_overrides={"bases": pl.String} if name == "baseball" else None
    )
    assert log.states == expected.select(roles["state"]).rows()
    assert api.adp(log).values == pytest.approx(expected["adp"].to_numpy(), abs=1e-6)
    assert api.direct_utility(log).values == pytest.approx(expected["direct"].to_numpy(), abs=1e-6)
    assert api.direct_utility(log, first_visit=True).values == pytest.approx(
        expected["direct_first_visit"].to_numpy(), abs=1e-6
    )
