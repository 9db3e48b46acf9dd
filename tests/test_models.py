import math
import pickle

import numpy as np
import pytest

import passiverl_fast as prl

ROWS = [
    ("a", "go", "b", 0.25, 4),
    ("a", "rest", "a", 1.0, 0),
    ("a", "go", "b", 0.5, 1),
    ("b", "go", "end", 1.0, 8),
    ("a", "go", "end", 0.25, 0),
]


def model(rows=ROWS, **options):
    return prl.MDP.from_transitions(*zip(*rows, strict=True), **{"terminal": ["end"]} | options)


def test_look_ups():
    mdp = model()
    assert mdp.states == ["a", "b", "end"]
    assert [mdp.actions(s) for s in mdp.states] == [["go", "rest"], ["go"], []]
    assert (mdp.probability("a", "go", "b"), mdp.reward("a", "go", "b"), mdp.probability("b", "go", "a")) == (
        0.75,
        2,
        0,
    )
    assert math.isnan(mdp.reward("b", "go", "a"))
    for unknown in (("z", "go", "a"), ("b", "rest", "a"), ("a", "go", "z")):
        with pytest.raises(KeyError):
            mdp.probability(*unknown)


@pytest.mark.parametrize("ending", ["csv", "parquet", None])
def test_frames_read_back(tmp_path, ending):
    world = prl.worlds.aima_4x3()
    source = frame = world.to_frame()
    if ending:
        getattr(frame, f"write_{ending}")(source := tmp_path / f"world.{ending}")
    again = prl.MDP.from_table(source, start=(1, 1))
    assert again.states == world.states
    assert prl.value_iteration(again).values == pytest.approx(prl.value_iteration(world).values, abs=1e-12)


def test_rows_of_terminal_states_are_ignored():
    assert prl.value_iteration(model([*ROWS, ("end", "go", "a", 0.3, 99)])).to_dict() == pytest.approx(
        {"a": 7.5, "b": 8, "end": 0}
    )


@pytest.mark.parametrize(
    "labels",
    [
        [-5, 10**15, 2**63 - 1],
        [-(10**30), 0, 10**40],
        np.array([0, 2**63, 2**64 - 1], np.uint64),
        [0.5, 1.0, 2.5],
        [(0, "a"), (0, "b"), (1, "a")],
        ["x", 3, (1, 2)],
        [frozenset([1]), b"bytes", 2j],
        np.array(["2020-01-01", "2020-01-02", "2021-01-01"], "datetime64[ns]"),
    ],
)
def test_any_hashable_is_a_label(labels):
    mdp = prl.MDP.from_transitions(labels, labels, labels[::-1], [1, 1, 1], [1, 2, 4], [0, 1, 1])
    result = prl.value_iteration(mdp)
    assert [result[label] for label in labels] == [5, 2, 4]
    assert result.q(labels[1], result.policy[labels[1]]) == 2
    assert len(result.to_frame()) == len(mdp.to_frame()) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("b", "go", "end", -1.0, 0), "probability is -1.0 at state 'b', action 'go'"),
        (("b", "go", "end", math.nan, 0), "probability is NaN at state 'b'"),
        (("b", "go", "end", 1.0, math.inf), "reward is inf at state 'b'"),
        (("b", "go", "end", 1.0, "8"), "reward is '8' at state 'b'"),
        (("b", "go", None, 1.0, 0), "next_state is missing at state 'b'"),
        ((None, "go", "end", 1.0, 0), "state is missing at row 3"),
        (("b", "go", "end", 1.00001, 0), "sum to 1.00001"),
    ],
)
def test_bad_outcomes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        model([*ROWS[:3], change, ROWS[4]])


@pytest.mark.parametrize(
    ("start", "message"), [("z", "no state 'z'"), ("end", "has no action"), ({"a": 0.5}, "sum 0.5")]
)
def test_bad_start_is_named(start, message):
    with pytest.raises(ValueError, match=message):
        model(start=start)


@pytest.mark.parametrize(
    ("policy", "value"),
    [
        ({"a": "go"}, 4.5),
        ({"a": "go", "b": "go", "end": "anything"}, 4.5),
        (["go", "go", None], 4.5),
        (np.array(["rest", "go", "go"]), 0),
        ({"a": {"go": 0.5, "rest": 0.5}}, 3),
        ([[0.5, 0.5], [1, 0], [0, 0]], 3),
        (np.array([[0.5, 0.5], [1, 0], [np.nan, 7]]), 3),
        ("uniform", 3),
        (prl.value_iteration(model(ROWS[::-1])).policy, 4.5),
    ],
)
def test_every_form_of_policy(api, policy, value):
    result = api.evaluate(model(), policy, gamma=0.5)
    assert result["a"] == pytest.approx(value)
    assert api.evaluate(model(), dict(result.policy), gamma=0.5)["a"] == pytest.approx(value)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (None, "'a' has a choice of actions, so give a policy"),
        ({"b": "go"}, "'a' has a choice"),
        ({"a": "go", "b": "rest"}, "action 'rest' in state 'b', whose actions are 'go'"),
        ({"a": "go", "z": "go"}, "names the state 'z'"),
        ({"a": {"go": 0.5}}, "in state 'a' sum to 0.5"),
        ({"a": {"go": 0}}, "in state 'a' sum to 0"),
        ({"a": {"go": 1.5, "rest": -0.5}}, "probability 1.5"),
        (["go"], "1 entries, but the model has 3"),
        (np.ones((3, 3)), r"shape \(3, 2\)"),
        ("greedy", "not 'greedy'"),
    ],
)
def test_bad_policies_are_named(policy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        prl.evaluate(model(), policy)


def test_results_are_read_only_and_survive_pickling():
    best = prl.value_iteration(model(), gamma=0.5)
    for result in (best, pickle.loads(pickle.dumps(best))):
        assert (dict(result.policy), result.q("a", "rest"), result["b"]) == (
            {"a": "go", "b": "go"},
            pytest.approx(2.25),
            8,
        )
        with pytest.raises(ValueError, match="read-only"):
            result.values[0] = 1
        with pytest.raises(AttributeError):
            result.values = None
        with pytest.raises(KeyError, match="no state 'z'"):
            result["z"]


def test_labels_stay_text_in_reprs():
    result = prl.evaluate(prl.MDP.from_transitions(["<b>\x1b[31m"], None, ["x"], [1], [1], [True]))
    assert "\x1b" not in repr(result)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_changing_the_arrays_later_changes_nothing():
    arrays = [np.array(column) for column in ([0, 1], [0, 0], [1, 1], [1.0, 1.0], [1.0, 2.0], [False, True])]
    mdp = prl.MDP.from_transitions(*arrays)
    log = prl.Episodes.from_arrays(arrays[0], arrays[4], action=arrays[1], next_state=arrays[2], terminated=arrays[5])
    for array in arrays:
        array[:] = 0
    assert prl.evaluate(mdp).values.tolist() == prl.direct_utility(log).values.tolist() == [3, 2]


def test_worlds():
    assert prl.value_iteration(prl.worlds.grid("S . 5", step_reward=-1, slip=0))[1, 1] == 3
    assert [prl.value_iteration(prl.worlds.slippery_bridge(slip), gamma=0.9).policy[2, 2] for slip in (0, 0.2)] == [
        "right",
        "left",
    ]
    assert len(prl.worlds.garnet(7, 2, 3).to_frame()) == 42
    with pytest.raises(ValueError, match=r"\(2, 1\) is '\?'"):
        prl.worlds.grid("S ? 1")
