import itertools
import math
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import passiverl_fast as prl

from_arrays, from_table = prl.Episodes.from_arrays, prl.Episodes.from_table


def steps(log, *columns):
    return (
        log.to_frame().select(columns or ("episode", "state", "reward", "next_state", "terminated", "truncated")).rows()
    )


def test_flags_mark_boundaries_and_the_rest_is_cut_off():
    log = from_arrays(list("abcd"), [1, 2, 3, 4], terminated=[0, 1, 0, 0], truncated=[0, 1, 1, 0])
    assert steps(log) == [
        (0, "a", 1, "b", False, False),
        (0, "b", 2, None, True, False),
        (1, "c", 3, None, False, True),
        (2, "d", 4, None, False, True),
    ]


@pytest.mark.parametrize(
    ("how", "finished"),
    [
        ({"truncated": [0, 1, 0, 0]}, [False, True]),
        ({"terminated": [0.0, 1.0, 0.0, 0.0]}, [True, False]),
        ({"finished": "all"}, [True, True]),
        ({"finished": "none"}, [False, False]),
        ({"finished": ["d"]}, [False, True]),
        ({"finished": {"x"}, "next_state": list("bxdy")}, [True, False]),
    ],
)
def test_the_user_says_which_finished(how, finished):
    log = from_arrays(list("abcd"), [0] * 4, episode=[9, 9, 2, 2], **how)
    assert [episode.n_finished == 1 for episode in log] == finished


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({}, "say which episodes finished"),
        ({"finished": "all", "terminated": [0, 0, 1]}, "leave out finished"),
        ({"finished": "c"}, r"such as \['c'\]"),
        ({"finished": ["z"]}, "finished names the state 'z', which never occurs"),
        ({"terminated": [0, 2, 1]}, "terminated is 2 at row 1"),
        ({"terminated": [0, 1]}, "state has 3.*terminated has 2"),
        ({"truncated": [1, 0, 0], "episode": list("eee")}, r"episode 'e' has a step \(row 1\) after its truncated"),
        ({"finished": "all", "next_state": list("bxc")}, r"row 2 starts in the state 'c'.*\(row 1\) ended in 'x'"),
        ({"finished": "all", "state": np.arange(3), "next_state": np.array([1, 7, 9])}, "state 2.*ended in 7"),
        ({"finished": "all", "reward": [0, math.nan, 0]}, "reward is NaN at row 1"),
        ({"finished": "all", "reward": [0, None, 0]}, "reward is None at row 1"),
        ({"finished": "all", "state": [1.0, math.nan, 2.0]}, "state is missing at row 1"),
        ({"finished": "all", "state": [1, {}, 2]}, "state is {} at row 1"),
        ({"finished": "all", "episode": [1, None, 2]}, "episode is missing at row 1"),
        ({"finished": "all", "state": [], "reward": []}, "no rows"),
    ],
)
def test_broken_logs_are_named(how, message):
    with pytest.raises((ValueError, TypeError), match=message):
        from_arrays(**{"state": list("abc"), "reward": [0, 0, 0]} | how)


@pytest.mark.parametrize("seed", range(12))
def test_building_matches_numpy(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 40, 300_000]))
    pool = rng.integers(-(high := int(rng.choice([5, 1000, 2**62]))), high, size=int(rng.choice([3, 5000])))
    state, action, episode = (rng.choice(pool, n) for _ in range(3))
    if seed % 3 == 0:
        state = np.char.add("é", state.astype(str))
    log = from_arrays(state, np.arange(n), action=action, episode=episode, finished="all")
    _, first, inverse = np.unique(episode, return_index=True, return_inverse=True)
    order, frame = np.argsort(first[inverse], kind="stable"), log.to_frame()
    assert log.states == np.unique(state).tolist()
    assert (len(log), log.n_steps) == (len(first), n)
    for name, column in (("reward", np.arange(n)), ("state", state), ("action", action)):
        assert frame[name].to_list() == column[order].tolist()


@pytest.mark.parametrize(
    "wrap", [list, tuple, np.array, pd.Series, pl.Series, pa.array, lambda v: pd.Series(v, dtype="category")]
)
@pytest.mark.parametrize("labels", [["b", "a", "b"], [7, -1, 7], [True, False, True]])
def test_any_kind_of_column(wrap, labels):
    log = from_arrays(
        wrap(labels), wrap([1, 2, 3]), episode=wrap(["x", "y", "y"]), terminated=wrap([True, False, True])
    )
    assert prl.direct_utility(log).to_dict() == {labels[1]: 5, labels[0]: 2}
    assert type(log.states[0]) is type(labels[0])


def test_slices_count_episodes():
    log = from_arrays(list("abcdef"), range(6), terminated=[0, 1, 1, 0, 0, 1])
    assert steps(log[1:], "state") == [("c",), ("d",), ("e",), ("f",)]
    assert steps(log[::-2], "state", "episode") == [("d", 0), ("e", 0), ("f", 0), ("a", 1), ("b", 1)]
    assert (len(log[5:]), log[-1].n_steps, log[1:2].states) == (0, 3, log.states)
    assert np.isnan(prl.direct_utility(log[5:]).values).all()


@pytest.mark.parametrize("ending", ["csv", "parquet", None])
def test_frames_read_back(tmp_path, ending):
    log = prl.sample(prl.worlds.aima_4x3(4), "uniform", episodes=60, max_steps=20, seed=0)
    source = frame = log.to_frame()
    if ending:
        getattr(frame, f"write_{ending}")(source := tmp_path / f"log.{ending}")
    assert from_table(source).to_frame().equals(frame)


def test_named_parts_read_back():
    frame = pl.DataFrame({"id": [1, 1, 2], "bases": ["000", "001", "000"], "outs": [0, 1, 0], "reward": [0, 1, 2]})
    log = from_table(frame, episode="id", state=["bases", "outs"], finished=[("001", 1)])
    assert prl.direct_utility(log).to_frame().columns[:3] == ["bases", "outs", "value"]
    assert from_table(log.to_frame(), state=["bases", "outs"]).to_frame().equals(log.to_frame())


def written(tmp_path, text):
    (path := tmp_path / "log.csv").write_text(text)
    return path


@pytest.mark.parametrize(
    ("column", "states"),
    [("10 9 -3", [-3, 9, 10]), ("10 9 001", ["001", "10", "9"]), ("NA 1 null", ["1", "NA", "null"])],
)
def test_text_becomes_integers_only_if_all_of_it_prints_back(tmp_path, column, states):
    path = written(tmp_path, "state,terminated\n" + "".join(f"{label},1\n" for label in column.split()))
    assert from_table(path, reward=1).states == states


TICKETS = """Case;Status;When
NA;closed;14.03.2024 09:00
001;new;02.03.2024 09:00
NA;new;01.03.2024 21:00
1;new;10.03.2024 09:00
NA;reopened;20.03.2024 09:00
001;closed;04.03.2024 09:00
"""
ROLES = {"episode": "case", "state": "status", "order": "when"}


def test_order_stop_at_and_elapsed(tmp_path):
    reward = prl.elapsed("when", until=datetime(2024, 3, 21, 9))
    log = from_table(written(tmp_path, TICKETS), **ROLES, reward=reward, stop_at=["closed"])
    assert log.states == ["closed", "new"]
    assert steps(log, "state", "reward", "terminated") == [
        ("new", 12.5, False),
        ("closed", 0, True),
        ("new", 2, False),
        ("closed", 0, True),
        ("new", 11, False),
    ]


def test_rewards_by_state_and_stop_at_match_the_next_state():
    frame = pl.DataFrame({"episode": [0, 0, 0], "state": list("abc"), "next_state": list("bcd")})
    assert steps(from_table(frame, reward={"c": 5}, stop_at=["c"]), "reward", "terminated") == [(0, False), (5, True)]
    assert steps(from_table(frame, reward={"c": 5}, next_state=False, finished="all"), "reward") == [(0,), (0,), (5,)]


def test_order_is_numeric_and_stable():
    frame = pl.DataFrame({"state": list("abcde"), "day": [10, 9, 9, -1, 9], "hour": [0.0, 0.5, -0.5, 0.0, 0.5]})
    assert steps(from_table(frame, reward=0, finished="all", order=["day", "hour"]), "state") == [(s,) for s in "dcbea"]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"reward": "cost"}, "no column 'cost'; its columns are 'Case', 'Status', 'When'"),
        ({"reward": None}, "no column 'reward'"),
        ({"reward": "status"}, r"log.csv, row 2, column 'Status': 'closed'"),
        ({"reward": {"Closed": 1}}, "reward names the state 'Closed', which never occurs"),
        ({"stop_at": ["done"]}, "stop_at names the state 'done'"),
        ({"stop_at": "closed"}, "must be a list"),
        ({"next_state": ["case", "status"]}, "as many columns"),
    ],
)
def test_bad_roles_are_named(tmp_path, roles, message):
    with pytest.raises((ValueError, TypeError), match=message):
        from_table(written(tmp_path, TICKETS), **ROLES | {"reward": 1, "finished": "all"} | roles)


def test_a_log_takes_at_most_20_bytes_a_step():
    rng, n = np.random.default_rng(0), 100_000
    log = from_arrays(
        rng.integers(50, size=n),
        np.zeros(n),
        action=rng.integers(1000, size=n),
        episode=rng.integers(9, size=n),
        finished="all",
    )
    held = [array for array in (*log._data.steps, *vars(log._data).values()) if isinstance(array, np.ndarray)]
    assert sum(array.nbytes for array in held) <= 20 * n + 1000


def in_chunks(frame, sizes):
    bounds = np.cumsum([0, *sizes, len(frame)])
    return pl.concat([frame[start:stop] for start, stop in itertools.pairwise(bounds.tolist())], rechunk=False)


@pytest.fixture(scope="module")
def long_table():
    """Some episodes cross the places where chunks, or the threads' shares of 2^17 rows, meet; some end there."""
    random = np.random.default_rng(0)
    n = 300_000
    is_last = random.random(n) < 0.1
    is_last[[9_999, 2**17 - 1, n - 1]] = True
    is_last[[19_999, 2**18 - 1]] = False
    state = random.integers(200, size=n)
    following = np.where(is_last, random.integers(-5, 100, size=n), np.roll(state, -1))
    columns = {"episode": np.cumsum(is_last) - is_last, "state": state, "action": random.integers(3, size=n)}
    return pl.DataFrame({**columns, "reward": random.random(n), "next_state": following, "terminated": is_last})


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Int64, pl.String])
def test_a_table_in_chunks_gives_back_its_rows(long_table, dtype):
    table = long_table.cast(dict.fromkeys(["episode", "state", "action", "next_state"], dtype))
    steps = prl.Episodes.from_table(in_chunks(table, [10_000, 10_000, 1])).to_frame()
    assert steps.select(table.columns).cast(long_table.schema).equals(long_table)


@pytest.mark.parametrize("row", [19_999, 2**18 - 1, 299_998])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_a_broken_link_is_found_wherever_it_lies(long_table, dtype, row):
    assert not long_table["terminated"][row]
    table = long_table.with_columns(long_table["next_state"].clone().scatter(row, 999))
    table = in_chunks(table.cast({"state": dtype, "next_state": dtype}), [20_000])
    with pytest.raises(ValueError, match=rf"row {row + 1} starts in .*\(row {row}\) ended in '?999"):
        prl.Episodes.from_table(table)
    with pytest.raises(ValueError, match=rf"row {row + 1} starts in .*\(row {row}\) ended in '?999"):
        prl.Episodes.from_arrays(**{name: table[name].to_numpy() for name in table.columns})


@pytest.mark.parametrize("n_actions", [127, 128, 257])
def test_text_actions_on_either_side_of_a_byte(n_actions):
    action = [f"a{number}" for number in range(n_actions)] + [None]
    log = prl.Episodes.from_table(pl.DataFrame({"state": "s", "action": action}), reward=1, finished="all")
    assert log.to_frame()["action"].to_list() == action
