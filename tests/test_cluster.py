"""A scan of a Dask frame, on a real cluster of two worker processes."""

import gc
import os
import pickle
import tempfile

import numpy as np
import polars as pl
import pytest

import passiverl_fast as prl
from passiverl_fast import reference
from test_scan import (
    FORMS,
    assert_same_answers,
    assert_same_estimate,
    assert_same_log,
    interleaved,
    played,
    random_log,
    split,
    steps,
    waiting,
)

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


def partitioned(frames):
    return dd.from_delayed([dask.delayed(frame.to_pandas()) for frame in frames], meta=frames[0].clear().to_pandas())


def assert_any_partitioning_gives_the_loaded_result(api, form, seed):
    frame, roles = random_log(form, seed)
    scanned = api.scan(partitioned(split(interleaved(frame, seed), seed, 6)), **roles)
    assert_same_log(api, scanned, api.Episodes.from_table(frame, **roles))


@pytest.mark.parametrize(("api", "form"), [(prl, "no_ids"), (reference, "stop_at"), (prl, "order"), (prl, "text_ids")])
def test_any_partitioning_on_the_cluster(api, form, on_cluster):
    assert_any_partitioning_gives_the_loaded_result(api, form, 1)


@pytest.mark.parametrize("form", FORMS)
def test_any_partitioning_without_a_cluster(form):
    assert_any_partitioning_gives_the_loaded_result(prl, form, FORMS.index(form))


def test_a_cluster_answers_what_a_loaded_log_does(on_cluster):
    frame, roles = played(600)
    assert_same_answers(
        prl.scan(partitioned(split(frame, 0, 3)), **roles), prl.Episodes.from_table(frame, **roles), 0.2
    )


def test_open_waits_are_counted_as_in_a_loaded_log():
    frame, roles = waiting(300)
    scanned, loaded = (
        prl.scan(partitioned(split(frame.sort("time"), 0, 4)), **roles),
        prl.Episodes.from_table(frame, **roles),
    )
    for estimator in (prl.adp, prl.direct_utility):
        assert_same_estimate(estimator(scanned), estimator(loaded))


@pytest.mark.parametrize("has_cluster", [False, True])
def test_the_rows_are_read_and_shuffled_once_for_all_passes(has_cluster, tmp_path, monkeypatch, request):
    if has_cluster:
        request.getfixturevalue("on_cluster")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    log = prl.scan(round_robin(3, 50, lambda number: (tmp_path / str(number)).touch(exist_ok=False)), finished="all")
    assert prl.compare(log)["direct"].to_list() == [3, 2, 1]
    del log
    gc.collect()
    assert not list(scratch.iterdir())


def test_categories_may_differ_between_partitions_and_the_index_may_hold_the_ids(on_cluster):
    frames = [steps([1, 2], ["a", "b"]), steps([2, 1], ["c", "b"])]
    frame = partitioned(frames).astype({"state": "category"}).map_partitions(lambda part: part.set_index("episode"))
    assert prl.direct_utility(prl.scan(frame, finished="all")).to_dict() == {"a": 2, "b": 1.5, "c": 1}


def test_labels_keep_their_type_through_the_shuffle(on_cluster):
    frame = steps([1, 1]).to_pandas().assign(state=[(0, "a"), (1, "b")])
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(frame, npartitions=2)
    assert prl.adp(prl.scan(frame, finished="all")).to_dict() == pytest.approx({(0, "a"): 2, (1, "b"): 1})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (steps([3, 2], terminated=True, reward=[1.0, None]), "partition 1, row 1, column 'reward'"),
        (steps([3, None], terminated=True), "partition 1, row 1, column 'episode'"),
        (steps([3, 1], terminated=True), r"episode 1 has a step \(partition 1, row 1\) after its terminated step"),
    ],
)
def test_a_row_error_names_the_row_as_it_was_before_the_shuffle(second, message, on_cluster):
    with pytest.raises(ValueError, match=message):
        prl.adp(prl.scan(partitioned([steps([1, 2], terminated=[True, False]), second])))


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_an_episode_may_span_text_files_only_if_their_order_is_known(ending, tmp_path):
    for number in (2, 10):
        getattr(steps([1], [number], at=number), "write_" + ending.replace("json", "ndjson"))(
            tmp_path / f"part-{number}"
        )
    frame = getattr(dd, f"read_{ending}")(str(tmp_path / "part-*"))
    with pytest.raises(ValueError, match="does not know which come first; name a column to sort by with order"):
        len(prl.scan(frame, finished="all"))
    assert prl.direct_utility(prl.scan(frame, finished="all", order="at")).to_dict() == {2: 2, 10: 1}
    if ending == "csv":
        listed = dd.read_csv([str(tmp_path / name) for name in ("part-2", "part-10")])
        assert prl.direct_utility(prl.scan(listed, finished="all")).to_dict() == {2: 2, 10: 1}


def test_rows_that_from_pandas_has_sorted_by_index_are_refused():
    rows = steps([1, 1], ["a", "b"]).to_pandas().set_axis([5, 3])
    with pytest.raises(ValueError, match="sort=False"):
        prl.scan(dd.from_pandas(rows, 2), finished="all")
    assert prl.direct_utility(prl.scan(dd.from_pandas(rows, 2, sort=False), finished="all"))["a"] == 2


def test_td_points_to_adp():
    with pytest.raises(ValueError, match="use adp"):
        prl.td(prl.scan(partitioned([steps([1, 2])]), finished="all"), alpha=0.1)


def test_a_frame_without_rows():
    with pytest.raises(ValueError, match="no rows"):
        len(prl.scan(partitioned([steps([1]).clear()] * 2), finished="all"))


def round_robin(n_parts, n_episodes, before_part=lambda number: None):
    """Made on the workers: partition i holds step i of every episode, in the state i, and pays 1."""

    def part(number):
        before_part(number)
        return pl.DataFrame({"episode": np.arange(n_episodes), "state": number, "reward": 1.0}).to_pandas()

    return dd.from_map(part, range(n_parts), meta=steps([0]).cast({"state": pl.Int32}).clear().to_pandas())


def test_no_rows_reach_the_client(on_cluster, monkeypatch):
    received, gather, here = [], on_cluster._gather, os.getpid()

    async def measured_gather(*args, **options):
        result = await gather(*args, **options)
        received.append(len(pickle.dumps(result)))
        return result

    def only_on_workers(number):
        assert os.getpid() != here

    monkeypatch.setattr(on_cluster, "_gather", measured_gather)
    seen = []
    log = prl.scan(round_robin(4, 100_000, only_on_workers), finished="all", progress=seen.append)
    assert prl.adp(log).values == pytest.approx([4, 3, 2, 1])
    assert prl.direct_utility(log).values.tolist() == [4, 3, 2, 1]
    assert sum(seen) == 2 * 400_000
    assert 0 < sum(received) < 10_000  # the rows are 8 MB


def test_counts_are_exact_when_a_worker_is_killed_part_way(on_cluster, tmp_path):
    killed = tmp_path / "killed"

    def die_once(number):
        if number == 12 and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)

    workers = on_cluster.run(os.getpid).values()
    log = prl.scan(round_robin(24, 20_000, die_once), finished="all")
    model = prl.estimate_model(log)
    assert int(killed.read_text()) in workers
    assert [model.count(state, None, state + 1) for state in range(23)] == [20_000] * 23
    assert (len(log), log.n_steps) == (20_000, 480_000)
    on_cluster.wait_for_workers(2)  # a cluster that is closed while it restarts one may hang
