"""Tables that release 0.1.0 wrote still open, whole."""

from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl
from passiverl_fast._cli import main

FOLDER = Path(__file__).parent / "data" / "released"


@pytest.mark.parametrize("name", ["steps.csv", "steps.parquet"])
def test_steps(name):
    log = prl.Episodes.from_table(FOLDER / name)
    assert log.to_frame().equals(pl.read_csv(FOLDER / "steps.csv"))
    kept = ["state_0", "state_1", "visits", "episodes", "direct", "adp", "extrapolated"]
    assert_allclose(prl.compare(log).select(kept), pl.read_csv(FOLDER / "values.csv").select(kept), atol=1e-9)


def test_outcomes_and_policy(tmp_path):
    assert prl.MDP.from_table(FOLDER / "model.csv").to_frame().equals(pl.read_csv(FOLDER / "model.csv"))
    assert main(["solve", f"{FOLDER}/model.csv", "--policy", f"{FOLDER}/policy.csv", "-o", f"{tmp_path}/out.csv"]) == 0
    assert_allclose(pl.read_csv(tmp_path / "out.csv")["value"], pl.read_csv(FOLDER / "policy.csv")["value"], atol=1e-9)
