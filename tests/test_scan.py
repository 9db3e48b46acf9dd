"""A scan of files gives what the loaded log gives, however the rows are split."""

import _thread
import gc
import os
import pickle
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast import reference
from passiverl_fast._log import counts
from passiverl_fast._log.scan import batches, interleaving, regrouping, tally

FORMS = ["flags", "no_ids", "only_truncated", "next_state", "stop_at", "finished_in", "order", "parts", "text_ids"]
FORMS += ["count", "weight", "cases"]


def random_log(form, seed):
    """A frame and its roles. Later episodes visit new states, and odd seeds have cut-off episodes."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, 25)
    episode, is_last = np.repeat(np.arange(25), lengths), np.zeros(lengths.sum(), bool)
    is_last[np.cumsum(lengths) - 1] = True
    n, cut = len(episode), (random.random(25) < 0.3 * (seed % 2))[episode]
    state = random.integers(0, 4 + episode // 2)
    columns = {"episode": episode, "state": state, "action": random.integers(0, 2 + episode // 10)}
    flags = {"terminated": is_last & ~cut, "truncated": is_last & cut}
    frame = pl.DataFrame(columns | {"reward": random.normal(size=n)} | flags)
    if form == "no_ids":
        return frame.drop("episode").head(n - seed % 2), {}
    if form == "only_truncated":
        return frame.drop("episode", "terminated").with_columns(truncated=is_last & (episode % 2 == 0)), {}
    if form == "next_state":
        return frame.with_columns(next_state=np.where(is_last, random.integers(10, 20, n), np.roll(state, -1))), {}
    if form == "stop_at":
        return frame.drop(*flags), {"stop_at": [2, int(state.max())], "reward": {2: 5.0, 1: -1.0}}
    if form == "finished_in":
        return frame.drop(*flags), {"finished": [0, 1, 2, int(state.max())], "reward": 1}
    if form == "order":
        frame = frame.with_columns(time=np.arange(n), lot=random.random(n))
        return frame.sort("episode", "lot"), {"order": "time"}
    if form == "parts":
        return frame.with_columns(side=random.choice(["a", "b"], n)), {"state": ["state", "side"]}
    if form == "text_ids":
        return frame.with_columns(episode=np.char.add("e", random.permutation(25).astype(str))[episode]), {}
    if form in ("count", "weight"):
        return frame.with_columns(n=random.integers(0, 4, 25)[episode] * (1 if form == "count" else 0.3)), {form: "n"}
    if form == "cases":
        return frame.with_columns(state=np.char.add(random.choice(["s", "S"], n), state.astype(str))), {
            "ignore_case": True
        }
    return frame, {}


def split(frame, seed, n_parts):
    """Consecutive parts, one of them empty."""
    cuts = np.random.default_rng(seed).integers(0, len(frame), n_parts - 2).tolist()
    cuts = sorted([0, *cuts, cuts[0], len(frame)])
    return [frame[cuts[i] : cuts[i + 1]] for i in range(n_parts)]


def interleaved(frame, seed):
    """The same episodes, with their rows mixed but each in its own order."""
    if "episode" not in frame.columns:
        return frame
    gaps = pl.Series(np.random.default_rng(seed).random(len(frame)))
    return frame.with_columns(gap=gaps).sort(pl.col("gap").cum_sum().over("episode"))


def write(folder, frames, ending="parquet"):
    for number, frame in enumerate(frames):
        getattr(frame, f"write_{ending}")(folder / f"part-{number}.{ending}")
    return str(folder / f"part-*.{ending}")


def assert_same_estimate(found, expected):
    assert found.states == expected.states
    np.testing.assert_array_equal(found.visits, expected.visits)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-7)
    np.testing.assert_allclose(found.extrapolated, expected.extrapolated, atol=1e-7)


def assert_same_log(api, scanned, loaded):
    found, expected = api.estimate_model(scanned).to_frame(), api.estimate_model(loaded).to_frame()
    assert found.drop("reward", "probability").equals(expected.drop("reward", "probability"))
    np.testing.assert_allclose(found["reward"], expected["reward"], atol=1e-12)
    assert (len(scanned), scanned.n_steps, scanned.n_finished) == (len(loaded), loaded.n_steps, loaded.n_finished)
    assert scanned.states == loaded.states
    gamma = 1 if loaded.n_finished else 0.9
    assert_same_estimate(api.adp(scanned, gamma=gamma), api.adp(loaded, gamma=gamma))
    options = {"gamma": 0.9, "first_visit": loaded.n_steps % 2 == 0}
    assert_same_estimate(api.direct_utility(scanned, **options), api.direct_utility(loaded, **options))


@pytest.fixture
def batch_rows(monkeypatch):
    return lambda rows: monkeypatch.setattr(batches, "BATCH_ROWS", rows)


def steps(episode, state=0, **columns):
    return pl.DataFrame({"episode": episode, "state": state, "reward": 1.0} | columns)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", FORMS)
def test_any_split_gives_the_loaded_result(form, seed, tmp_path, batch_rows):
    api = reference if seed == FORMS.index(form) % 4 else prl
    frame, roles = random_log(form, seed)
    batch_rows([31, 12, 24, 50][seed])
    files = write(tmp_path, split(frame, seed, 5), "csv" if seed >= 2 else "parquet")
    scanned, loaded = api.scan(files, **roles), api.Episodes.from_table(files, **roles)
    assert_same_log(api, scanned, loaded)
    if form == "weight":  # td refuses it
        return
    options = [
        {"alpha": 0.1, "initial": "first_reward"},
        {"alpha": api.harmonic(5), "lam": 0.7},
        {"alpha": lambda n: n**-0.7, "passes": 2},
        {"alpha": 0.3, "initial": api.td(loaded[:5], alpha=0.5)},
    ][seed]
    assert api.td(scanned, **options).values.tobytes() == api.td(loaded, **options).values.tobytes()


def test_an_episode_over_several_files_by_hand(api, tmp_path, batch_rows):
    batch_rows(1)
    files = write(tmp_path, [steps([1], ["a"]), steps([1], ["b"]), steps([1, 2], ["c", "b"])], "csv")
    log = api.scan(files, finished="all")
    assert api.direct_utility(log).to_dict() == {"a": 3, "b": 1.5, "c": 1}
    assert api.adp(log).to_dict() == pytest.approx({"a": 2.5, "b": 1.5, "c": 1})


def test_a_missing_next_state_is_spread_over_its_own_action_in_other_batches(api, batch_rows):
    batch_rows(2)
    frame = steps([1, 1, 2, 2, 3], list("sasbs"), action=list("xxyyx"), reward=[0.0, 9, 0, 0, 0])
    assert api.adp(api.scan(frame, finished=["a", "b"], time=1))["s"] == pytest.approx(
        6
    )  # x twice, worth 9, and y once


@pytest.mark.parametrize(("last", "states"), [("3", [2, 3, 10]), ("03", ["03", "10", "2"])])
def test_the_last_file_decides_whether_labels_are_integers(last, states, tmp_path, batch_rows):
    batch_rows(2)
    log = prl.scan(write(tmp_path, [steps([1, 1], ["10", "2"]), steps([2], [last])], "csv"), finished="all")
    assert log.states == states
    assert prl.direct_utility(log)[10 if last == "3" else "10"] == 2


def test_files_that_type_a_label_differently_are_not_counted_apart(tmp_path, batch_rows):
    batch_rows(1)
    with pytest.raises(ValueError, match="state is 3 in some rows and '3' in others"):
        len(prl.scan(write(tmp_path, [steps([1], [3]), steps([2], ["3"])]), finished="all"))


def test_a_named_label_must_occur_in_some_batch(batch_rows):
    batch_rows(1)
    frame = steps([1, 2, 3], ["a", "b", "c"])
    assert prl.scan(frame, finished=iter(["a", "c"])).n_finished == 2
    with pytest.warns(UserWarning, match="finished names the state 'd', which never occurs"):
        assert prl.scan(frame, finished=["a", "d"]).n_finished == 1
    with pytest.raises(ValueError, match="finished names the state 'd', which never occurs"):
        len(prl.scan(frame, finished=["d"]))


def test_merging_costs_linear_time_when_every_batch_brings_new_states(monkeypatch, batch_rows):
    batch_rows(10)
    merged, pool = [], tally.pool
    monkeypatch.setattr(
        tally, "pool", lambda backend, parts: merged.append(sum(p.totals.steps for p in parts)) or pool(backend, parts)
    )
    assert prl.scan(steps(range(1000), range(1000)), finished="all").states == range(1000)
    assert sum(merged) <= 3000


def test_episodes_may_interleave_within_a_batch(api, tmp_path, batch_rows):
    batch_rows(4)
    files = write(tmp_path, [steps([1, 2, 1, 2], [0, 1, 2, 0]), steps([4, 3, 3, 4], [1, 1, 0, 2])])
    assert_same_log(api, api.scan(files, finished="all"), api.Episodes.from_table(files, finished="all"))


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(regrouping, "MOST_WAITING_BYTES", 1500)
    monkeypatch.setattr(regrouping, "MOST_RECORD_BYTES", 300)
    monkeypatch.setattr(interleaving, "MOST_RECORD_BYTES", 1000)


@pytest.mark.parametrize("spills", [False, True])
@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("no_ids", "only_truncated")])
def test_interleaved_episodes_give_the_loaded_result(form, spills, tmp_path, batch_rows, request):
    seed = FORMS.index(form) + spills
    if spills:
        request.getfixturevalue("little_memory")
    frame, roles = random_log(form, seed)
    batch_rows(20)
    files = write(tmp_path, split(interleaved(frame, seed), seed, 4), "csv" if seed % 3 else "parquet")
    scanned, loaded = prl.scan(files, **roles), prl.Episodes.from_table(files, **roles)
    assert_same_log(prl, scanned, loaded)
    if form != "weight":  # td follows the order in which episodes start
        assert prl.td(scanned, alpha=0.1).values.tobytes() == prl.td(loaded, alpha=0.1).values.tobytes()
    assert len(pickle.loads(pickle.dumps(scanned))) == len(loaded)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize("ids", [list(range(40)), list(range(40, 0, -1)), [f"e{i}" for i in range(40)]])
def test_an_episode_may_come_back_many_files_later(ids, ending, tmp_path, batch_rows):
    batch_rows(5)
    files = write(tmp_path, [*(steps(ids[i : i + 4]) for i in range(0, 40, 4)), steps([ids[6]], [1])], ending)
    assert prl.direct_utility(prl.scan(files, finished="all")).to_dict() == {0: 41 / 40, 1: 1}


def test_ids_of_several_columns_are_compared_together(batch_rows):
    batch_rows(1)
    roles = {"episode": ["episode", "day"], "finished": "all"}
    assert len(prl.scan(steps([1, 2, 1, 2], day=[1, 1, 2, 2]), **roles)) == 4
    by_day = prl.scan(steps([1, 2, 1, 2], day=[1, 1, 2, 1]), by="day", **roles)
    assert prl.direct_utility(by_day).to_dict() == pytest.approx({(1, 0): 4 / 3, (2, 0): 1})


def test_rows_that_lie_elsewhere_are_no_fault_of_their_batch(batch_rows):
    batch_rows(2)
    frame = steps([1, 1, 2, 2, 3, 3, 1], [0, 2, 0, 1, 0, 1, 1], time=[0, 2, 0, 1, 0, 1, 1])
    frame = frame.with_columns(
        next_state=pl.col("state") + 1, terminated=(pl.col("episode") > 1) & (pl.col("time") > 0)
    )
    assert prl.scan(frame, order="time").n_finished == 2


def test_a_log_in_order_of_time_is_hardly_counted_twice(batch_rows):
    batch_rows(30)
    seen = []
    assert len(prl.scan(steps([1, 2, 3] * 100), finished="all", progress=seen.append)) == 3
    assert 300 <= sum(seen) <= 330


def test_half_a_fingerprint_in_common_is_another_episode():
    records = np.array([[5, 1, 0, 1], [5, 2, 1, 1], [7, 1, 2, 1], [5, 1, 3, 1]])
    assert interleaving._sharing_a_word(records)[:, 1].tolist() == [1, 1, 2]


def test_an_error_in_interleaved_rows_names_the_episode_and_the_row(batch_rows, little_memory):
    batch_rows(10)
    frame = steps([f"e{i}" for i in range(50)] * 2, terminated=np.arange(100) == 37)
    with pytest.raises(ValueError, match=r"episode 'e37' has a step \(row 87\) after its terminated step"):
        len(prl.scan(frame))


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_the_temporary_files_go_with_an_error(failure, monkeypatch, tmp_path, batch_rows, little_memory):
    batch_rows(10)
    opened, open_file = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **named: opened.append(open_file(**named)) or opened[-1])
    seen = []

    def progress(rows):
        seen.append(rows)
        if sum(seen) == 100:
            raise failure

    log = prl.scan(steps(list(range(50)) * 5), finished="all", progress=progress)
    with pytest.raises(failure) as raised:
        len(log)
    assert raised.traceback and len(opened) > 2
    assert sum(not file.closed for file in opened) == 1  # where the episodes start, for the next pass
    assert len(log) == 50
    del log, raised
    gc.collect()
    assert all(file.closed for file in opened) and not list(tmp_path.iterdir())


def test_ctrl_c_is_answered_while_rows_wait(monkeypatch, batch_rows):
    batch_rows(10)
    numbers, by_episode = [], regrouping.Regrouping._by_episode

    def interrupting(self, number, batch):
        numbers.append(number)
        if number == 2:
            _thread.interrupt_main()
        return by_episode(self, number, batch)

    monkeypatch.setattr(regrouping.Regrouping, "_by_episode", interrupting)
    with pytest.raises(KeyboardInterrupt):
        len(prl.scan(steps(list(range(10)) * 50), finished="all"))
    assert max(numbers) < 5


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_temporary_folder_is_named(monkeypatch, batch_rows, little_memory):
    batch_rows(10)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **named: open("/dev/full", "w+b"))  # noqa: SIM115
    with pytest.raises(OSError, match="temporary folder"):
        len(prl.scan(steps(list(range(50)) * 5), finished="all"))


def played(n_episodes):
    """Random play in the 4x3 world, with a fifth of the episodes cut off, in order of time."""
    log = prl.sample(prl.worlds.aima_4x3(), "uniform", episodes=n_episodes, max_steps=50, seed=0).to_frame()
    return interleaved(log.drop("next_state_0", "next_state_1"), 0), {"state": log.columns[1:3]}


def assert_same_answers(scanned, loaded, width):
    """Limits may differ by that share of an interval's width, if the episodes are dealt into other groups."""
    policy = {
        state: {"up": 0.3, "down": 0.2, "left": 0.2, "right": 0.3}
        for state in loaded.states
        if state not in [(4, 2), (4, 3)]
    }
    for question in ({}, {"gamma": 0.9}, {"horizon": 5}, {"policy": policy, "gamma": 0.9}):
        found, expected = prl.compare(scanned, **question), prl.compare(loaded, **question)
        for name in ("direct", "adp"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-7)
            slack = 1e-7 + width * np.nanmax(expected[f"{name}_high"] - expected[f"{name}_low"])
            for limit in (f"{name}_low", f"{name}_high"):
                np.testing.assert_allclose(found[limit], expected[limit], atol=slack)
    found, expected = (prl.interval(log, prl.adp(log), of="start") for log in (scanned, loaded))
    np.testing.assert_allclose(found, expected, atol=1e-7 + width * (expected[1] - expected[0]))
    np.testing.assert_allclose(prl.explain(scanned).to_numpy(), prl.explain(loaded).to_numpy(), atol=1e-7)


def test_a_scan_answers_what_a_loaded_log_does(batch_rows):
    batch_rows(4000)
    frame, roles = played(600)
    assert_same_answers(prl.scan(frame, **roles), prl.Episodes.from_table(frame, **roles), 0)


def test_a_row_error_names_its_file_and_row(tmp_path, batch_rows):
    batch_rows(2)
    frames = [steps([1, 1, 2], terminated=[False, True, True]), steps([2, 3], terminated=[False, True])]
    with pytest.raises(ValueError, match=r"episode '2' has a step \(.*part-1.csv, row 2\) after its terminated step"):
        len(prl.scan(write(tmp_path, frames, "csv")))


def test_a_fault_in_the_roles_is_reported_without_reading_on(batch_rows):
    batch_rows(2)
    seen = []
    with pytest.raises(ValueError, match="say which episodes finished"):
        len(prl.scan(steps(range(100)), progress=seen.append))
    assert not seen


def test_progress_counts_every_pass_and_the_counts_are_kept(batch_rows):
    batch_rows(4)
    seen = []
    log = prl.scan(steps(range(10)), finished="all", progress=seen.append)
    assert repr(log) == "<Scan of a table>" and isinstance(log, prl.Scan) and not seen
    prl.adp(log), prl.estimate_model(log), len(log)
    assert seen == [4, 4, 2]
    prl.direct_utility(log)
    assert seen == [4, 4, 2] * 2


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    log = prl.scan(write(tmp_path, [steps([1, 2])], "csv"), finished="all")
    assert len(log) == 2
    write(tmp_path, [steps([1, 2, 3])], "csv")
    with pytest.raises(ValueError, match=r"part-0\.csv has changed since it was scanned"):
        prl.direct_utility(log)


@pytest.mark.parametrize("change", [{"state": 7}, {"reward": 2.0}])
def test_a_lazy_frame_that_changes_between_passes_is_refused(change, tmp_path):
    log = prl.scan(pl.scan_csv(write(tmp_path, [steps([1, 2])], "csv")), finished="all")
    assert len(log) == 2
    write(tmp_path, [steps([1, 2], **change)], "csv")
    with pytest.raises(ValueError, match="has changed since it was scanned"):
        prl.td(log, alpha=0.1)


def test_interleaved_rows_that_come_in_another_order_are_refused(tmp_path, batch_rows):
    batch_rows(2)
    log = prl.scan(pl.scan_csv(write(tmp_path, [steps([1, 2, 1, 2])], "csv")), finished="all")
    assert len(log) == 2
    write(tmp_path, [steps([1, 2, 2, 1])], "csv")
    with pytest.raises(ValueError, match="has changed since it was scanned"):
        prl.direct_utility(log)


def waiting(n, seed=0):
    """Tickets that go from a or b to c, many of them still open on day 40."""
    random = np.random.default_rng(seed)
    time = np.cumsum([random.uniform(0, 40, n), random.gamma(2, 2, n)], axis=0).T.ravel()
    state = np.column_stack([random.choice(["a", "b"], n), np.full(n, "c")]).ravel()
    frame = steps(np.repeat(np.arange(n), 2), state, time=time).filter(pl.col("time") <= 40)
    return frame, {"reward": prl.elapsed("time", until=40), "finished": ["c"]}


def test_waits_are_counted_as_in_a_loaded_log(api, batch_rows):
    batch_rows(50)
    frame, roles = waiting(300)
    scanned, loaded = api.scan(frame, **roles), api.Episodes.from_table(frame, **roles)
    assert loaded.n_finished < 290
    for estimator in (api.adp, api.direct_utility):
        assert_same_estimate(estimator(scanned), estimator(loaded))
    pooled = pickle.loads(pickle.dumps(api.estimate_model(scanned))) + api.estimate_model(loaded)
    assert pooled.count("a", None, "c") == 2 * api.estimate_model(loaded).count("a", None, "c")
    with pytest.raises(ValueError, match="cannot be added"):
        pooled + api.estimate_model(api.Episodes.from_table(frame, finished="all"))


@pytest.mark.parametrize(("most", "tolerance"), [(10**6, 1e-4), (1000, 5e-3)])
def test_many_waits_are_merged_to_bound_the_memory(monkeypatch, batch_rows, most, tolerance):
    batch_rows(5000)
    monkeypatch.setattr(counts, "MOST_EXACT_OUTCOMES", 500)
    monkeypatch.setattr(counts, "MOST_ROUNDED_OUTCOMES", most)
    frame, roles = waiting(30_000)
    scanned, loaded = prl.scan(frame, **roles), prl.Episodes.from_table(frame, **roles)
    assert len(prl.estimate_model(scanned).to_frame()) < min(most, 20_000)
    for estimator in (prl.adp, prl.direct_utility):
        np.testing.assert_allclose(estimator(scanned).values, estimator(loaded).values, rtol=tolerance)


@pytest.mark.parametrize(
    ("frame", "roles", "message"),
    [
        (steps([1] * 20), {"finished": "all"}, "more than 10 rows"),
        (steps([1, 2] * 20), {"finished": "all"}, "more than 10 rows"),
        (steps([1] * 20, terminated=False), {"episode": False}, "more than 10 rows"),
        (steps([1, 2]), {"episode": False, "finished": "all"}, "cannot tell where episodes end"),
        (steps([1, 2], terminated=True), {"episode": False, "order": "reward"}, "order sorts all the rows"),
        (steps([1, 2], [[0.5, 1.0], [0.0, 2.0]]), {"finished": "all"}, "float vectors"),
        (steps([1]).clear(), {"finished": "all"}, "no rows"),
    ],
)
def test_logs_that_cannot_be_scanned(frame, roles, message, monkeypatch, batch_rows):
    batch_rows(3)
    monkeypatch.setattr(batches, "MAX_EPISODE_ROWS", 10)
    with pytest.raises(ValueError, match=message):
        prl.adp(prl.scan(frame, **roles))


@pytest.mark.parametrize(
    "use",
    [
        lambda log: prl.td_errors(log, prl.adp(log)),
        prl.improve,
        prl.predict,
        lambda log: prl.q_learning(log, alpha=0.1),
        lambda log: prl.linear_td(log, lambda states: states),
        lambda log: log[:1],
        lambda log: log.to_frame(),
    ],
)
def test_what_needs_every_row_is_refused(use):
    with pytest.raises((TypeError, ValueError), match=r"Episodes\.from_table|in memory"):
        use(prl.scan(steps([1, 2]), finished="all"))


def test_importing_loads_neither_polars_nor_dask():
    code = "import sys; from passiverl_fast import scan; assert not {'polars', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
