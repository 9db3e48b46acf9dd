import os
from pathlib import Path

import pytest

import passiverl_fast
from passiverl_fast import reference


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
