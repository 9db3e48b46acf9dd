"""Counts, survey weights and tables of paths, against the log with its episodes repeated."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl
from passiverl_fast._cli import main
from test_trust import wandering

KINDS = {
    "finished": (0, {}),
    "cut off": (0.4, {}),
    "no next state": (0.4, {"next_state": False}),
    "in time": (0.4, {"next_state": False, "time": "at", "until": 0}),
    "waits": (0.4, {"next_state": False, "reward": prl.elapsed("at", until=0)}),
}


def counted_and_repeated(cut, n=60, most=6):
    rows = wandering(n, cut=cut).with_columns(at=-pl.col("reward").abs().cum_sum(reverse=True).over("episode"))
    rows = rows.with_columns(n=np.random.default_rng(0).integers(most, size=n)[rows["episode"].to_numpy()])
    copies = rows.filter(pl.col("n") > 0).with_columns(copy=pl.int_ranges("n")).explode("copy")
    return rows, copies.with_columns(episode=pl.col("episode") * most + pl.col("copy")).sort(
        "episode", maintain_order=True
    )


@pytest.mark.parametrize("question", [{}, {"gamma": 0.8}, {"horizon": 4}])
@pytest.mark.parametrize("kind", KINDS)
def test_a_log_with_counts_equals_the_log_repeated(api, kind, question):
    cut, roles = KINDS[kind]
    rows, copies = counted_and_repeated(cut, 60 if api is prl else 20)
    counted, repeated = api.Episodes.from_table(rows, count="n", **roles), api.Episodes.from_table(copies, **roles)
    assert_allclose(*(api.compare(log, **question).to_numpy() for log in (counted, repeated)), rtol=1e-4, atol=1e-9)
    weighted = api.Episodes.from_table(rows.with_columns(pl.col("n") / 1000), weight="n", **roles)
    for estimator, options in ((api.adp, {}), (api.direct_utility, {"first_visit": True})):
        found, expected = (estimator(log, **question, **options) for log in (counted, repeated))
        assert found.start_value == pytest.approx(expected.start_value, nan_ok=True)
        assert_allclose(api.interval(counted, found, of="start"), api.interval(repeated, expected, of="start"), 1e-4)
        if "until" not in roles and "reward" not in roles:  # windows go by the size of the sample
            assert_allclose(estimator(weighted, **question, **options).values, expected.values)


def test_the_learners_take_each_copy_in_turn_and_refuse_weights(api):
    rows, copies = counted_and_repeated(0.3)
    counted, repeated = api.Episodes.from_table(rows, count="n"), api.Episodes.from_table(copies)
    weighted = api.Episodes.from_table(rows, weight="n")
    for learner in (api.td, api.q_learning):
        assert_allclose(learner(counted, alpha=0.1).values, learner(repeated, alpha=0.1).values)
        with pytest.raises(ValueError, match="cannot honour weight"):
            learner(weighted, alpha=0.1)
    fitted = [api.linear_td(log, lambda x: np.c_[x, x**0], lam=0.5).weights for log in (repeated, counted, weighted)]
    assert_allclose(fitted[1:], [fitted[0]] * 2)
    assert api.estimate_model(counted).to_frame()["count"].equals(api.estimate_model(repeated).to_frame()["count"])
    assert api.estimate_model(weighted).to_frame()["count"].sum() == weighted.n_steps


def test_a_survey_weight_gives_the_linearised_error_of_a_ratio(api):
    random = np.random.default_rng(0)
    reward, weight = random.normal(size=500), random.uniform(100, 900, 500)
    log = api.Episodes.from_arrays(np.zeros(500, int), reward, terminated=np.ones(500), weight=weight)
    mean = np.average(reward, weights=weight)
    error = np.linalg.norm(weight * (reward - mean)) / weight.sum()
    row = api.compare(log).row(0, named=True)
    assert row["episodes"] == 500
    for name in ("direct", "adp"):
        assert (row[name], row[f"{name}_high"] - row[f"{name}_low"]) == pytest.approx((mean, 3.93 * error), rel=0.03)


def test_huge_counts_narrow_intervals_by_their_root():
    rows, _ = counted_and_repeated(0.3)
    few, many = (
        prl.compare(prl.Episodes.from_table(rows.with_columns(pl.col("n") * k), count="n")) for k in (100, 10**10)
    )
    assert_allclose(many["direct"], few["direct"])
    assert_allclose(1e4 * (many["direct_high"] - many["direct_low"]), few["direct_high"] - few["direct_low"], rtol=0.2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"count": [2, 3]}, "count is of a whole episode, but changes from 2 to 3 at row 1"),
        ({"count": [1.5, 1.5]}, "count is 1.5 at row 0; it must be a whole number"),
        ({"weight": [-1, -1]}, "weight is -1 at row 0"),
        ({"count": [0, 0]}, "every episode has a count or weight of 0"),
        ({"count": [1e300, 1e300]}, "too large"),
    ],
)
def test_bad_counts_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        prl.Episodes.from_arrays([0, 1], [1, 1], finished="all", **given)


PATHS = {
    "text": (pl.DataFrame({"p": ["a > b", " a>a > b >", "b"]}), {"path": "p"}),
    "another separator": (pl.DataFrame({"p": ["a|b", "a|a|b", "b"]}), {"path": "p", "sep": "|"}),
    "lists": (pl.DataFrame({"p": [["a", "b"], ["a", "a", "b"], ["b"]]}), {"path": "p"}),
    "columns": (pl.DataFrame({"x": list("aab"), "y": ["b", "a", ""], "z": [None, "b", None]}), {"path": list("xyz")}),
}


@pytest.mark.parametrize("as_pandas", [False, True])
@pytest.mark.parametrize("form", PATHS)
def test_paths_in_any_form(form, as_pandas):
    table, roles = PATHS[form]
    table = table.with_columns(won=pl.Series([1, 0, 2]), lost=pl.Series([3, 1, 0]))
    table = table.to_pandas() if as_pandas else table
    assert prl.direct_utility(prl.Episodes.from_paths(table, reward=1, finished="all", **roles))["a"] == pytest.approx(
        7 / 3
    )
    log = prl.Episodes.from_paths(table, endings={"won": "won", "lost": "lost"}, reward={"won": 1}, **roles)
    assert prl.adp(log).to_dict() == pytest.approx({"a": 3 / 7, "b": 3 / 7, "lost": 0, "won": 1})
    assert prl.direct_utility(log, horizon=1).to_dict() == pytest.approx({"a": 0, "b": 3 / 7, "lost": 0, "won": 1})


@pytest.mark.parametrize(
    ("paths", "roles", "message"),
    [
        (["a", "a > > b"], {}, "row 1: the path is empty, or has a blank before its end"),
        (["a", None], {}, "row 1: the path is empty"),
        (["a"], {"action": "p"}, "action is for a table with a row for each step"),
        (["a"], {"reward": "p"}, "reward must be a number"),
        (["a"], {"endings": {"won": "p"}}, "leave out finished"),
        (["a"], {"endings": {"won": "p"}, "finished": None}, "column 'p': 'a' is not a number"),
    ],
)
def test_bad_paths_are_named(paths, roles, message):
    with pytest.raises(ValueError, match=message):
        prl.Episodes.from_paths(pl.DataFrame({"p": paths}), path="p", **{"reward": 1, "finished": "all", **roles})


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_channels_in_one_call_and_one_command(real_data, tmp_path, capsys, flags):
    source, expected = real_data / "channels" / "paths.csv.gz", pl.read_csv(real_data / "channels" / "expected.csv")
    endings = {"bought": "total_conversions", "left": "total_null"}
    estimate = prl.adp(prl.Episodes.from_paths(source, path="path", endings=endings, reward={"bought": 1}))
    assert_allclose([estimate[state] for state in expected["state"]], expected["adp"], atol=1e-7)
    assert estimate.start_value == pytest.approx(19_785 / 88_387)
    command = ["--path", "path", "--endings", "bought=total_conversions,left=total_null", "--reward", "bought=1"]
    assert main(["estimate", str(source), *command, *flags, "-o", str(tmp_path / "out.csv")]) == 0
    assert_allclose(pl.read_csv(tmp_path / "out.csv")["adp"], estimate.values, atol=1e-7)
    assert "Start value, direct: 0.2238" in capsys.readouterr().err
