"""Repeating a call does not raise the memory in use."""

import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import numpy as np
import psutil
import pytest

import passiverl_fast as prl
from passiverl_fast._kernels import sparse_lu
from test_policies import pits


def long_calls():
    garnet, near_ties = prl.worlds.garnet(3000), pits(50, 0)
    log = prl.sample(garnet, "uniform", episodes=3000, max_steps=50, seed=0)
    rows = log.to_frame()
    return {
        "LU": lambda: prl.value_iteration(near_ties, gamma=1 - 1e-12),
        "Python's LU": lambda: prl.evaluate(near_ties, "uniform", backend="python"),
        "average": lambda: prl.average_reward(garnet),
        "horizon": lambda: prl.value_iteration(garnet, horizon=20).policy[0],
        "sample": lambda: prl.sample(garnet, "uniform", episodes=5000, max_steps=100),
        "from_table": lambda: prl.Episodes.from_table(rows),
        "scan": lambda: len(prl.scan(rows)),
        "compare": lambda: prl.compare(log, gamma=0.9),
        "td": lambda: prl.td(log, alpha=0.1, gamma=0.9, lam=0.5),
        "q_learning": lambda: prl.q_learning(log, alpha=0.1, gamma=0.9),
    }


def keeps_growing(call):
    """An allocator takes more room now and then, but a leak does so every time."""
    used = []
    for _ in range(12):
        call()
        gc.collect(0)
        used.append(psutil.Process().memory_info().rss)
        if len(used) > 2 and max(np.diff(used[-3:])) < 500_000:
            return False
    return True


def find_leaks():
    calls, kept, factorised, factorise = long_calls(), [], [], sparse_lu._factorise
    calls["a real leak"] = lambda: kept.append(np.ones(5_000_000))
    with patch.object(sparse_lu, "_factorise", lambda *arrays: factorised.append(0) or factorise(*arrays)):
        calls["LU"]()
        assert factorised
    leaks = [name for name, call in calls.items() if keeps_growing(call)]
    assert not sparse_lu.abandoned()
    return leaks


@pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="sanitizers hold freed memory back")
def test_repeating_a_long_call_does_not_raise_the_memory_in_use():
    # In a new process, as memory that other tests have freed comes and goes by itself.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(find_leaks).result() == ["a real leak"]
