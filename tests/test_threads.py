"""Interruptions, threads and other processes. Polars cannot load under ThreadSanitizer, so nothing here uses it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import passiverl_fast as prl

WORLD = prl.worlds.aima_4x3()
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
SANITIZED = "san" in os.environ.get("LD_PRELOAD", "")


def long_calls():
    log, garnet = prl.sample(WORLD, "uniform", episodes=3000, seed=0), prl.worlds.garnet(3000)
    ring = np.arange(30_000)
    long_episode = prl.Episodes.from_arrays(np.tile(ring, 100), np.ones(3_000_000), finished="all")
    learners = {"td": {"alpha": 0.1}, "adp": "adp"}
    return {
        "td": lambda: prl.td(log, alpha=0.1, passes=10**9),
        "traces": lambda: prl.td(long_episode, alpha=1e-9, lam=1, traces="accumulating"),
        "dutch traces": lambda: prl.td(long_episode, alpha=1e-9, lam=1, passes=10**6),
        "q from a log": lambda: prl.q_learning(log, alpha=0.1, passes=10**9),
        "q by acting": lambda: prl.q_learning(WORLD, alpha=0.1, episodes=10**12),
        "sweeps": lambda: prl.value_iteration(garnet, sweeps=10**12),
        "small sweeps": lambda: prl.value_iteration(WORLD, sweeps=10**12),
        "curves": lambda: prl.learning_curves(WORLD, "uniform", learners=learners, episodes=100, runs=10**9),
        "sample": lambda: [prl.sample(garnet, "uniform", episodes=2, max_steps=10**7) for _ in range(10**4)],
        "solve": lambda: [prl.evaluate(prl.worlds.random_walk(300_000)) for _ in range(10**4)],
    }, log


@posix_only
def test_ctrl_c_stops_every_long_call_and_leaves_inputs_usable():
    calls, log = long_calls()
    before = prl.adp(log).values
    for name, call in calls.items():
        sent = []

        def interrupt(sent=sent):
            sent.append(time.perf_counter())
            os.kill(os.getpid(), signal.SIGINT)

        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.25, interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            call()
        assert time.perf_counter() - sent[0] < (5 if SANITIZED else 0.5), name
        signal.signal(signal.SIGINT, previous)
    assert prl.adp(log).values.tolist() == before.tolist()


def work(mdp, log):
    results = (
        prl.value_iteration(mdp, gamma=0.95),
        prl.adp(log, gamma=0.9),
        prl.direct_utility(log, gamma=0.9),
        prl.td(log, alpha=0.1),
    )
    drawn = prl.sample(mdp, "uniform", episodes=1000, max_steps=100, seed=1)
    curves = prl.learning_curves(WORLD, "uniform", learners={0: {"alpha": 0.1}}, episodes=100, runs=200, seed=0)
    return (
        [result.values.tobytes() for result in results],
        prl.estimate_model(drawn).count(0, 0, 0),
        curves.error[0].tobytes(),
    )


@pytest.fixture(scope="module")
def shared():
    mdp = prl.worlds.garnet(2000)
    return mdp, prl.sample(mdp, "uniform", episodes=3000, max_steps=100, seed=0)


def test_threads_share_models_and_logs(shared):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: work(*shared), range(6)))
    assert answers == [work(*shared)] * 6


def test_threads_build_large_logs_and_models():
    rng = np.random.default_rng(0)
    state, episode = (
        rng.integers(2**60, size=50_000)[rng.integers(50_000, size=400_000)],
        rng.integers(9999, size=400_000),
    )
    log = prl.Episodes.from_arrays(state, np.ones(len(state)), action=episode % 3, episode=episode, finished="all")
    assert prl.q_learning(log, alpha=1, gamma=0).values.tolist() == prl.adp(log, gamma=0).values.round(9).tolist()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("method", [m for m in ("fork", "spawn") if m in multiprocessing.get_all_start_methods()])
def test_other_processes(shared, method):
    if method == "fork" and sys.platform == "darwin":
        pytest.skip("fork is unsafe on macOS")
    expected = work(*shared)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context(method)) as pool:
        assert pool.submit(work, *shared).result(timeout=200) == expected


def test_threads_solve_a_grid():
    world = prl.worlds.grid("\n".join([". " * 79 + "1"] + [". " * 80] * 79))
    both = [prl.value_iteration(world, threads=threads).values for threads in (1, 3)]
    assert both[0].tobytes() == both[1].tobytes()
