"""Odd input, and too little memory."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl

WORLD = prl.worlds.aima_4x3()
SANITIZED = "san" in os.environ.get("LD_PRELOAD", "")


def harmless_forms(column):
    column = np.array(column)
    frozen, unaligned = column.copy(), np.frombuffer(b"\0" + column.tobytes(), column.dtype, offset=1)
    frozen.setflags(write=False)
    strided, swapped = np.repeat(column, 2)[::2], column.astype(column.dtype.newbyteorder())
    return [
        frozen,
        unaligned,
        strided,
        swapped,
        column[::-1].copy()[::-1],
        column.astype(object),
        column.astype(np.float32),
        np.ma.array(column),
        tuple(column),
    ]


def broken_forms(column):
    """By name. Some of them are fair values for some columns."""
    n = len(column)
    cells = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf, "missing": None, "text": "x", "nested": [1, [2]]}
    cells |= {"past floats": 10**400, "huge": 1e308, "negative": -1, "complex": 2j, "dict": {}}
    return {name: [*column[:-1], cell] for name, cell in cells.items()} | {
        "empty": [],
        "short": column[:-1],
        "no parts": np.zeros((n, 0)),
        "cube": np.zeros((n, 2, 2), int),
        "ragged": [[1]] * (n - 1) + [[1, 2]],
        "no dimension": np.array(3),
        "number": 3,
        "string": "abcd",
        "long array": np.broadcast_to(0, 10**12),
        "long range": range(10**12),
        "largest int64": np.full(n, 2**63 - 1),
        "largest uint64": np.full(n, 2**64 - 1, np.uint64),
        "masked": np.ma.masked_all(n),
        "iterator": iter(column),
        "left out": None,
        "dates": np.zeros(n, "M8[ns]"),
        "records": np.zeros(n, "i4,i4"),
    }


def use_log(log):
    return [
        prl.adp(log, gamma=0.5).values,
        prl.td(log, alpha=0.5).values,
        prl.compare(log, gamma=0.5)["direct"],
        log.to_frame()["reward"],
    ]


def use_model(mdp):
    log = prl.sample(mdp, "uniform", episodes=3, max_steps=5, seed=0)
    return [prl.value_iteration(mdp, gamma=0.5).values, mdp.to_frame()["reward"], log.to_frame()["reward"]]


STEPS = {"state": [0, 1, 0, 2], "action": [0, 1, 1, 0], "next_state": [1, 0, 2, 3], "reward": [1.0, 2.0, 0.5, 0.0]}
ENDS = {"terminated": [False, False, False, True]}
LOG = STEPS | ENDS | {"episode": [4, 4, 4, 4], "truncated": [0, 0, 0, 0]}
CONSTRUCTORS = {
    "from_arrays": (LOG, lambda given: use_log(prl.Episodes.from_arrays(**given))),
    "from_transitions": (
        STEPS | ENDS | {"probability": [1.0] * 4},
        lambda given: use_model(prl.MDP.from_transitions(**given)),
    ),
    "policy": ({"policy": [0, 0, 0, 0]}, lambda given: [prl.evaluate(prl.worlds.random_walk(2), **given).values]),
    "arrays": ({"R": [1.0, 0.0, 2.0, 4.0]}, lambda given: use_model(prl.MDP.from_arrays(np.eye(4), **given))),
}


@pytest.mark.parametrize("name", CONSTRUCTORS)
def test_layout_of_an_array_makes_no_difference(name):
    clean, use = CONSTRUCTORS[name]
    for column in clean:
        for form in harmless_forms(clean[column]):
            for found, expected in zip(use(clean | {column: form}), use(clean), strict=True):
                np.testing.assert_array_equal(found, expected)


ODD_LABEL = {"inf", "-inf", "text", "past floats", "huge", "negative", "complex"}
NO_LABEL = {"nan", "missing"}
LARGE = {"largest int64", "largest uint64"}
OTHER_LABELS = LARGE | {"ragged", "dates", "records"}
FAIR = {
    ("from_arrays", "action"): ODD_LABEL | NO_LABEL | OTHER_LABELS | {"left out"},
    ("from_arrays", "next_state"): ODD_LABEL | NO_LABEL | {"left out"},
    ("from_arrays", "reward"): LARGE | {"huge", "negative"},
    ("from_arrays", "terminated"): {"left out"},
    ("from_arrays", "truncated"): {"left out"},
    ("from_arrays", "episode"): ODD_LABEL | OTHER_LABELS | {"left out"},
    ("from_transitions", "action"): ODD_LABEL | NO_LABEL,
    ("from_transitions", "next_state"): ODD_LABEL | NO_LABEL,
    ("from_transitions", "reward"): LARGE | {"huge", "negative"},
    ("policy", "policy"): ODD_LABEL | NO_LABEL | {"left out"},  # the last state is terminal, and none has a choice
    ("arrays", "R"): LARGE | {"negative"},
}


def is_accepted(use, given):
    try:
        use(given)
    except (ValueError, TypeError):
        return False
    return True


@pytest.mark.parametrize(
    ("name", "column"), [(name, column) for name in CONSTRUCTORS for column in CONSTRUCTORS[name][0]]
)
def test_a_broken_column_is_refused_unless_it_is_fair(name, column):
    clean, use = CONSTRUCTORS[name]
    accepted = {kind for kind, form in broken_forms(clean[column]).items() if is_accepted(use, clean | {column: form})}
    assert accepted == FAIR.get((name, column), set())


@pytest.mark.parametrize("name", ["from_arrays", "from_transitions"])
def test_a_second_fault_does_not_hide_a_broken_reward(name):
    clean, use = CONSTRUCTORS[name]
    others = [{column: form} for column in clean for form in broken_forms(clean[column]).values()]
    rewards = [form for kind, form in broken_forms(clean["reward"]).items() if kind not in FAIR[name, "reward"]]
    for number, other in enumerate(others):
        assert not is_accepted(use, clean | other | {"reward": rewards[number % len(rewards)]})


@pytest.mark.parametrize("given", broken_forms([0, 0, 0, 1]).values(), ids=list(broken_forms([0])))
def test_other_constructors_refuse_nonsense(given):
    for build in (
        prl.Episodes.from_table,
        prl.MDP.from_table,
        prl.Episodes.from_trials,
        prl.MDP.from_gymnasium,
        prl.scan,
        prl.MDP,
        prl.Episodes,
    ):
        with pytest.raises((ValueError, TypeError, FileNotFoundError)):
            build(given)
    with pytest.raises((ValueError, TypeError)):
        prl.MDP.from_arrays(given, given)


def test_an_empty_log_has_no_values(api):
    log = api.sample(WORLD, "uniform", episodes=0)
    for estimate in (
        api.td(log, alpha=0.1),
        api.direct_utility(log),
        api.adp(log, gamma=0.5),
        api.q_learning(log, alpha=0.1),
    ):
        assert np.isnan(estimate.values).all()
    assert log.to_frame().is_empty()


def slow_exit(chance):
    return prl.MDP.from_transitions([0, 0], None, [0, 0], [1 - chance, chance], [1, 1], [False, True])


TOO_LARGE = {
    "episodes": lambda: prl.sample(WORLD, "uniform", episodes=10**12),
    "steps": lambda: prl.sample(slow_exit(1e-12), episodes=3),
    "cut-off steps": lambda: prl.sample(prl.worlds.garnet(9), "uniform", episodes=10**6, max_steps=10**6),
    "curves": lambda: prl.learning_curves(slow_exit(1e-12), learners={0: "direct"}, episodes=5, runs=5),
    "long curves": lambda: prl.learning_curves(WORLD, "uniform", learners={0: "direct"}, episodes=10**12, runs=1),
    "model": lambda: prl.worlds.garnet(10**12),
    "walk": lambda: prl.worlds.random_walk(10**12),
    "step sizes": lambda: prl.td(prl.sample(WORLD, "uniform", episodes=9), alpha=lambda n: 1 / n, passes=10**12),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_would_not_fit_is_refused(name):
    with pytest.raises(MemoryError, match=r"would need about .* GB"):
        TOO_LARGE[name]()


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="needs a limit on the address space")
def test_under_a_memory_cap():
    script = """
import resource, numpy as np, psutil, passiverl_fast as prl
world = prl.worlds.aima_4x3()
log = prl.sample(prl.worlds.garnet(200_000, 2, 20), "uniform", episodes=100_000, max_steps=100)
cap = psutil.Process().memory_info().vms + 150_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in (lambda: prl.sample(world, "uniform", episodes=2_000_000), lambda: prl.estimate_model(log)):
    try:
        call()
    except MemoryError as error:
        print(error)
print(len(prl.sample(world, "uniform", episodes=1000)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100, check=True)
    refused, ran_out, small = done.stdout.splitlines()
    assert "GB is free" in refused
    assert "memory" in ran_out
    assert small == "1000"


def test_too_many_states_and_actions_to_count():
    labels = np.arange(2**21)
    with pytest.raises(ValueError, match="too many states and actions"):
        prl.estimate_model(prl.Episodes.from_arrays(labels, 0.0 * labels, action=labels, finished="all"))


def test_frames_do_not_share_memory_with_the_caller():
    reward = np.ones(3)
    log = prl.Episodes.from_table(pl.DataFrame({"state": [0, 1, 2], "reward": reward}), finished="all")
    reward[:] = 7
    assert prl.direct_utility(log)[0] == 3


def test_importing_is_light():
    script = "import sys, passiverl_fast; print({'scipy', 'polars', 'matplotlib', 'dask', 'rich'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )
