import gc
import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import passiverl_fast
from passiverl_fast import reference

os.environ["MPLBACKEND"] = "agg"
if "PYTEST_XDIST_WORKER" in os.environ:  # the cores are taken, and idle threads would spin on them
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    threadpool_limits(1)


def pytest_collection_finish():
    gc.freeze()  # or every collection would go through all the imported libraries again
    gc.set_threshold(20_000)


@pytest.fixture(params=[passiverl_fast, reference], ids=["native", "python"])
def api(request):
    """The public names, once on each backend."""
    return request.param


@pytest.fixture
def real_data():
    """The folder of real logs and benchmark models, which is not part of the project."""
    if not (folder := os.environ.get("PASSIVERL_DATA")):
        pytest.skip("PASSIVERL_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def sepsis():
    # Importing the package would need the retired gym, so only its data is read.
    if (package := importlib.util.find_spec("icu_sepsis")) is None:
        pytest.skip("icu-sepsis is not installed")
    with np.load(Path(package.origin).parent / "envs/assets/dynamics.npz") as data:
        model = passiverl_fast.MDP.from_arrays(data["tx_mat"], data["r_mat"], terminal=[713, 714, 715])
        return model, data["d_0"], data["expert_policy"]
